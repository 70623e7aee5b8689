"""How large a regression's error tends to be for a given row.

The size is a product of a few curves, each over the prediction or over one input. They are
added one at a time, and only on strong evidence, so even noise gives an even width.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from core.arrays import Floats, Ints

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
        known = np.interp(values, self.knots, self.factors[:-1])
        return np.where(np.isnan(values), self.factors[-1], known)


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
    values = {-1: predicted} | {
        source: line for source, line in enumerate(inputs) if categories[source] <= _MOST_CATEGORIES
    }
    binned = {
        source: _bins(line, 0 if source < 0 else categories[source], count)
        for source, line in values.items()
    }
    evidence, tests = min(rows / len(errors), 1), {}
    for source, (_, _, sizes) in binned.items():
        # Errors so often grow with the prediction that it needs less proof.
        worth, chance = (1, 0.2) if source < 0 else (evidence, 0.01 / len(binned))
        bar = chdtri(max(int(np.count_nonzero(sizes)) - 1, 1), chance)
        tests[source] = worth / np.maximum(sizes, 1), bar

    curves: list[Curve] = []
    left = errors / errors.mean()
    while len(curves) < _MOST_CURVES:
        tame = np.sqrt(left)  # so that one wild error is no evidence
        tame = (tame - tame.mean()) / max(tame.std(), 1e-12)
        strengths = {
            source: float(np.bincount(binned[source][0], tame, len(worth)) ** 2 @ worth - bar)
            for source, (worth, bar) in tests.items()
        }
        if curves:  # it may need mending once another has been added, but not before
            strengths[curves[-1].source] = 0
        source = max(strengths, key=strengths.__getitem__)
        if strengths[source] <= 0:
            break
        bins, knots, sizes = binned[source]
        squares = np.minimum(left, np.sort(left)[-1 - len(left) // 100] or np.inf) ** 2
        squares = np.bincount(bins, squares / squares.mean(), len(sizes))
        factors = np.sqrt((squares + _PRIOR_ROWS) / (sizes + _PRIOR_ROWS))
        curves.append(Curve(source, knots, factors))
        left = left / curves[-1](values[source])
        left /= left.mean()
    return ErrorScale(tuple(curves))


def _bins(values: Floats, categories: int, count: int) -> tuple[Ints, Floats, Ints]:
    """Each row's bin, with the last for missing; the others' centres; and every bin's rows."""
    missing = np.isnan(values)
    if categories:
        knots = np.arange(float(categories))
        bins = np.fmin(values, categories).astype(np.int64)
    else:
        known = np.sort(values)[: len(values) - np.count_nonzero(missing)]
        middles = ((np.arange(count) + 0.5) / count * len(known)).astype(np.int64)
        knots = np.unique(known[middles]) if len(known) else np.zeros(1)
        bins = (
            (values > (knots[1:] / 2 + knots[:-1] / 2)[:, None])
            .sum(axis=0, dtype=np.int8)
            .astype(np.int64)
        )
        bins[missing] = len(knots)
    return bins, knots, np.bincount(bins, minlength=len(knots) + 1)
