"""Adding a node's rows into one column's cells, and reading the filled cells back in order."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, signed, step, unsigned
from core.compiled.bits import lowest_bit
from core.compiled.compress import NATIVE, WIDTH, take_nonzero

_LANES = 4
_MOST_IN_LANES = 2048  # cells; the lanes of more would not stay in the nearest cache
_SWEPT = 12 if NATIVE else 3
"""Up to so many cells for each row, looking at all is quicker than marking those filled."""


class Tally(NamedTuple):
    """One thread's working memory. The first three arrays are all zero between uses."""

    sums: Floats
    filled: Ints
    """A bit for each cell that holds weight."""
    filled_words: Ints
    """A bit for each word of `filled` that is not zero."""
    cells: Ints
    weights: Floats
    """The result: the filled cells in order, and what each holds."""


def new_tally(cells: int) -> Tally:
    return Tally(
        sums=np.zeros(max(cells, _LANES * min(cells + WIDTH, _MOST_IN_LANES))),
        filled=np.zeros((cells >> 6) + 1, np.uint64),
        filled_words=np.zeros((cells >> 12) + 1, np.uint64),
        cells=np.empty(cells, np.uint32),
        weights=np.empty(cells),
    )


@step
def add_rows(tally: Tally, cells: Ints, size: int, rows: Ints, weights: Floats) -> int:
    """Tally a column of `size` cells; return how many are filled."""
    sums, count = tally.sums, 0
    if size > _SWEPT * rows.size:
        return _add_few(tally, cells, size, rows, weights)
    if size <= _MOST_IN_LANES and rows.size >= 16 + size // 2:
        _add_in_lanes(sums, cells, (size + WIDTH - 1) & -WIDTH, rows, weights)
    else:
        for i in range(rows.size):
            sums[cells[rows[i]]] += weights[i]
    abreast = size & -WIDTH if NATIVE else 0
    for start in range(0, abreast, WIDTH):
        count = take_nonzero(sums, start, tally.cells, tally.weights, count)
    for cell in range(unsigned(abreast), unsigned(size)):
        weight, sums[cell] = sums[cell], 0.0
        tally.cells[unsigned(count)], tally.weights[unsigned(count)] = cell, weight
        count += weight > 0
    return count


@inlined
def _add_in_lanes(sums: Floats, cells: Ints, size: int, rows: Ints, weights: Floats) -> None:
    """Rows often fall into the same cell one after another, and each sum would wait for the last.
    So they take several sums in turn.
    """
    for i in range(rows.size):
        sums[unsigned(size * (i & _LANES - 1)) + cells[rows[i]]] += weights[i]
    for lane in range(1, _LANES):
        more = sums[lane * size :]
        for cell in range(size):
            sums[cell], more[cell] = sums[cell] + more[cell], 0.0


@inlined
def _add_few(tally: Tally, cells: Ints, size: int, rows: Ints, weights: Floats) -> int:
    """The rows mark their cells, so that no other is looked at."""
    sums, count = tally.sums, unsigned(0)
    one, six, low = unsigned(1), unsigned(6), unsigned(63)
    for i in range(rows.size):
        cell = unsigned(cells[rows[i]])
        sums[cell] += weights[i]
        tally.filled[cell >> six] |= one << (cell & low)
        tally.filled_words[cell >> six >> six] |= one << (cell >> six & low)
    for group in range((size >> 12) + 1):
        words, tally.filled_words[group] = tally.filled_words[group], 0
        while words:
            word = unsigned(group) << six | lowest_bit(words)
            words &= words - one
            bits, tally.filled[word] = tally.filled[word], 0
            while bits:
                tally.cells[count] = word << six | lowest_bit(bits)
                bits &= bits - one
                count += one
    for i in range(count):  # apart from the unpredictable loops above, so that cache misses overlap
        tally.weights[i], sums[tally.cells[i]] = sums[tally.cells[i]], 0.0
    return signed(count)
