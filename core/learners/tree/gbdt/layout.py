"""Where each row is counted in a leaf's histograms, arranged so that it makes few additions.

Inputs are taken in bands whose cells fit the nearest cache. Two inputs with few bins are counted
as one, in a two-way table. If most values repeat their input's usual one, often zero, only the
others are counted, and the usual bin gets what its input lacks of the total. Sums are whole
numbers, so each way gives exactly the same histograms.
"""

from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from core.arrays import Array, Ints
from core.compiled import inlined, kernel, signed, step, unsigned
from core.compiled.bits import prefetch
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.gbdt.cells import GROUP, fold, total_of

_BAND, _SPARSE_BAND = 4096, 32_768  # cells
_LEAST_CELLS = 96  # that an input is reckoned at, which leaves room for two-way tables
_TABLE, _ROWS_PER_CELL = 1024, 16  # the most cells of a two-way table; the rows that pay for one
_GLANCE = 256  # rows
_RUN = 8  # of a sparse row's cells are done at a time. Those past its end gain zero
_ROW_COST, _WORTH = 10, 0.6  # in cells, what a row's own list costs; the most share that pays
_AHEAD = 24  # rows


class Layout(NamedTuple):
    bases: Ints
    """`[input + 1]`: where each input's cells start."""
    bands: Ints
    """`[band + 1, first input or first entry]`."""
    entries: Ints
    """What a dense row counts: `[entry, figure]`. The figures are two inputs and their table's
    width, lines and first cell. An input that is counted alone is a table with no lines."""
    usual: Ints
    """`[input]`: its commonest bin. Empty if the table is dense."""
    starts: Ints
    """`[band, row + 1]`: where a sparse row's `places` start."""
    places: Ints
    """Band after band and row after row, the cells that it adds to, counted within the band."""
    room: int
    """The cells that counting a band may need."""

    @classmethod
    def of(cls, view: Binned) -> Self:
        inputs, rows = view.by_input.shape
        sizes = view.sizes + 1
        bases = np.append(0, np.cumsum(_rounded(sizes, 2 * GROUP)))
        usual, share = _usual(view.by_input, max(rows // _GLANCE, 1))
        sparse = inputs * (1 - share) + _ROW_COST <= _WORTH * inputs
        firsts = _bands(np.diff(bases).clip(0 if sparse else _LEAST_CELLS), sparse)
        room = int(np.diff(bases[firsts]).max())
        if sparse:
            starts, places = _listed(view.by_row, usual, bases, firsts)
            bands, entries = np.column_stack([firsts, 0 * firsts]), np.empty((0, 5), np.int64)
            return cls(bases, bands, entries, usual, starts, places, room)
        largest = min(rows // _ROWS_PER_CELL, _TABLE)
        found = [_paired(sizes, bases, *band, largest) for band in pairwise(firsts.tolist())]
        bands = np.column_stack([firsts, np.cumsum([0, *map(len, found)])])
        entries = np.array(list(chain(*found)), np.int64)
        room = max(room, int((entries[:, 4] + entries[:, 2] * entries[:, 3]).max()))
        places = _placed(view.by_input, bands, entries)
        return cls(bases, bands, entries, usual[:0], np.empty((0, 0), np.int64), places, room)


def _paired(sizes: Ints, bases: Ints, first: int, end: int, largest: int) -> list[list[int]]:
    """A band's entries. From the largest input down, each takes the smallest left, if they fit."""
    inputs = (first + sizes[first:end].argsort(kind="stable")).tolist()
    entries, free = [], bases[end] - bases[first]
    while inputs:
        j = inputs.pop()
        width = _rounded(sizes[inputs[0]], GROUP) if inputs else largest + 1
        if sizes[j] * width <= largest:
            entries.append([j, inputs.pop(0), width, sizes[j], free])
            free += sizes[j] * width
        else:
            entries.append([j, j, 0, 0, bases[j] - bases[first]])
    return entries


@kernel
def _placed(by_input: Array, bands: Ints, entries: Ints) -> Ints:
    rows = by_input.shape[1]
    places = np.empty(rows * bands[-1, 1], np.uint16)
    for band in range(len(bands) - 1):
        first, count = bands[band, 1], bands[band + 1, 1] - bands[band, 1]
        for start in range(0, rows, _GLANCE):
            for at in range(count):
                entry, out = entries[first + at], places[first * rows + start * count + at :]
                lines, bins = (
                    by_input[entry[0], start:],
                    by_input[entry[1], start : start + _GLANCE],
                )
                width, cell = entry[2], entry[4]
                for row in range(bins.size):
                    out[unsigned(row * count)] = cell + lines[row] * width + bins[row]
    return places


@kernel
def _listed(by_row: Array, usual: Ints, bases: Ints, firsts: Ints) -> tuple[Ints, Ints]:
    size = 0
    for row in range(len(by_row)):
        for j in range(usual.size):
            size += by_row[row, j] != usual[j]
    starts = np.empty((firsts.size - 1, len(by_row) + 1), np.int64)
    places, at = np.zeros(size + _RUN, np.uint16), 0
    for band in range(len(starts)):
        first, own, starts[band, 0] = firsts[band], usual[firsts[band] : firsts[band + 1]], at
        for row in range(len(by_row)):
            bins, cells = by_row[row, first:], bases[first:]
            for j in range(own.size):
                places[unsigned(at)] = cells[j] - cells[0] + bins[j]
                at += bins[j] != own[j]
            starts[band, row + 1] = at
    return starts, places


def _rounded(sizes: Any, unit: int) -> Any:
    return -(-sizes // unit) * unit


def _bands(cells: Ints, sparse: bool) -> Ints:
    """Each band's first input, and the end. One band, or an even count for threads to share."""
    ends = cells.cumsum()
    count = (
        1 if ends[-1] <= _BAND else 2 * -(-ends[-1] // (2 * (_SPARSE_BAND if sparse else _BAND)))
    )
    firsts: Ints = ends.searchsorted(np.arange(count + 1) * ends[-1] // count, "right")
    return firsts


@kernel
def _usual(by_input: Array, stride: int) -> tuple[Ints, float]:
    """Each input's commonest bin among every so many rows, and the share of values in those."""
    usual, counts = np.empty(len(by_input), np.int64), np.empty(MAX_BINS + 1, np.int64)
    held = seen = 0
    for j in range(len(by_input)):
        counts[:] = best = 0
        for each in by_input[j, ::stride]:
            counts[each] += 1
            seen += 1
            best = each if counts[each] > counts[best] else best
        usual[j], held = best, held + counts[best]
    return usual, held / seen


@step
def count(layout: Layout, band: int, rows: Ints, size: int, amounts: Ints, counts: Ints) -> None:
    """Add the amounts of the first `size` rows to their cells of a band. A few more are read."""
    places = layout.places
    if layout.usual.size:
        starts = layout.starts[band]
        for row in rows[:size]:
            amount, at, end = amounts[row], starts[row], starts[row + unsigned(1)]
            while at < end:
                for each in range(_RUN):
                    counts[places[unsigned(at + each)]] += amount & ((at + each - end) >> 63)
                at += _RUN
        return
    first = layout.bands[band, 1]
    places, width = places[first * amounts.size :], layout.bands[band + 1, 1] - first
    for at in range(size):
        row, later = rows[unsigned(at)], signed(rows[unsigned(at + _AHEAD)])
        prefetch(places, later * width)
        prefetch(amounts, later)
        amount, start = amounts[row], signed(row) * width
        for done in range(0, width, 16):
            _add(counts, places, start + done, width - done, amount)
    bases, origin = layout.bases, layout.bases[layout.bands[band, 0]]
    for at in range(first, first + width):
        one, other, across, lines, start = layout.entries[at]
        if lines:
            fold(counts, start, lines, across, bases[one] - origin, bases[other] - origin)


@inlined
def _add(counts: Ints, places: Ints, start: int, width: int, amount: int) -> None:
    """Two short loops, which are unrolled whole: any other takes longer than its additions."""
    for each in range(8):
        if each >= width:
            return
        counts[places[unsigned(start + each)]] += amount
    for each in range(8, 16):
        if each >= width:
            return
        counts[places[unsigned(start + each)]] += amount


@inlined
def fill_usual(layout: Layout, band: int, total: int, counts: Ints) -> None:
    """Once every row of a sparse table is counted."""
    bases, first = layout.bases, layout.bands[band, 0]
    for j in range(first, layout.bands[band + 1, 0] if layout.usual.size else 0):
        start, end = bases[j] - bases[first], bases[j + 1] - bases[first]
        counts[start + layout.usual[j]] += total - total_of(counts, start, end)
