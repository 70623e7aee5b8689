"""Rows as distances and networks need them: standardised float32 numbers, and category codes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, reduction
from core.data.data import Data, Shape
from core.run import Run
from core.saved import Saved, require

FARTHEST = 1e4
"""A number counts as at most this many deviations from the mean, so float32 cannot overflow."""

_BLOCK = 1 << 17  # cells turned from columns into rows at a time, so that they stay in cache
_LARGEST = float(np.finfo(np.float64).max)
_INFINITY = 0x7FF << 52  # its bits
_SMALLEST = 1e-300  # a deviation with a finite inverse


class Scaled(NamedTuple):
    numbers: Array
    """float32 `[row, number]`. Zero, the mean, where missing and throughout a constant column."""
    codes: Array
    """int32 `[row, category]`. Unknown is a code of its own: the column's count of categories."""


@dataclass(frozen=True)
class Scaling:
    """The weighted means and deviations of a training set. Rows of zero weight play no part."""

    shape: Shape
    moments: Floats
    """`[mean or deviation, number]`. The deviation of a constant or empty column is zero."""
    target: Floats
    """The mean and deviation of a regression's target; 0 and 1 for classes."""

    @classmethod
    def of(cls, data: Data, run: Run | None = None) -> Self:
        """Here and in `rows`, `run` is given its chances to stop the work on a large table."""
        found = []
        for column, count in zip(data.columns, data.shape.categories, strict=True):
            if not count:
                found.append(moments_of(column, data.weights))
            if run:
                run.report(0)
        y = data.y.view()
        y.flags.writeable = False  # as columns are, so that the kernel compiles once
        target = (0.0, 1.0) if data.shape.classes else moments_of(y, data.weights)
        return cls(data.shape, np.array(found).reshape(-1, 2).T.copy(), np.array(target))

    @cached_property
    def counts(self) -> Ints:
        """How many categories each column of `Scaled.codes` has, not counting unknown."""
        return self._categories[self._categories > 0]

    @cached_property
    def _categories(self) -> Ints:
        return np.array(self.shape.categories, np.int64)

    def rows(self, data: Data, rows: Ints | None = None, run: Run | None = None) -> Scaled:
        """All the rows of a training set, or the given ones in their order."""
        count = data.rows if rows is None else len(rows)
        scaled, size = self._empty(count), max(_BLOCK // self.shape.inputs, 256)
        for start in range(0, count, size):
            part = slice(start, start + size)
            taken = part if rows is None else rows[part]
            block = np.array([column[taken] for column in data.columns])
            _fill(block, self._categories, self.moments, scaled.numbers[part], scaled.codes[part])
            if run:
                run.report(0)
        return scaled

    def inputs(self, inputs: Floats) -> Scaled:
        """The rows of a matrix `[input, row]`, as a model is asked to answer."""
        scaled = self._empty(inputs.shape[1])
        _fill(inputs, self._categories, self.moments, *scaled)
        return scaled

    def scale_target(self, y: Floats) -> Floats:
        mean, deviation = self.target.tolist()
        with np.errstate(over="ignore"):
            scaled: Floats = (y / 2 - mean / 2) * (2 / deviation if deviation else 0.0)
        return np.clip(scaled, -FARTHEST, FARTHEST)

    def unscale_target(self, scaled: Array) -> Floats:
        mean, deviation = self.target.tolist()
        with np.errstate(over="ignore"):
            y: Floats = 2 * (scaled.astype(np.float64) * (deviation / 2) + mean / 2)
        return np.clip(y, -_LARGEST, _LARGEST)

    def arrays(self) -> dict[str, Array]:
        """To be saved among the model's own arrays."""
        return {"input_moments": self.moments, "target_moments": self.target}

    @classmethod
    def load(cls, saved: Saved, shape: Shape) -> Self:
        moments = saved.array("input_moments", np.float64, 2, shape.categories.count(0))
        target = saved.array("target_moments", np.float64, 2)
        means, deviations = np.column_stack([moments, target])
        require(
            np.isfinite([means, deviations]).all()
            and np.all((deviations == 0) | (deviations >= _SMALLEST)),
            "a mean or a deviation is impossible",
        )
        return cls(shape, moments, target)

    def _empty(self, rows: int) -> Scaled:
        numbers = np.empty((rows, self.moments.shape[1]), np.float32)
        return Scaled(numbers, np.empty((rows, len(self.counts)), np.int32))


@inlined
def _ordered(bits: Any) -> Any:
    """A float's bits as an integer that sorts as it does, and back. Integer minima vectorise."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@reduction
def moments_of(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the deviation. Sums run in units of the values' size, so none overflows."""
    least, most = _INFINITY, ~_INFINITY
    for row in range(values.size):
        known = (weights[row] > 0) & (values[row] == values[row])
        key = _ordered(np.float64(values[row]).view(np.int64))
        least = min(least, key if known else _INFINITY)
        most = max(most, key if known else ~_INFINITY)
    low = np.int64(_ordered(least)).view(np.float64)
    high = np.int64(_ordered(most)).view(np.float64)
    if not low < high:
        return low if low == high else 0.0, 0.0
    unit = 2.0 ** -np.floor(np.log2(max(-low, high, _SMALLEST)) - 1)
    total = first = second = 0.0
    for row in range(values.size):
        known = (weights[row] > 0) & (values[row] == values[row])
        total += weights[row] * known
        first += weights[row] * (values[row] * unit if known else 0.0)
    mean = first / total
    for row in range(values.size):
        known = (weights[row] > 0) & (values[row] == values[row])
        gap = values[row] * unit - mean if known else 0.0
        second += weights[row] * (gap * gap)
    deviation = min(np.sqrt(second / total) / unit, _LARGEST)
    return min(max(mean / unit, low), high), deviation if deviation >= _SMALLEST else 0.0


@kernel
def _fill(inputs: Floats, categories: Ints, moments: Floats, numbers: Array, codes: Array) -> None:
    for start in range(0, inputs.shape[1], 256):
        number = category = 0
        for column in range(inputs.shape[0]):
            values, count = inputs[column, start : start + 256], categories[column]
            if count:
                coded = codes[start:, category]
                for row in range(values.size):
                    coded[row] = values[row] if 0 <= values[row] < count else count
                category += 1
            else:
                half, deviation = moments[0, number] / 2, moments[1, number]
                factor, scaled = 2 / deviation if deviation else 0.0, numbers[start:, number]
                for row in range(values.size):
                    z = (values[row] / 2 - half) * factor  # halves, whose difference is finite
                    scaled[row] = 0.0 if np.isnan(z) else min(max(z, -FARTHEST), FARTHEST)
                number += 1
