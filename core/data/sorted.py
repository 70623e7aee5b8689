"""The sorted view: each column as positions among its distinct (value, class) pairs.

A tree node adds its rows' weights into these cells and reads them back in order. That one
step sorts a column of many values and counts a column of few, so nothing is sorted per node.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel, signed, unsigned
from core.data.data import Data
from core.run import Run

_VALUES_PER_TASK = 30_000
_NAN = 0x7FF8 << 48
_TURNS = 8
"""Missing values take so many cells in turn, or each addition to theirs would wait for the last."""


class Sorted(NamedTuple):
    cells: Ints
    """`[input, row]`: the row's cell. A column's cells ascend by value, missing ones last."""
    starts: Ints
    """`[input]`: where its cells begin in `values` and `classes`."""
    values: Floats
    """Each cell's value; NaN if missing."""
    classes: Ints
    """Each cell's class."""
    known: Ints
    """`[input]`: how many cells have a value."""
    sizes: Ints
    """`[input]`: how many cells there are."""
    labels: Ints
    """`[row]`: the row's class."""


def sorted_view(data: Data, run: Run) -> Sorted:
    return data.view("sorted", lambda origin: _sort(origin, run))


def _sort(data: Data, run: Run) -> Sorted:
    inputs, rows = data.shape.inputs, data.rows
    view = Sorted(
        cells=np.empty((inputs, rows), np.uint32),
        starts=np.arange(inputs) * rows,
        values=np.empty(inputs * rows),
        classes=np.empty(inputs * rows, np.uint16),
        known=np.empty(inputs, np.int64),
        sizes=np.empty(inputs, np.int64),
        labels=data.labels,
    )

    def sort_columns(columns: range) -> None:
        for j in columns:
            cells, start = view.cells[j], j * rows
            values, classes = view.values[start:], view.classes[start:]
            view.sizes[j] = size = _find_cells(data.columns[j], view.labels, cells, values, classes)
            order = np.fmin(values[:size], np.inf).argsort()  # a NaN would slow the sort
            view.known[j] = _reorder(order, cells, values, classes)

    stride = max(1, _VALUES_PER_TASK // rows)
    run.map(sort_columns, [range(j, min(j + stride, inputs)) for j in range(0, inputs, stride)])
    used = _close_up(view)
    for array in (view.values, view.classes):  # most columns have far fewer cells than rows
        array.resize(used, refcheck=False)
    return view


@kernel
def _close_up(view: Sorted) -> int:
    used = 0
    for column in range(view.starts.size):
        start, view.starts[column] = view.starts[column], used
        for cell in range(view.sizes[column] if start > used else 0):
            view.values[used + cell] = view.values[start + cell]
            view.classes[used + cell] = view.classes[start + cell]
        used += view.sizes[column]
    return used


@kernel
def _find_cells(column: Floats, labels: Ints, cells: Ints, values: Floats, classes: Ints) -> int:
    """Number the distinct pairs as they first appear, by open addressing; return their count."""
    width = 1
    while 1 << width < 2 * column.size:
        width += 1
    slots = np.zeros(1 << width, np.uint32)  # a cell's number plus one
    last, shift, one = unsigned(slots.size - 1), unsigned(64 - width), unsigned(1)
    size, patterns = 0, values.view(np.int64)
    for row in range(column.size):
        bits = signed(np.float64(column[row] + 0.0).view(np.int64))  # -0.0 becomes 0.0
        bits = _NAN + (row & _TURNS - 1) if np.isnan(column[row]) else bits
        word = unsigned(bits ^ (bits >> 32)) + (unsigned(labels[row]) << unsigned(8))
        slot = (word * unsigned(0x9E3779B97F4A7C15)) >> shift
        while True:
            if slots[slot] == 0:
                patterns[size], classes[size] = bits, labels[row]
                size += 1
                slots[slot] = size
            cell = slots[slot] - one
            if patterns[cell] == bits and classes[cell] == labels[row]:
                break
            slot = (slot + one) & last
        cells[row] = cell
    return size


@kernel
def _reorder(order: Ints, cells: Ints, values: Floats, classes: Ints) -> int:
    """Renumber the cells to follow `order`; return how many have a value."""
    old_values, old_classes = values[: order.size].copy(), classes[: order.size].copy()
    position = np.empty(order.size, np.uint32)
    known = 0
    for new in range(order.size):
        old = unsigned(order[new])
        position[old] = new
        values[new], classes[new] = old_values[old], old_classes[old]
        known += old_values[old] < np.inf
    for row in range(cells.size):
        cells[row] = position[cells[row]]
    return known
