"""Kernel functions, computed for a few rows against a tile of `WIDTH` rows at once.

A category counts as its one-hot columns would, but stays one code.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, unsigned
from core.compiled.instruction import has_feature
from core.data.pieces import in_pieces
from core.data.scaled import Scaled
from core.learners.svm import lanes
from core.learners.svm.lanes import WIDTH
from core.run import Run

LARGEST = 1e30
"""A polynomial kernel's values are held within this, so that float32 cannot overflow."""

_LEAST_WORK, _MOST_WORK = 4e6, 1e9  # column products worth a thread; and between reports
_GROUP = 4 if has_feature("avx512f") else 1
"""Rows that meet a tile together, if their sums fit in registers. It changes no result."""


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
    """Add the terms' values at the tiles' rows to `sums`, which is `[machine, row]`."""
    work = (len(terms.rows) + 1) * WIDTH * (tiles.shape[1] + 10)  # for a tile
    size = min(max(len(tiles) / run.threads + 1, _LEAST_WORK / work), _MOST_WORK / work)

    def add(some: slice) -> None:
        _add_terms(function, rows, terms, tiles[some], sums, some.start * WIDTH)

    in_pieces(add, len(tiles), size, run)


@kernel
def aligned(count: int) -> Array:
    """Uninitialised float32 that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(count + 16, np.float32)
    start = -np.int64(spare.ctypes.data) % 64 // 4
    return spare[start : start + count]


@kernel
def zeros(machines: int, rows: int) -> Floats:
    """Sums `[machine, row]`, with room for whole tiles."""
    width = -(-rows // WIDTH) * WIDTH
    sums = aligned(2 * machines * width).view(np.float64)
    sums.fill(0)
    return sums.reshape(machines, width)


@kernel
def tiled(rows: Scaled, index: Ints) -> Array:
    """Some rows as `[tile, column, lane]`, numbers before codes. The last row fills the rest."""
    count, numbers = -(-index.size // WIDTH), rows.numbers.shape[1]
    columns = numbers + rows.codes.shape[1]
    tiles = aligned(count * columns * WIDTH).reshape(count, columns, WIDTH)
    for tile in range(count):
        for start in range(0, numbers, 64):  # so that what is written stays in cache
            for lane in range(WIDTH):
                line = rows.numbers[index[min(tile * WIDTH + lane, index.size - 1)], start:]
                for column in range(min(line.size, 64)):
                    tiles[tile, unsigned(start + column), lane] = line[column]
        for lane in range(WIDTH):
            row = index[min(tile * WIDTH + lane, index.size - 1)]
            for column in range(rows.codes.shape[1]):
                tiles[tile, numbers + column, lane] = rows.codes[row, column]
    return tiles


@kernel
def block(function: Kernel, rows: Scaled, index: Ints, tiles: Array) -> Array:
    """The kernel's values as `[one of the indexed rows, one of the tiles' rows]`."""
    width = len(tiles) * WIDTH
    values, totals = aligned(index.size * width), aligned(_GROUP * WIDTH)
    for tile in range(len(tiles)):
        for i in range(index.size):
            found = _values(function, rows, index, i, tiles, tile, totals)
            lanes.store(values, i * width + tile * WIDTH, found)
    return values.reshape(index.size, width)


@kernel
def _add_terms(
    function: Kernel, rows: Scaled, terms: Terms, tiles: Array, sums: Floats, first: int
) -> None:
    totals = aligned(_GROUP * WIDTH)
    for tile in range(len(tiles)):
        for i in range(terms.rows.size):
            found = _values(function, rows, terms.rows, i, tiles, tile, totals)
            for entry in range(terms.starts[i], terms.starts[i + 1]):
                at = terms.machines[unsigned(entry)] * sums.shape[1] + first + tile * WIDTH
                lanes.add_to(sums, at, terms.factors[unsigned(entry)], found)


@inlined
def _total(
    dot: bool, numbers: Array, index: Ints, i: int, tiles: Array, at: int, totals: Array
) -> None:
    """Over the numbers, for a group of rows from `index[i]` on: dot products, or distances.

    Distances come from differences: through norms, close rows would lose all their digits.
    """
    last = index.size - 1
    p, q = unsigned(index[i]), unsigned(index[min(i + 1, last)])
    r, s = unsigned(index[min(i + 2, last)]), unsigned(index[min(i + 3, last)])
    a = b = c = d = lanes.repeat(0)
    for column in range(numbers.shape[1]):
        theirs = lanes.load(tiles, at + column * WIDTH)
        a = _plus(dot, a, theirs, numbers[p, column])
        if _GROUP > 1:
            b = _plus(dot, b, theirs, numbers[q, column])
            c = _plus(dot, c, theirs, numbers[r, column])
            d = _plus(dot, d, theirs, numbers[s, column])
    lanes.store(totals, 0, a)
    if _GROUP > 1:
        lanes.store(totals, WIDTH, b)
        lanes.store(totals, 2 * WIDTH, c)
        lanes.store(totals, 3 * WIDTH, d)


@inlined
def _plus(dot: bool, total: object, theirs: object, own: float) -> object:
    if dot:
        return lanes.fma(theirs, lanes.repeat(own), total)
    gap = lanes.minus(theirs, lanes.repeat(own))
    return lanes.fma(gap, gap, total)


@inlined
def _values(
    function: Kernel, rows: Scaled, index: Ints, i: int, tiles: Array, tile: int, totals: Array
) -> object:
    """At the row `index[i]`. Call it for each `i` in turn: `totals` serves a whole group."""
    numbers, categories = rows.numbers.shape[1], rows.codes.shape[1]
    at, own = tile * tiles.shape[1] * WIDTH, unsigned(index[i])
    if i % _GROUP == 0 and function.degree:
        _total(True, rows.numbers, index, i, tiles, at, totals)
    elif i % _GROUP == 0:
        _total(False, rows.numbers, index, i, tiles, at, totals)
    total = lanes.load(totals, i % _GROUP * WIDTH)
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
