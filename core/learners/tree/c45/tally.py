"""Adding a node's rows into one column's cells, and reading the filled cells back in order."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, signed, step, unsigned
from core.compiled.bits import lowest_bit

_LANES = 4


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


def new_tally(cells: int, rows: int) -> Tally:
    return Tally(
        sums=np.zeros(max(cells, min(_LANES * cells, 2 * rows, 1 << 15))),
        filled=np.zeros((cells >> 6) + 1, np.uint64),
        filled_words=np.zeros((cells >> 12) + 1, np.uint64),
        cells=np.empty(cells + 1, np.uint32),
        weights=np.empty(cells + 1),
    )


@step
def add_rows(tally: Tally, cells: Ints, size: int, rows: Ints, weights: Floats) -> int:
    """Tally a column of `size` cells; return how many are filled.

    Rows often fall into the same cell one after another, and each sum would wait for the last.
    So where there is room, a cell has four sums that the rows take in turn.
    """
    sums, count = tally.sums, unsigned(0)
    one, two, six, low = unsigned(1), unsigned(2), unsigned(6), unsigned(63)
    lanes = _LANES * size <= sums.size and rows.size >= 32
    shift, lane = (two, unsigned(_LANES - 1)) if lanes else (unsigned(0), unsigned(0))

    if 3 * size <= rows.size:  # few cells: sweep them all
        for i in range(rows.size):
            sums[unsigned(cells[rows[i]]) << shift | unsigned(i) & lane] += weights[i]
        for cell in range(size):
            tally.cells[count] = cell
            tally.weights[count] = weight = _take(sums, unsigned(cell), lanes)
            count += unsigned(weight > 0)
        return signed(count)

    words = unsigned(0)
    if size <= 64 * 64:  # one word of words, which stays in a register
        for i in range(rows.size):
            cell = unsigned(cells[rows[i]])
            sums[cell << shift | unsigned(i) & lane] += weights[i]
            tally.filled[cell >> six] |= one << (cell & low)
            words |= one << (cell >> six & low)
        tally.filled_words[0] = words
    else:
        for i in range(rows.size):
            cell = unsigned(cells[rows[i]])
            sums[cell << shift | unsigned(i) & lane] += weights[i]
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
        tally.weights[i] = _take(sums, unsigned(tally.cells[i]), lanes)
    return signed(count)


@inlined
def _take(sums: Floats, cell: int, lanes: bool) -> float:
    if not lanes:
        total, sums[cell] = sums[cell], 0.0
        return float(total)
    total = 0.0
    for lane in range(_LANES):
        at = cell << unsigned(2) | unsigned(lane)
        total, sums[at] = total + sums[at], 0.0
    return float(total)
