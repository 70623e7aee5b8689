"""Sending a node's rows down the branches of its test."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel, signed, step, unsigned
from core.data.data import Data
from core.data.sorted import Sorted
from core.learners.tree.c45.terms import SMALL

_LANES = 8


class Rows(NamedTuple):
    """The rows at a node. One that lacks a value tested above has only part of its weight here."""

    numbers: Ints
    weights: Floats


class Parts(NamedTuple):
    """How a test divided some rows. A category that none of them has gets no part."""

    branches: Ints
    """Each part's category, ascending; for a number, 0 (left) and 1 (right)."""
    bounds: Ints
    """Part `p` has the rows from `bounds[p]` to `bounds[p + 1]`. Those without a value follow."""
    shares: Floats
    """Each part's share of the rows without a value; all zero if there are none."""
    counts: Floats
    """`[part, class]`: the weight that goes to the part, that share included."""


class Spare(NamedTuple):
    """One thread's room to move rows through. `sizes` and `lanes` are all zero between uses."""

    numbers: Ints
    weights: Floats
    sizes: Ints
    seen: Ints
    lanes: Floats


def all_rows(weights: Floats) -> Rows:
    numbers = np.flatnonzero(weights)
    return Rows(numbers.astype(np.uint32), weights[numbers])


def new_spare(data: Data) -> Spare:
    rows, categories = data.rows, max(data.shape.categories)
    sizes, seen = np.zeros(categories + 1, np.int64), np.empty(categories + 1, np.int64)
    lanes = np.zeros((data.shape.classes, _LANES))
    return Spare(np.empty(rows + 1, np.uint32), np.empty(rows + 1), sizes, seen, lanes)


@kernel
def partition(view: Sorted, column: int, cut: int, rows: Rows, classes: int, spare: Spare) -> Parts:
    """Reorder `rows` in place, branch after branch. `cut` is 0 for a test of a category."""
    cells, values, known = view.cells[column], view.values[view.starts[column] :], rows.numbers.size
    if view.known[column] < view.sizes[column]:
        known = _sift(cells, view.known[column], rows, known, spare)
    count = 2 if cut else _count_categories(cells, values, rows, known, spare)
    parts = Parts(
        np.empty(count, np.int64),
        np.zeros(count + 1, np.int64),
        np.zeros(count),
        np.zeros((count, classes)),
    )
    if cut:
        parts.branches[0], parts.branches[1] = 0, 1
        parts.bounds[1], parts.bounds[2] = _sift(cells, cut, rows, known, spare), known
    else:
        _group(cells, values, rows, known, spare, parts)
    for part in range(count):
        start, end = parts.bounds[part], parts.bounds[part + 1]
        _add_up(view.labels, rows, start, end, spare.lanes, parts.counts[part])
    if known < rows.numbers.size:
        missing = np.zeros(classes)
        _add_up(view.labels, rows, known, rows.numbers.size, spare.lanes, missing)
        _share_out(missing, parts)
    return parts


@kernel
def rows_of(rows: Rows, parts: Parts, part: int) -> Rows:
    """One part's rows: a slice of its parent's or, to add those without a value, a copy."""
    start, end, share = parts.bounds[part], parts.bounds[part + 1], parts.shares[part]
    if share == 0:
        return Rows(rows.numbers[start:end], rows.weights[start:end])
    return join(rows, start, end, parts.bounds[-1], share)


@kernel
def join(rows: Rows, start: int, end: int, tail: int, share: float) -> Rows:
    """Copy the rows from `start` to `end`, and those from `tail` on at `share` of their weight."""
    size = end - start + rows.numbers.size - tail
    joined = Rows(np.empty(size, np.uint32), np.empty(size))
    _copy(rows.numbers[start:end], rows.weights[start:end], joined, 0, 1.0)
    _copy(rows.numbers[tail:], rows.weights[tail:], joined, end - start, share)
    return joined


@step
def weigh(counts: Floats) -> tuple[float, float]:
    """The total of some class weights, and the part of it that a leaf would get wrong."""
    total, most = 0.0, 0.0
    for count in counts:
        total += count
        most = max(most, count)
    return total, total - most


@step
def _copy(numbers: Ints, weights: Floats, into: Rows, at: int, share: float) -> None:
    to_numbers, to_weights = into.numbers[at:], into.weights[at:]
    for i in range(numbers.size):
        to_numbers[i] = numbers[i]
    for i in range(numbers.size):
        to_weights[i] = weights[i] * share


@step
def _sift(cells: Ints, bound: int, rows: Rows, end: int, spare: Spare) -> int:
    """Among the first `end` rows, move those in cells below `bound` to the front; count them."""
    front, back = unsigned(0), unsigned(0)
    for i in range(end):
        row, weight = rows.numbers[i], rows.weights[i]
        rows.numbers[front], rows.weights[front] = row, weight  # both stores, to avoid a branch
        spare.numbers[back], spare.weights[back] = row, weight
        below = unsigned(cells[row] < bound)
        front += below
        back += unsigned(1) - below
    _copy(spare.numbers[:back], spare.weights[:back], rows, signed(front), 1.0)
    return signed(front)


@step
def _count_categories(cells: Ints, values: Floats, rows: Rows, end: int, spare: Spare) -> int:
    """Count the rows of each category into `spare.sizes`, and list the categories in order."""
    count = 0
    for i in range(end):
        category = np.uint32(values[cells[rows.numbers[i]]])
        if spare.sizes[category] == 0:
            spare.seen[count] = category
            count += 1
        spare.sizes[category] += 1
    gap = count
    while gap > 1:  # Shell's sort, which unlike Numba's own needs no memory
        gap = max(1, gap * 5 // 11)
        for i in range(gap, count):
            category, at = spare.seen[i], i
            while at >= gap and spare.seen[at - gap] > category:
                spare.seen[at] = spare.seen[at - gap]
                at -= gap
            spare.seen[at] = category
    return count


@step
def _group(cells: Ints, values: Floats, rows: Rows, end: int, spare: Spare, parts: Parts) -> None:
    """Sort the counted rows by category."""
    for part in range(parts.branches.size):
        category = parts.branches[part] = spare.seen[part]
        parts.bounds[part + 1] = parts.bounds[part] + spare.sizes[category]
        spare.sizes[category] = parts.bounds[part]
    for i in range(end):
        category = np.uint32(values[cells[rows.numbers[i]]])
        at = unsigned(spare.sizes[category])
        spare.sizes[category] += 1
        spare.numbers[at], spare.weights[at] = rows.numbers[i], rows.weights[i]
    _copy(spare.numbers[:end], spare.weights[:end], rows, signed(0), 1.0)
    for category in parts.branches:
        spare.sizes[category] = 0


@step
def _add_up(labels: Ints, rows: Rows, start: int, end: int, lanes: Floats, counts: Floats) -> None:
    """Many rows take several sums for each class in turn, so that none waits for the last."""
    numbers, weights = rows.numbers[start:end], rows.weights[start:end]
    if numbers.size < lanes.size:
        for i in range(numbers.size):
            counts[np.uint16(labels[numbers[i]])] += weights[i]
        return
    for i in range(numbers.size):
        lanes[np.uint16(labels[numbers[i]]), i & (_LANES - 1)] += weights[i]
    for label in range(counts.size):
        for lane in range(_LANES):
            counts[label] += lanes[label, lane]
            lanes[label, lane] = 0.0


@step
def _share_out(missing: Floats, parts: Parts) -> None:
    known = 0.0
    for part in range(parts.shares.size):
        known += weigh(parts.counts[part])[0]
    for part in range(parts.shares.size):
        share = weigh(parts.counts[part])[0] / known
        if share > SMALL:
            parts.shares[part] = share
            for label in range(missing.size):
                parts.counts[part, label] += share * missing[label]
