"""The kernel matrix K of the training rows, as SMO uses it: small blocks, and products K·b.

On a narrow table a value is computed whenever it is needed, which costs about as much as fetching
it from memory. On a wide one all are computed once, and every machine and fold shares them.
Both ways give the same bits, so a fit that finds no room is slower but no different.
"""

from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import kernel, reduction, unsigned
from core.data.scaled import Scaled
from core.learners.svm.kernels import Kernel, Terms, add_terms, aligned, block, tiled, zeros
from core.learners.svm.lanes import WIDTH
from core.run import Run

_FEWEST_KEPT_INPUTS, _MOST_KEPT_ROWS, _MOST_ROWS_AN_INPUT = 100, 11_000, 20
_MOST_BYTES = 10**9
"""Of all the matrices in a process: folds and an ensemble's members are fitted side by side."""
_alive: WeakValueDictionary[int, Array] = WeakValueDictionary()
_lock = Lock()


class Matrix(NamedTuple):
    function: Kernel
    rows: Scaled
    kept: Array
    """All of K, or empty."""

    @classmethod
    def of(cls, function: Kernel, rows: Scaled, run: Run) -> "Matrix":
        count, inputs = len(rows.numbers), rows.numbers.shape[1] + rows.codes.shape[1]
        most = min(_MOST_ROWS_AN_INPUT * inputs, _MOST_KEPT_ROWS)
        if inputs < _FEWEST_KEPT_INPUTS:
            most = WIDTH  # it costs nothing, and a warm-up's table then compiles these kernels
        matrix = cls(function, rows, _room_for(count if count <= most else 0))

        def keep(first: int) -> None:
            _keep(matrix, first)
            run.report(0)

        run.map(keep, reversed(range(0, len(matrix.kept), WIDTH)))
        return matrix


def _room_for(rows: int) -> Array:
    """A square, which is empty if there is no room."""
    with _lock:
        if 4 * rows**2 + sum(each.nbytes for each in _alive.values()) > _MOST_BYTES:
            rows = 0
        square = np.empty((rows, rows), np.float32)
        _alive[id(square)] = square
    return square


class Product:
    """K·b at some rows, built up from a few multipliers at a time."""

    def __init__(self, matrix: Matrix, index: Ints) -> None:
        self.matrix, self.index = matrix, index
        self.tiles = tiled(matrix.rows, index[:0] if matrix.kept.size else index)
        self.sums = zeros(1, len(index))
        self.values = self.sums[0, : len(index)]

    def add(self, rows: Ints, factors: Floats, run: Run) -> None:
        function, table, kept = self.matrix
        if kept.size:
            _add_kept(kept, rows, factors, self.index, self.values)
        else:
            add_terms(function, table, Terms.single(rows, factors), self.tiles, self.sums, run)


@kernel
def among(matrix: Matrix, index: Ints) -> Array:
    """K between the indexed rows. Its lines are padded to whole tiles."""
    function, rows, kept = matrix
    if not kept.size:
        return block(function, rows, index, tiled(rows, index))
    width = -(-index.size // WIDTH) * WIDTH
    values = aligned(index.size * width).reshape(index.size, width)
    for i in range(index.size):
        line = kept[index[i]]
        for j in range(width):
            values[i, j] = line[unsigned(index[min(j, index.size - 1)])]
    return values


@kernel
def _keep(matrix: Matrix, first: int) -> None:
    """One tile's rows against themselves and all earlier rows, on both sides of the diagonal."""
    function, rows, kept = matrix
    end = min(first + WIDTH, len(kept))
    tile = tiled(rows, np.arange(first, end))
    for start in range(0, end, WIDTH):
        values = block(function, rows, np.arange(start, min(start + WIDTH, end)), tile)
        for i in range(len(values)):
            line = kept[start + i, first:]
            for lane in range(end - first):
                line[lane] = values[i, lane]
        for lane in range(end - first):
            line = kept[first + lane, start:]
            for i in range(len(values)):
                line[i] = values[i, lane]


@reduction  # for the fused products that `lanes.add_to` has
def _add_kept(kept: Array, rows: Ints, factors: Floats, index: Ints, sums: Floats) -> None:
    """Over all rows from the first indexed to the last, which is faster than picking them out."""
    low, high = len(kept), 0
    for row in index:
        low, high = min(low, row), max(high, row + 1)
    totals = np.zeros(high - low)
    for j in range(index.size):
        totals[index[j] - low] = sums[j]
    for i in range(rows.size):
        line, factor = kept[rows[i], low:], factors[i]
        for j in range(totals.size):
            totals[j] += factor * line[j]
    for j in range(index.size):
        sums[j] = totals[index[j] - low]
