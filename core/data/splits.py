"""Dividing rows into those that a model learns from and those that it is scored on."""

from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Ints
from core.data.data import Data


class Split(NamedTuple):
    """Row numbers, each in ascending order."""

    train: Ints
    test: Ints


def folds(data: Data, count: int, rng: np.random.Generator) -> list[Split]:
    """Hold each row out once. Folds differ by at most one row, overall and in every class."""
    fold = np.empty(data.rows, np.int64)
    fold[_by_class(data, rng)] = np.arange(data.rows) % count
    return [_split(fold == each) for each in range(count)]


def holdout(data: Data, share: float, rng: np.random.Generator) -> Split:
    """Hold out `share` of every class, leaving at least one row on each side."""
    count = min(max(round(share * data.rows), 1), data.rows - 1)
    spaced = ((np.arange(count) + 0.5) * data.rows / max(count, 1)).astype(np.int64)
    held = np.zeros(data.rows, np.bool_)
    held[_by_class(data, rng)[spaced]] = True
    return _split(held)


def _by_class(data: Data, rng: np.random.Generator) -> Ints:
    """All rows, class after class, at random within each."""
    shuffled = rng.permutation(data.rows)
    return shuffled[np.argsort(data.labels[shuffled], kind="stable")]


def _split(held: Bools) -> Split:
    return Split(np.flatnonzero(~held), np.flatnonzero(held))
