"""The design matrix X: standardised numbers, and an indicator for each value of a category.

A solver makes a few rows of X at a time, from the table's own columns.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel
from core.data.columns import Columns, column_of, measure, standardised
from core.data.data import Data, Shape
from core.learners.linear.block import Block
from core.run import Run

FARTHEST = 1e50
"""A number counts as at most this many deviations from the mean, so that no sum overflows."""
_ROWS_PER_COLUMN = 5


def starts_of(shape: Shape) -> Ints:
    """Where each input's coefficients begin in a model, and last where they end.

    The intercept comes first. A number has its slope, and a category one for each value; then
    either has one for unknown.
    """
    return np.cumsum(np.append(1, np.maximum(np.array(shape.categories, np.int64), 1) + 1))


class Source(NamedTuple):
    """What a kernel needs to make a block."""

    columns: Columns
    moments: Floats
    """`[mean or deviation or 1 if some are missing, input]`."""
    dense: int
    """How many columns of X come before those of the categories."""
    categories: int


@dataclass(frozen=True)
class Design:
    shape: Shape
    source: Source
    places: Ints
    """For each column of X, where its coefficient lies in a model."""

    @classmethod
    def of(cls, data: Data, run: Run) -> "Design":
        return data.view("design", lambda origin: cls._build(origin, run))

    @classmethod
    def _build(cls, data: Data, run: Run) -> Self:
        columns, moments, starts = Columns.of(data), measure(data, run), starts_of(data.shape)
        slopes, marks = starts[:-1][columns.counts == 0], starts[:-1][moments[2] > 0] + 1
        coded = [np.arange(starts[j], starts[j + 1]) for j in np.flatnonzero(columns.counts)]
        source = Source(columns, moments, 1 + len(slopes) + len(marks), len(coded))
        return cls(data.shape, source, np.concatenate([[0], slopes, marks, *coded]))

    @property
    def width(self) -> int:
        return len(self.places)

    @property
    def free(self) -> int:
        """How many coefficients are free to vary, the intercept aside."""
        return self.width - 1 - 2 * self.source.categories

    def is_tall(self, weights: Floats) -> bool:
        """Whether there are rows enough to fit every coefficient without a penalty."""
        return bool(weights.sum() >= _ROWS_PER_COLUMN * self.free)


@kernel
def fill(source: Source, start: int, block: Block) -> None:
    """Make the rows of X from `start` on."""
    (dense, codes), counts, moments = block, source.columns.counts, source.moments
    rows, number, category, first = dense.shape[1], 1, 0, len(dense)
    mark = 1 + counts.size - len(codes)
    for row in range(rows):
        dense[0, row] = 1.0
    for j, count in enumerate(counts):
        values = column_of(source.columns, j)[start:]
        if count:
            for row in range(rows):
                codes[category, row] = first + np.int32(values[row] if values[row] >= 0 else count)
            category, first = category + 1, first + count + 1
            continue
        mean, deviation, holed = moments[0, j], moments[1, j], int(moments[2, j])
        for row in range(rows):
            dense[number, row] = standardised(values[row], mean, deviation, FARTHEST)
        for row in range(rows * holed):
            dense[mark, row] = np.isnan(values[row])
        number, mark = number + 1, mark + holed
