"""The design matrix X: standardised numbers, and an indicator for each value of a category.

Its blocks are made from the table's columns as they are needed, and only a small X keeps them. In
a block a category stays a code, so its count of values costs no memory by row.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from core.arrays import Floats, Ints
from core.compiled import inlined, kernel
from core.data.data import Data, Shape
from core.data.scaled import moments_of
from core.learners.linear.block import Block
from core.run import Run

_CELLS_PER_BLOCK = 1 << 18
"""On smaller blocks, threads spend their time handing over the interpreter's lock."""
_MOST_KEPT = 1 << 22  # cells, which an iterative solver is spared making at every step
_FARTHEST = 1e50
"""A number counts as at most this many deviations from the mean, so that no sum overflows."""
_ROWS_PER_COLUMN = 5


def starts_of(shape: Shape) -> Ints:
    """Where each input's coefficients begin in a model, and last where they end.

    The intercept comes first. A number has its slope, and a category one for each value; then
    either has one for unknown.
    """
    return np.cumsum([1, *(max(count, 1) + 1 for count in shape.categories)])


class _Source(NamedTuple):
    """By input."""

    addresses: Ints
    """Of its column, since a kernel cannot take a tuple of any length."""
    counts: Ints
    moments: Floats
    """`[mean or deviation, input]`; zero for a category."""
    holed: Ints
    """1 for a number with missing values."""


@dataclass(frozen=True)
class Design:
    shape: Shape
    columns: list[Floats]
    """Keeps alive what `source` points at."""
    source: _Source
    places: Ints
    """For each column of X, where its coefficient lies in a model."""
    rows: int
    categories: int
    _kept: dict[tuple[int, int], Block] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Data, run: Run) -> "Design":
        return data.view("design", lambda origin: cls._build(origin, run))

    @classmethod
    def _build(cls, data: Data, run: Run) -> Self:
        counts, starts = np.array(data.shape.categories, np.int64), starts_of(data.shape)
        columns = [np.ascontiguousarray(column, np.float64) for column in data.columns]
        addresses = np.array([column.ctypes.data for column in columns], np.int64)
        source = _Source(addresses, counts, np.zeros((2, len(counts))), np.zeros_like(counts))
        numbers, stride = np.flatnonzero(counts == 0), max(2 * _CELLS_PER_BLOCK // data.rows, 1)
        groups = [numbers[at : at + stride] for at in range(0, len(numbers), stride)]
        run.map(lambda group: _measure(source, group, data.weights), groups)

        coded = [np.arange(starts[j], starts[j + 1]) for j in np.flatnonzero(counts)]
        places = np.concatenate([[0], starts[numbers], starts[:-1][source.holed > 0] + 1, *coded])
        return cls(data.shape, columns, source, places, data.rows, len(coded))

    @property
    def width(self) -> int:
        return len(self.places)

    @property
    def free(self) -> int:
        """How many coefficients are free to vary, the intercept aside."""
        return self.width - 1 - 2 * self.categories

    def is_tall(self, weights: Floats) -> bool:
        """Whether there are rows enough to fit every coefficient without a penalty."""
        return bool(weights.sum() >= _ROWS_PER_COLUMN * self.free)

    def total(
        self, work: Callable[[Block], Floats], run: Run, outputs: int = 1, again: bool = False
    ) -> Floats:
        """`work` of every block, added up in an order that no thread count changes.

        `again` says that more such passes will follow.
        """
        dense = self.width - self.categories - sum(self.shape.categories)
        cells = dense + self.categories + 2 * outputs
        size = max(_CELLS_PER_BLOCK // cells, 1024)
        wanted = min(2 * self.rows // size, 8)
        tasks = max(wanted // 2 * 2, 1)

        def of_block(start: int, end: int) -> Floats:
            if not (block := self._kept.get((start, end))):
                codes = np.empty((self.categories, end - start), np.uint32)
                block = Block(slice(start, end), np.empty((dense, end - start)), codes, self.width)
                _fill(self.source, start, block.dense, codes)
                if again and self.rows * (dense + self.categories) <= _MOST_KEPT:
                    self._kept[start, end] = block
            run.report(0.0)
            return work(block)

        def add(task: int) -> Floats:
            first, end = self.rows * task // tasks, self.rows * (task + 1) // tasks
            found = (of_block(start, min(start + size, end)) for start in range(first, end, size))
            return sum(found, next(found))

        first, *rest = run.map(add, range(tasks)) if tasks > 1 else [add(0)]
        return sum(rest, first)


def _as_pointer(_context: Any, address: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(address), emit


_pointer: Callable[[Any], Any] = intrinsic(_as_pointer)


@inlined
def standardised(value: float, mean: float, deviation: float) -> float:
    """Zero for an unknown value, and throughout a constant column."""
    z = (value / 2 - mean / 2) * (2 / deviation if deviation else 0.0)  # halves cannot overflow
    return 0.0 if np.isnan(z) else min(max(z, -_FARTHEST), _FARTHEST)


@kernel
def _measure(source: _Source, numbers: Ints, weights: Floats) -> None:
    for j in numbers:
        column, holes = carray(_pointer(source.addresses[j]), weights.size), 0
        source.moments[0, j], source.moments[1, j] = moments_of(column, weights)
        for row in range(weights.size):
            holes += np.isnan(column[row])
        source.holed[j] = holes > 0


@kernel
def _fill(source: _Source, start: int, dense: Floats, codes: Ints) -> None:
    rows = dense.shape[1]
    number, mark, category, first = 1, len(dense) - source.holed.sum(), 0, len(dense)
    dense[0].fill(1.0)
    for j, count in enumerate(source.counts):
        values = carray(_pointer(source.addresses[j] + 8 * start), rows)
        if count:
            for row in range(rows):
                codes[category, row] = first + np.int32(values[row] if values[row] >= 0 else count)
            category, first = category + 1, first + count + 1
            continue
        mean, deviation, line = source.moments[0, j], source.moments[1, j], dense[number]
        for row in range(rows):
            line[row] = standardised(values[row], mean, deviation)
        for row in range(rows * source.holed[j]):
            dense[mark, row] = np.isnan(values[row])
        number, mark = number + 1, mark + source.holed[j]
