"""Kernel functions, computed for one row against a tile of `WIDTH` rows at once.

A category counts as its one-hot columns would, but stays one code. Values are recomputed
whenever they are needed: that costs about as much as fetching them from memory.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel
from core.data.scaled import Scaled
from core.learners.svm import lanes
from core.learners.svm.lanes import WIDTH
from core.run import Run

LARGEST = 1e30
"""A polynomial kernel's values are held within this, so that float32 cannot overflow."""

_LEAST_WORK, _MOST_WORK = 4e6, 1e9  # column products worth a thread; and between reports


class Kernel(NamedTuple):
    """(gamma·<x, z> + coef0)^degree, or exp(-gamma·|x - z|²) where the degree is zero."""

    degree: int
    gamma: float
    coef0: float

    def diagonal(self, rows: Scaled) -> Floats:
        squares = np.einsum("ij,ij->i", rows.numbers, rows.numbers, dtype=np.float64)
        values: Floats = (self.gamma * (squares + rows.codes.shape[1]) + self.coef0) ** self.degree
        return values


LINEAR = Kernel(1, 1.0, 0.0)


class Terms(NamedTuple):
    """Weighted sums of kernel values, one sum for each machine, listed by the row they use."""

    rows: Ints
    starts: Ints
    """Row number `rows[i]` has the entries `starts[i]:starts[i + 1]` of the next two."""
    machines: Ints
    factors: Floats

    @classmethod
    def single(cls, rows: Ints, factors: Floats) -> "Terms":
        return cls(rows, np.arange(len(rows) + 1), np.zeros(len(rows), np.int32), factors)


def take(rows: Scaled, index: Ints) -> Scaled:
    return Scaled(rows.numbers.take(index, axis=0), rows.codes.take(index, axis=0))


def add_terms(
    function: Kernel, rows: Scaled, terms: Terms, tiles: Array, sums: Floats, run: Run
) -> None:
    """Add the terms' values at the tiles' rows to `sums`, which is `[tile, machine, lane]`."""
    work = len(terms.rows) * len(tiles) * WIDTH * (tiles.shape[1] + 10)
    if work < 2 * _LEAST_WORK:
        _add_terms(function, rows, terms, tiles, sums)
        return
    count = max(min(run.threads, work // _LEAST_WORK), work // _MOST_WORK)
    size = -(-len(tiles) // int(count))

    def add(start: int) -> None:
        _add_terms(function, rows, terms, tiles[start : start + size], sums[start : start + size])
        run.report(0)

    run.map(add, range(0, len(tiles), size))


@kernel
def aligned(count: int) -> Array:
    """Uninitialised float32 that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(count + 16, np.float32)
    start = -np.int64(spare.ctypes.data) % 64 // 4
    return spare[start : start + count]


@kernel
def tiled(rows: Scaled, index: Ints) -> Array:
    """Some rows as `[tile, column, lane]`, numbers before codes. The last row fills the rest."""
    count, numbers = -(-index.size // WIDTH), rows.numbers.shape[1]
    columns = numbers + rows.codes.shape[1]
    tiles = aligned(count * columns * WIDTH).reshape(count, columns, WIDTH)
    for place in range(count * WIDTH):
        row, tile, lane = index[min(place, index.size - 1)], place // WIDTH, place % WIDTH
        for column in range(numbers):
            tiles[tile, column, lane] = rows.numbers[row, column]
        for column in range(rows.codes.shape[1]):
            tiles[tile, numbers + column, lane] = rows.codes[row, column]
    return tiles


@kernel
def block(function: Kernel, rows: Scaled, index: Ints, tiles: Array) -> Array:
    """The kernel's values as `[one of the indexed rows, one of the tiles' rows]`."""
    width = len(tiles) * WIDTH
    values = aligned(index.size * width)
    for tile in range(len(tiles)):
        for i in range(index.size):
            found = _values(function, rows, index[i], tiles, tile)
            lanes.store(values, i * width + tile * WIDTH, found)
    return values.reshape(index.size, width)


@kernel
def _add_terms(function: Kernel, rows: Scaled, terms: Terms, tiles: Array, sums: Floats) -> None:
    for tile in range(len(tiles)):
        for i in range(terms.rows.size):
            found = _values(function, rows, terms.rows[i], tiles, tile)
            for entry in range(terms.starts[i], terms.starts[i + 1]):
                at = (tile * sums.shape[1] + terms.machines[entry]) * WIDTH
                lanes.add_to(sums, at, terms.factors[entry], found)


@inlined
def _values(function: Kernel, rows: Scaled, row: int, tiles: Array, tile: int) -> object:
    """Distances come from differences: through norms, close rows would lose all their digits."""
    numbers, categories = rows.numbers.shape[1], rows.codes.shape[1]
    at, own = tile * tiles.shape[1] * WIDTH, np.uint64(row)
    total = lanes.repeat(0)
    if function.degree:
        for column in range(numbers):
            theirs = lanes.load(tiles, at + column * WIDTH)
            total = lanes.fma(theirs, lanes.repeat(rows.numbers[own, column]), total)
    else:
        for column in range(numbers):
            theirs = lanes.load(tiles, at + column * WIDTH)
            gap = lanes.minus(theirs, lanes.repeat(rows.numbers[own, column]))
            total = lanes.fma(gap, gap, total)
    # Subtracted below: a match adds 1 to a product, and a mismatch adds 2 to a squared distance.
    matches = lanes.repeat(0 if function.degree else -2 * categories)
    match = lanes.repeat(-1 if function.degree else 2)
    for column in range(categories):
        theirs = lanes.load(tiles, at + (numbers + column) * WIDTH)
        matches = lanes.add_if_equal(matches, match, theirs, lanes.repeat(rows.codes[own, column]))
    total = lanes.minus(total, matches)
    if not function.degree:
        return lanes.exp(lanes.times(total, lanes.repeat(-function.gamma)))
    power = base = lanes.fma(total, lanes.repeat(function.gamma), lanes.repeat(function.coef0))
    for _ in range(function.degree - 1):
        power = lanes.times(power, base)
    return lanes.clip(power, LARGEST)
