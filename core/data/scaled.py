"""Rows as distances and networks need them: standardised float32 numbers, and category codes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import kernel, unsigned
from core.data.columns import (
    LARGEST,
    SMALLEST,
    Columns,
    column_of,
    measure,
    moments_of,
    standardised,
)
from core.data.data import Data, Shape
from core.data.pieces import in_pieces
from core.run import Run
from core.saved import Saved, require

FARTHEST = 1e4
"""A number counts as at most this many deviations from the mean, so float32 cannot overflow."""

_CELLS_PER_TASK = 1 << 18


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
        moments = measure(data, run or Run())[:2].compress(Columns.of(data).counts == 0, axis=1)
        target = (0.0, 1.0) if data.shape.classes else moments_of(np.array(data.y), data.weights)
        return cls(data.shape, moments, np.array(target))

    @cached_property
    def counts(self) -> Ints:
        """How many categories each column of `Scaled.codes` has, not counting unknown."""
        return self._categories[self._categories > 0]

    @cached_property
    def _categories(self) -> Ints:
        return np.array(self.shape.categories, np.int64)

    def rows(self, data: Data, rows: Ints | None = None, run: Run | None = None) -> Scaled:
        """All the rows of a training set, or the given ones in their order."""
        columns, picks = Columns.of(data), np.arange(data.rows) if rows is None else rows
        numbers, codes = scaled = self._empty(len(picks))

        def fill(part: slice) -> None:
            _fill(columns, picks[part], self.moments, numbers[part], codes[part])

        in_pieces(fill, len(picks), max(_CELLS_PER_TASK / self.shape.inputs, 256), run or Run())
        return scaled

    def inputs(self, inputs: Floats) -> Scaled:
        """The rows of a matrix `[input, row]`, as a model is asked to answer."""
        inputs = np.ascontiguousarray(inputs, np.float64)
        count = inputs.shape[1]
        addresses = inputs.ctypes.data + 8 * count * np.arange(len(inputs))
        columns, scaled = Columns(addresses, self._categories, count), self._empty(count)
        _fill(columns, np.arange(count), self.moments, *scaled)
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
        return np.clip(y, -LARGEST, LARGEST)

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
            and np.all((deviations == 0) | (deviations >= SMALLEST)),
            "a mean or a deviation is impossible",
        )
        return cls(shape, moments, target)

    def _empty(self, rows: int) -> Scaled:
        numbers = np.empty((rows, self.moments.shape[1]), np.float32)
        return Scaled(numbers, np.empty((rows, len(self.counts)), np.int32))


@kernel
def _fill(columns: Columns, picks: Ints, moments: Floats, numbers: Array, codes: Array) -> None:
    """A few rows at a time, so that they stay in cache while the columns go by."""
    for start in range(0, picks.size, 256):
        some, number, category = picks[start : start + 256], 0, 0
        for j, count in enumerate(columns.counts):
            values = column_of(columns, j)
            if count:
                coded = codes[start:, category]
                for row in range(some.size):
                    value = values[unsigned(some[row])]
                    coded[row] = value if 0 <= value < count else count
                category += 1
            else:
                mean, spread, line = moments[0, number], moments[1, number], numbers[start:, number]
                for row in range(some.size):
                    line[row] = standardised(values[unsigned(some[row])], mean, spread, FARTHEST)
                number += 1
