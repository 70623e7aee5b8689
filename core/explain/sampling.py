"""Shapley values of any model, from random orders of its features."""

import hashlib
from collections.abc import Callable

import numpy as np

from core.arrays import Floats, Ints

_CELLS_AT_ONCE = 1 << 20


def sampled(score: Callable[[Floats], Floats], row: Floats, starts: Floats, owners: Ints) -> Floats:
    """`[feature]`. `owners[input]` is its feature, and `score` answers a matrix with a vector.

    Each of `starts[input, start]` is turned into `row` one feature at a time, in a random order
    and in its reverse, which cancels the error from pairs of features that act together. Every
    feature is credited with the change that it made, so the credits add up to the whole change.
    """
    features, count = owners[-1] + 1, starts.shape[1]
    turns = _rng(row).permuted(np.tile(np.arange(features), (count, 1)), axis=1)
    turns = np.concatenate([turns, features - 1 - turns])  # [chain, feature]
    by_input = np.ascontiguousarray(turns[:, owners].T)
    scores, size = np.empty(len(turns) * (features + 1)), max(_CELLS_AT_ONCE // len(row), 1)
    for first in range(0, len(scores), size):
        chain, turned = np.divmod(np.arange(first, min(first + size, len(scores))), features + 1)
        is_turned = by_input.take(chain, axis=1) < turned
        mixed = np.where(is_turned, row[:, None], starts.take(chain % count, axis=1))
        scores[first : first + size] = score(mixed)
    changes = np.diff(scores.reshape(len(turns), -1), axis=1)
    return np.asarray(np.take_along_axis(changes, turns, axis=1).mean(axis=0))


def _rng(row: Floats) -> np.random.Generator:
    """Seeded by the row's values alone, whichever bits spell its zeros and its unknowns."""
    plain = np.where(np.isnan(row), np.inf, row + 0.0)
    return np.random.default_rng(int.from_bytes(hashlib.sha256(plain.tobytes()).digest()[:8]))
