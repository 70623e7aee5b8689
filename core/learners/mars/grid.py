"""Where knots may lie, and each row's place among them. Built once, and shared by members."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.compiled import kernel, step
from core.compiled.bits import below
from core.data.columns import measure
from core.data.data import Data
from core.data.pieces import in_pieces
from core.run import Run

MAX_KNOTS = 512
"""On one number; and of a category, how many of the commonest values can become terms."""
_CELLS_PER_TASK = 1 << 16
_FAR = 10_000
"""A value so many spreads out leaves too few digits in its column's sums of squares."""


class Cells(NamedTuple):
    """An axis is a number, a category, or whether a number is missing. Its knots are its bins."""

    starts: Ints
    """`[axis]`: where its knots begin among those of all axes; and last, where they end."""
    ordered: Bools
    """`[axis]`: whether it is a number."""
    knots: Floats
    """`[knot]`: a number's knot, from 0 at its least value to 1 at its greatest."""
    bins: Array
    """`[axis, row]`: the last knot at or below the row's value, or the one that it equals."""
    offsets: Array
    """`[axis, row]`: how far the row lies past that knot."""


@dataclass(frozen=True)
class Grid:
    cells: Cells
    inputs: Ints
    """`[axis]`: the input that it comes from."""
    values: Floats
    """`[knot]`: the number as it is, or the category's code, or NaN for missing."""
    scales: Floats
    """`[mean or half range, input]`: what stands in for an unknown number, and its unit."""
    limits: Floats
    """`[low or high, input]`: the last knot before values that lie far out; else infinite."""

    @classmethod
    def of(cls, data: Data, run: Run) -> "Grid":
        return data.view("knots", lambda origin: cls._build(origin, run))

    @classmethod
    def _build(cls, data: Data, run: Run) -> Self:
        counted, counts = data.weights > 0, data.shape.categories
        means, _, holes = measure(data, run)
        holed = np.flatnonzero(holes).tolist()
        inputs = np.array([*range(len(counts)), *holed])
        ordered = np.array([not count for count in counts] + [False] * len(holed))
        bins = np.zeros((len(inputs), data.rows), np.uint16)
        offsets = np.zeros(bins.shape, np.float32)
        scales = np.repeat([[0.0], [1.0]], len(counts), axis=1)
        limits = no_limits(len(counts))

        def place(axis: int) -> tuple[Floats, Floats]:
            column = data.columns[inputs[axis]]
            if not ordered[axis]:
                values = _levels(column, counts[inputs[axis]], data.weights, bins[axis])
                return values, np.zeros(len(values))
            column = np.where(np.isnan(column), means[axis], column)
            values = np.unique(column[counted])
            if len(values) > MAX_KNOTS:
                values = values[np.arange(MAX_KNOTS) * (len(values) - 1) // (MAX_KNOTS - 1)]
            half = max(values[-1] / 2 - values[0] / 2, 1e-300)
            scales[:, axis] = means[axis], half
            _limit(values, limits, axis)
            _place(column, values, half, bins[axis], offsets[axis])
            return values, (values / 2 - values[0] / 2) / half

        axes, size = range(len(inputs)), _CELLS_PER_TASK / data.rows
        found = in_pieces(lambda some: [place(axis) for axis in axes[some]], len(axes), size, run)
        values, knots = zip(*(each for group in found for each in group), strict=True)
        starts = np.cumsum([0, *map(len, values)])
        cells = Cells(starts, ordered, np.concatenate(knots), bins, offsets)
        return cls(cells, inputs, np.concatenate(values), scales, limits)


def no_limits(inputs: int) -> Floats:
    return np.repeat([[-np.inf], [np.inf]], inputs, axis=1)


def held_within(data: Data, run: Run) -> Data:
    """The same rows, with every far value moved to its grid's limit."""

    def build(origin: Data) -> Data:
        columns, limits = list(origin.columns), Grid.of(origin, run).limits
        for j in np.flatnonzero(np.isfinite(limits).any(axis=0)):
            columns[j] = columns[j].clip(*limits[:, j])
        return Data(origin.shape, tuple(columns), origin.y, origin.weights, origin.links)

    return data.view("held within", build).reweighted(data.weights)


@kernel
def _limit(knots: Floats, limits: Floats, column: int) -> None:
    """The spread is that of the narrower quarter beside the middle, which few values can sway."""
    middle, quarter = knots.size // 2, max(knots.size // 4, 1)
    if knots.size < 3:
        return
    lower, upper = knots[middle] - knots[middle - quarter], knots[middle + quarter] - knots[middle]
    reach, low, high = _FAR * min(lower, upper), 0, knots.size - 1
    while knots[middle] - knots[low] > reach:
        low += 1
    while knots[high] - knots[middle] > reach:
        high -= 1
    if low:
        limits[0, column] = knots[low]
    if high < knots.size - 1:
        limits[1, column] = knots[high]


def _levels(column: Floats, count: int, weights: Floats, bins: Array) -> Floats:
    """Fill `bins`, and return each one's value. The first holds the rows that get no term."""
    others = max(count, 1)
    codes = np.where(np.isnan(column), others, column if count else 0).astype(np.int64)
    sizes = np.bincount(codes, weights, others + 1)
    sizes[0] *= bool(count)
    levels = np.argsort(-sizes, kind="stable")[: min(MAX_KNOTS, np.count_nonzero(sizes))]
    bin_of = np.zeros(others + 1, np.uint16)
    bin_of[levels] = np.arange(1, len(levels) + 1)
    bins[:] = bin_of[codes]
    return np.append(-1.0, np.where(levels == others, np.nan, levels))


@step
def beyond(value: float, knot: float, half_range: float) -> float:
    """How far a value lies past a knot, in ranges. Held finite, even in a product of several."""
    return min(max((value / 2 - knot / 2) / half_range, -1e12), 1e12)


@kernel
def _place(column: Floats, knots: Floats, half_range: float, bins: Array, offsets: Array) -> None:
    count, edges = knots.size, np.nextafter(knots, -np.inf)
    while count > 1:  # a binary search, all rows a level at a time so that none waits for a load
        half = count >> 1
        above = edges[half:]
        for row in range(column.size):
            bins[row] += half & below(above[bins[row]], column[row])
        count -= half
    for row in range(column.size):
        offsets[row] = beyond(column[row], knots[bins[row]], half_range)
