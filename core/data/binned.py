"""The binned view: each column as one byte a row. Bin 0 holds the missing values."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import kernel, unsigned
from core.compiled.bits import count_below
from core.data.data import Data, Shape
from core.run import Run

MAX_BINS = 255
_VALUES_PER_TASK = 30_000
_BLOCK = 1024


class Binned(NamedTuple):
    by_input: Array
    """uint8 `[input, row]`: the row's bin."""
    by_row: Array
    """The same as `[row, input]`."""
    sizes: Ints
    """`[input]`: its last bin."""
    least: Floats
    greatest: Floats
    """`[input, bin]`: the range of a number's training values in that bin."""
    groups: Array
    """uint8: the bin of each category, input after input."""
    first_group: Ints
    """`[input + 1]`: where each input's part of `groups` starts. A number's is empty."""


def binned_view(data: Data, run: Run, bins: int = MAX_BINS) -> Binned:
    """Numbers are cut into at most `bins` intervals of about equal weight.

    Every category has a bin, unless there are too many: then the rarest share the last.
    """
    return data.view(("binned", bins), lambda origin: _bin(origin, bins, run))


def as_categories(data: Data, run: Run, bins: int) -> Data:
    """The same rows with each number replaced by a category: its bin, less one."""

    def build(origin: Data) -> Data:
        view = binned_view(origin, run, bins)
        columns, counts = list(origin.columns), list(origin.shape.categories)
        for j in np.flatnonzero(np.diff(view.first_group) == 0):
            columns[j] = np.where(view.by_input[j], view.by_input[j] - 1.0, np.nan)
            counts[j] = max(int(view.sizes[j]), 1)
        shape = Shape(tuple(counts), origin.shape.classes)
        return Data(shape, tuple(columns), origin.y, origin.weights, origin.links)

    return data.view(("categories", bins), build).reweighted(data.weights)


def _bin(data: Data, bins: int, run: Run) -> Binned:
    inputs, rows = data.shape.inputs, data.rows
    first_group = np.cumsum([0, *data.shape.categories])
    view = Binned(
        by_input=np.empty((inputs, rows), np.uint8),
        by_row=np.empty((rows, inputs), np.uint8),
        sizes=np.empty(inputs, np.int64),
        least=np.full((inputs, MAX_BINS + 1), np.inf),
        greatest=np.full((inputs, MAX_BINS + 1), np.inf),
        groups=np.empty(first_group[-1], np.uint8),
        first_group=first_group,
    )
    alike = data.weights.min() == data.weights.max()

    def bin_columns(columns: range) -> None:
        for j in columns:
            column, found = data.columns[j], view.by_input[j]
            if data.shape.categories[j]:
                groups = view.groups[first_group[j] : first_group[j + 1]]
                view.sizes[j] = _group(column, data.weights, groups)
                _look_up(column, groups, found)
                continue
            if alike:
                values, weights = np.sort(column), data.weights
            else:
                order = column.argsort()
                order = order[data.weights[order] > 0]
                values, weights = column[order], data.weights[order]
            view.sizes[j] = size = _cut(values, weights, bins, view.least[j], view.greatest[j])
            _search(column, view.greatest[j], size, found)

    stride = max(1, _VALUES_PER_TASK // rows)
    run.map(bin_columns, [range(j, min(j + stride, inputs)) for j in range(0, inputs, stride)])
    _transpose(view.by_input, view.by_row)
    return view


def _group(column: Floats, weights: Floats, groups: Array) -> int:
    """Give each category a bin; return the last."""
    if len(groups) <= MAX_BINS:
        groups[:] = np.arange(1, len(groups) + 1)
        return len(groups)
    known = ~np.isnan(column)
    totals = np.bincount(column[known].astype(np.int64), weights[known], len(groups))
    groups[:] = MAX_BINS
    groups[np.argsort(-totals, kind="stable")[:MAX_BINS]] = np.arange(1, MAX_BINS + 1)
    return MAX_BINS


@kernel
def _look_up(column: Floats, groups: Array, found: Array) -> None:
    for row in range(column.size):
        found[row] = 0 if np.isnan(column[row]) else groups[unsigned(np.int32(column[row]))]


@kernel
def _cut(values: Floats, weights: Floats, bins: int, least: Floats, greatest: Floats) -> int:
    """Fill bins from sorted values; return the last. Equal values share a bin.

    Each bin takes an equal share of the weight that is left, so a very common value wastes none.
    """
    known = values.size
    while known and np.isnan(values[known - 1]):
        known -= 1
    distinct, left = 1, 0.0
    for at in range(known):
        distinct += at > 0 and values[at] != values[at - 1]
        left += weights[at]
    size, at = 0, unsigned(0)
    while at < known:
        size += 1
        least[size], held, share = values[at], 0.0, left / (bins - size + 1)
        while True:
            value = values[at]
            held += weights[at]
            at += unsigned(1)
            if at == known:
                break
            new = values[at] != value
            distinct -= new
            if new & (size < bins) & ((held >= share) | (distinct <= bins - size)):
                break
        greatest[size] = value
        left -= held
    return size


@kernel
def _search(column: Floats, greatest: Floats, size: int, found: Array) -> None:
    """Two steps of sixteen edges at once, which leave the processor no branch to guess."""
    edges, coarse = np.empty(256), np.empty(16)
    for at in range(256):
        edges[at] = coarse[at >> 4] = greatest[at + 1] if at + 1 < size else np.inf
    for row in range(column.size):
        value = column[row]
        first = 16 * count_below(coarse, 0, value)
        found[row] = (1 + first + count_below(edges, first, value)) * (value == value)


@kernel
def _transpose(by_input: Array, by_row: Array) -> None:
    for start in range(0, len(by_row), _BLOCK):
        block = by_row[start : start + _BLOCK]
        for j in range(len(by_input)):
            bins = by_input[j, start:]
            for row in range(len(block)):
                block[row, j] = bins[row]
