"""Histograms of a table in which most values repeat their column's usual one, often zero.

Only a row's other values are counted. The usual bin then gets what its column lacks of the total,
and since sums are whole numbers, the histograms are exactly those of a full count.
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Ints
from core.compiled import inlined, kernel, unsigned
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.gbdt.search import bases_of

_GLANCE = 256  # rows
_GROUP = 4  # a row's list is padded to a multiple of this, with cells that are mended anyway
_ROW_COST, _WORTH = 10, 0.6  # in cells, what a row's own list costs; the most share that pays


class Sparse(NamedTuple):
    """Empty if the table is dense."""

    usual: Ints
    """`[input]`: its commonest bin. The last input has none, so that it gives the total."""
    starts: Ints
    places: Ints
    """Row `r` adds to the cells `places[starts[r]:starts[r + 1]]`."""

    @classmethod
    def of(cls, view: Binned) -> Self:
        rows, inputs = view.by_row.shape
        usual, share = _usual(view.by_input, max(rows // _GLANCE, 1))
        usual[-1] = -1
        if inputs * (1 - share) + _ROW_COST > _WORTH * inputs:
            rows, usual = 0, usual[:0]
        return cls(usual, *_listed(view.by_row[:rows], usual, bases_of(view)))


@kernel
def _usual(by_input: Array, stride: int) -> tuple[Ints, float]:
    """Each input's commonest bin among every so many rows, and the share of values in those."""
    usual, counts = np.zeros(len(by_input), np.int16), np.empty(MAX_BINS + 1, np.int64)
    held = seen = 0
    for j in range(len(by_input)):
        counts[:] = 0
        for each in by_input[j, ::stride]:
            counts[each] += 1
            seen += 1
            usual[j] = each if counts[each] > counts[usual[j]] else usual[j]
        held += counts[usual[j]]
    return usual, held / seen


@kernel
def _listed(by_row: Array, usual: Ints, bases: Ints) -> tuple[Ints, Ints]:
    starts = np.zeros(len(by_row) + 1, np.uint64)
    for row in range(len(by_row)):
        count = _GROUP - 1
        for j in range(usual.size):
            count += by_row[row, j] != usual[j]
        starts[row + 1] = starts[row] + unsigned(count - count % _GROUP)
    places = np.empty(starts[-1], np.uint32)
    for row in range(len(by_row)):
        at = starts[row]
        for j in range(usual.size):  # the last input always counts, so no store passes the end
            places[at] = bases[j] + by_row[row, j]
            at += unsigned(by_row[row, j] != usual[j])
        for j, spare in enumerate(range(at, starts[row + 1])):
            places[spare] = bases[j] + usual[j]
    return starts, places


@inlined
def fill_unusual(cells: Ints, sparse: Sparse, rows: Ints, amounts: Ints) -> None:
    starts, places = sparse.starts, sparse.places
    for row in rows:
        amount, at, end = amounts[row], starts[row], starts[row + unsigned(1)]
        while at < end:
            for each in range(_GROUP):
                cells[places[at + unsigned(each)]] += amount
            at += unsigned(_GROUP)


@inlined
def fill_usual(cells: Ints, sparse: Sparse, bases: Ints) -> None:
    total = 0
    for j in range(sparse.usual.size - 1, -1, -1):
        own, found = cells[bases[j] : bases[j + 1]], 0
        for at in range(own.size):
            found += own[at]
        if sparse.usual[j] < 0:
            total = found
        else:
            own[sparse.usual[j]] += total - found
