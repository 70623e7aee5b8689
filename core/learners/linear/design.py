"""The design matrix X: standardised numbers held densely, and categories held as codes.

A category's indicator columns are never formed, so its count of values costs no memory by row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel, step, unsigned
from core.data.data import Data, Shape
from core.data.scaled import moments_of
from core.run import Run

_CELLS_PER_BLOCK = 1 << 16
_CELLS_PER_TASK = 1 << 18
_FARTHEST = 1e50
"""A number counts as at most this many deviations from the mean, so that no sum overflows."""
_ROWS_PER_COLUMN = 5


def starts_of(shape: Shape) -> Ints:
    """Where each input's coefficients begin in a model, and last where they end.

    The intercept comes first. A number has its slope, and a category one for each value; then
    either has one for unknown.
    """
    return np.cumsum([1, *(max(count, 1) + 1 for count in shape.categories)])


@dataclass(frozen=True)
class Block:
    """Some rows of X."""

    rows: slice
    dense: Floats
    """`[column, row]`: ones for the intercept, the numbers, and marks of their missing values."""
    codes: Ints
    """`[category, row]`: the column of X in which the row has a one."""
    width: int

    def times(self, coefficients: Floats) -> Floats:
        """X times `[output, column]`, as `[output, row]`."""
        scores = coefficients[:, : len(self.dense)] @ self.dense
        _gather(self.codes, coefficients, scores)
        return scores

    def sums(self, values: Floats) -> Floats:
        """X transposed times `[output, row]`, as `[output, column]`."""
        sums = np.zeros((len(values), self.width))
        sums[:, : len(self.dense)] = values @ self.dense.T
        _scatter(self.codes, values, sums)
        return sums

    def gram(self, weights: Floats) -> Floats:
        """The upper triangle of X'WX."""
        gram, size = np.zeros((self.width, self.width)), len(self.dense)
        scaled = self.dense * np.sqrt(weights)
        gram[:size, :size] = scaled @ scaled.T
        if len(self.codes):
            _scatter(self.codes, np.multiply(self.dense, weights, out=scaled), gram)
            _cross(self.codes, weights, gram)
        return gram

    def diagonal(self, weights: Floats) -> Floats:
        """The diagonal of X'WX for each line of weights in `[output, row]`."""
        return Block(self.rows, self.dense * self.dense, self.codes, self.width).sums(weights)


@dataclass(frozen=True)
class Design:
    shape: Shape
    moments: Floats
    """`[mean or deviation, input]`; zero for a category."""
    dense: Floats
    codes: Ints
    places: Ints
    """For each column of X, where its coefficient lies in a model."""

    @classmethod
    def of(cls, data: Data, run: Run) -> "Design":
        return data.view("design", lambda origin: cls._build(origin, run))

    @classmethod
    def _build(cls, data: Data, run: Run) -> Self:
        counts, starts = np.array(data.shape.categories, np.int64), starts_of(data.shape)
        numbers, categories = np.flatnonzero(counts == 0), np.flatnonzero(counts)
        holed = np.array([j for j in numbers if np.isnan(data.columns[j].max())], np.int64)
        places = [np.zeros(1, np.int64), starts[numbers], starts[holed] + 1]
        dense = np.empty((sum(map(len, places)), data.rows))
        dense[0] = 1.0
        for line, j in zip(dense[1 + len(numbers) :], holed, strict=True):
            np.isnan(data.columns[j], out=line)

        codes, first = np.empty((len(categories), data.rows), np.uint32), len(dense)
        for coded, j in zip(codes, categories, strict=True):
            _code(data.columns[j], counts[j], first, coded)
            places.append(np.arange(starts[j], starts[j + 1]))
            first += counts[j] + 1

        found = np.zeros((2, len(counts)))

        def scale(lines: range) -> None:
            for line in lines:
                column = data.columns[numbers[line]]
                found[:, numbers[line]] = mean, deviation = moments_of(column, data.weights)
                _standardise(column, mean, deviation, dense[1 + line])

        lines, stride = range(len(numbers)), max(_CELLS_PER_TASK // data.rows, 1)
        run.map(scale, [lines[at : at + stride] for at in lines[::stride]])
        return cls(data.shape, found, dense, codes, np.concatenate(places))

    @property
    def width(self) -> int:
        return len(self.places)

    @cached_property
    def free(self) -> int:
        """How many coefficients are free to vary, the intercept aside."""
        return self.width - 1 - 2 * len(self.codes)

    def is_tall(self, weights: Floats) -> bool:
        """Whether there are rows enough to fit every coefficient without a penalty."""
        return bool(weights.sum() >= _ROWS_PER_COLUMN * self.free)

    def total(self, work: Callable[[Block], Floats], run: Run, outputs: int = 1) -> Floats:
        """`work` of every block, added up in an order that no thread count changes."""
        rows, cells = self.dense.shape[1], len(self.dense) + len(self.codes) + 2 * outputs
        size = max(_CELLS_PER_BLOCK // cells, 2048, self.width // 4)
        tasks = min(-(-rows * cells // _CELLS_PER_TASK), 8, -(-rows // size))
        bounds = [rows * task // tasks for task in range(tasks + 1)]

        def add(task: int) -> Floats:
            sums = []
            for start in range(bounds[task], bounds[task + 1], size):
                part = slice(start, min(start + size, bounds[task + 1]))
                codes = np.ascontiguousarray(self.codes[:, part])
                sums.append(work(Block(part, self.dense[:, part], codes, self.width)))
                if len(sums) > 1:
                    sums[0] += sums.pop()
                run.report(0.0)
            return sums[0]

        first, *rest = run.map(add, range(tasks)) if tasks > 1 else [add(0)]
        return sum(rest, first)


@step
def standardised(value: float, mean: float, deviation: float) -> float:
    """Zero for an unknown value, and throughout a constant column."""
    z = (value / 2 - mean / 2) * (2 / deviation if deviation else 0.0)  # halves cannot overflow
    return 0.0 if np.isnan(z) else min(max(z, -_FARTHEST), _FARTHEST)


@kernel
def _standardise(column: Floats, mean: float, deviation: float, out: Floats) -> None:
    for row in range(column.size):
        out[row] = standardised(column[row], mean, deviation)


@kernel
def _code(column: Floats, count: int, first: int, out: Ints) -> None:
    for row in range(column.size):
        out[row] = first + (column[row] if column[row] >= 0 else count)


@kernel
def _gather(codes: Ints, coefficients: Floats, scores: Floats) -> None:
    for output in range(len(scores)):
        table, line = coefficients[output], scores[output]
        for coded in codes:
            for row in range(line.size):
                line[row] += table[coded[row]]


@kernel
def _scatter(codes: Ints, values: Floats, sums: Floats) -> None:
    for output in range(len(values)):
        table, line = sums[output], values[output]
        for row in range(line.size):
            for category in range(len(codes)):  # innermost, so that no sum waits for its last
                table[codes[category, row]] += line[row]


@kernel
def _cross(codes: Ints, weights: Floats, gram: Floats) -> None:
    for row in range(weights.size):
        for last in range(len(codes)):
            column = unsigned(codes[last, row])
            for category in range(last + 1):
                gram[codes[category, row], column] += weights[row]
