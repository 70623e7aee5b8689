"""How large a regression's error tends to be for a given row.

The size is a product of a few curves, each over the prediction or over one input. They are
added one at a time, and only on strong evidence, so even noise gives an even width.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from core.arrays import Array, Floats, Ints
from core.assess.kernels import digitize
from core.compiled import kernel, unsigned

_MOST_CURVES, _MOST_BINS, _MOST_CATEGORIES = 6, 12, 50
_ROWS_A_BIN = 30
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 60_000, 1000, 5000
_PRIOR_ROWS = 3
"""Each bin starts with so many rows of ordinary error, so that no width is zero."""


class Curve(NamedTuple):
    source: int
    """An input, or -1 for the prediction."""
    knots: Floats
    factors: Floats
    """One for each knot, and a last for a missing value."""

    def __call__(self, values: Floats) -> Floats:
        return _interpolate(np.array(values), self.knots, self.factors)


@dataclass(frozen=True)
class ErrorScale:
    curves: tuple[Curve, ...] = ()

    def __call__(self, inputs: Floats | dict[int, Floats], predicted: Floats) -> Floats:
        sizes = np.ones(len(predicted))
        for curve in self.curves:
            sizes *= curve(predicted if curve.source < 0 else inputs[curve.source])
        return sizes


def rows_needed(inputs: int) -> int:
    return min(max(_CELLS // inputs, _FEWEST_ROWS), _MOST_ROWS)


def fit_error_scale(
    inputs: Floats, categories: tuple[int, ...], predicted: Floats, errors: Floats, rows: float
) -> ErrorScale:
    """`errors` are absolute, and hold as much evidence as `rows` independent ones would."""
    count = min(int((len(errors) / _ROWS_A_BIN) ** 0.75), _MOST_BINS)
    if count < 2 or not errors.any():
        return ErrorScale()
    sources = np.append(-1, np.flatnonzero(np.array(categories) <= _MOST_CATEGORIES))
    values = np.vstack([predicted, inputs[sources[1:]]])
    codes = np.array((0, *categories))[sources + 1]
    bins, knots, lengths, sizes = _binned(values, np.sort(values), codes, count)
    # Errors so often grow with the prediction that it needs less proof.
    worth = np.where(sources < 0, 1, min(rows / len(errors), 1))[:, None] / np.maximum(sizes, 1)
    freedom = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 1)
    bars = chdtri(freedom, np.where(sources < 0, 0.2, 0.01 / len(sources)))

    curves: list[Curve] = []
    left, at = errors / errors.mean(), -1
    while len(curves) < _MOST_CURVES:
        tame = np.sqrt(left)  # so that one wild error is no evidence
        tame = (tame - tame.mean()) / max(tame.std(), 1e-12)
        sums = np.array([np.bincount(line, tame, _MOST_CATEGORIES + 1) for line in bins])
        strengths = (sums**2 * worth).sum(axis=1) - bars
        if curves:  # the last may need mending once another has been added, but not before
            strengths[at] = 0
        at = int(strengths.argmax())
        if not strengths[at] > 0:
            break
        length, outlying = lengths[at], -1 - len(left) // 100
        squares = np.minimum(left, np.partition(left, outlying)[outlying] or np.inf) ** 2
        squares = np.bincount(bins[at], squares / squares.mean(), length + 1)
        factors = np.sqrt((squares + _PRIOR_ROWS) / (sizes[at, : length + 1] + _PRIOR_ROWS))
        curves.append(Curve(int(sources[at]), knots[at, :length], factors))
        left = left / curves[-1](values[at])
        left /= left.mean()
    return ErrorScale(tuple(curves))


@kernel
def _binned(
    values: Floats, ascending: Floats, categories: Ints, count: int
) -> tuple[Array, Floats, Ints, Ints]:
    """By source: each row's bin; the bins' centres; how many those are; and each bin's rows.

    The bin after the last centre is for missing values.
    """
    sources, rows = values.shape
    bins, knots = np.zeros(values.shape, np.uint8), np.zeros((sources, _MOST_CATEGORIES))
    lengths, sizes = np.ones(sources, np.int64), np.zeros((sources, _MOST_CATEGORIES + 1), np.int64)
    for at in range(sources):
        line, known, length, edges = values[at], rows, 0, np.empty(_MOST_CATEGORIES)
        while known and np.isnan(ascending[at, known - 1]):
            known -= 1
        for each in range(categories[at] or min(count, count * known)):
            knot = each if categories[at] else ascending[at, int((each + 0.5) / count * known)]
            if not length or knot > knots[at, length - 1]:
                knots[at, length] = knot
                length += 1
        lengths[at] = length = max(length, 1)
        for each in range(1, length):  # a value midway belongs to the lower
            edges[each] = np.nextafter(knots[at, each] / 2 + knots[at, each - 1] / 2, np.inf)
        own = digitize(line, edges[1:length])
        for row in range(rows):
            bins[at, row] = length if np.isnan(line[row]) else own[row]
            sizes[at, bins[at, row]] += 1
    return bins, knots, lengths, sizes


@kernel
def _interpolate(values: Floats, knots: Floats, factors: Floats) -> Floats:
    """As `np.interp`, which is slow on values in no order."""
    passed, found = digitize(values, knots[1:-1]), np.empty(values.size)
    for row in range(values.size):
        low = passed[row]
        high = unsigned(min(low + 1, knots.size - 1))
        share = (values[row] / 2 - knots[low] / 2) / max(knots[high] / 2 - knots[low] / 2, 5e-324)
        share = min(max(share, 0.0), 1.0)
        between = factors[low] * (1 - share) + factors[high] * share
        found[row] = factors[-1] if np.isnan(values[row]) else between
    return found
