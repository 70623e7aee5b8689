"""The best split of one node, by squared error or by Gini impurity.

With two classes in a node, Gini is the squared error of a 0-or-1 target, and is found as that.
With more, each bin has a lane for every class present. Only the cells that some row reached are
listed and scored, so a small node costs little however many bins there are.
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, signed, step, unsigned
from core.compiled.bits import lowest_bit, occupied
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.splitting import (
    NO_CUT,
    Sapling,
    best_cut,
    cut_between,
    is_category,
    keyed,
    luck,
    mass,
    order_by_mean,
    unkeyed,
)

_CELLS = 8192  # as many are filled at a time as stay in the nearest caches

# A listed cell is `slot << _SLOT | kind of run | bin << shift | lane`.
_SLOT, _RUN = 34, 32
_MISSING_FIRST, _MISSING_SECOND, _BY_MEAN = (kind << _RUN for kind in (1, 2, 3))


class Node(NamedTuple):
    """The node being split, in the fixed point of its rows' amounts."""

    total: int
    least: int
    """The mass that each child must have."""
    variance: float
    """What a useless split is expected to gain."""
    shift: int
    """A bin has `1 << shift` lanes."""


class Scratch(NamedTuple):
    amounts: Ints
    lanes: Array
    """For each of the node's rows: what it adds to a cell, and in which lane."""
    lane_of: Ints
    """`[class]`: its lane in the node being split; -1 between nodes."""
    class_of: Ints
    masses: Ints
    """`[all or first child, lane]`."""
    cells: Ints
    """All zero between searches."""
    bases: Ints
    listed: Ints
    sums: Ints
    """Runs of occupied cells, in the order that they join the first child, and running sums."""
    bins: Ints
    """`[start or amount, bin]` of a run of categories that is being put in order."""
    order: Ints

    @classmethod
    def empty(cls, rows: int, classes: int) -> Self:
        lanes = 1 << max(classes - 1, 1).bit_length()
        cells = max(_CELLS, (MAX_BINS + 1) * lanes)
        return cls(
            amounts=np.empty(rows, np.int64),
            lanes=np.empty(rows, np.uint16),
            lane_of=np.full(classes, -1),
            class_of=np.empty(classes, np.int64),
            masses=np.empty((2, lanes), np.int64),
            cells=np.zeros(cells, np.int64),
            bases=np.empty(cells // 64 + 1, np.uint32),
            listed=np.empty(2 * cells, np.int64),
            sums=np.empty(2 * cells, np.int64),
            bins=np.empty((2, MAX_BINS + 2), np.int64),
            order=np.empty(2 * (MAX_BINS + 1), np.int32),
        )


@inlined
def set_lanes(work: Scratch, y: Floats) -> tuple[int, float, float]:
    """Give each class present a lane. Return their count, the heaviest, and the Gini mass."""
    masses, present = work.masses[0], 0
    masses[:] = 0
    for at in range(y.size):
        label = unsigned(signed(y[at]))
        if work.lane_of[label] < 0:
            work.lane_of[label], work.class_of[present] = present, label
            present += 1
        work.lanes[at] = lane = unsigned(work.lane_of[label])
        masses[lane] += mass(work.amounts[at])
    heaviest = total = squares = 0
    for lane in range(present):
        work.lane_of[work.class_of[lane]] = -1
        heaviest = lane if masses[lane] > masses[heaviest] else heaviest
        total, squares = total + masses[lane], squares + masses[lane] * masses[lane]
    return present, float(work.class_of[heaviest]), total - squares / total


@inlined
def lay_out(view: Binned, work: Scratch, columns: Ints, shift: int) -> int:
    """Give cells to as many of `columns` as fit, and return how many."""
    base = 0
    work.bases[0] = 0
    for slot in range(columns.size):
        base += (((view.sizes[columns[slot]] + 1) << shift) + 63) & ~63
        if base > work.cells.size:
            return slot
        work.bases[slot + 1] = base
    return columns.size


@inlined
def search(
    view: Binned, work: Scratch, node: Node, rows: Ints, columns: Ints
) -> tuple[float, int, int]:
    """The best gain among `columns`, where in the list that cut lies, and the list's length."""
    if node.shift:
        _fill(work, view.by_row, rows, columns, node.shift)
    else:  # compiled apart, without the lanes
        _fill(work, view.by_row, rows, columns, 0)

    best, best_at, scored, end = -np.inf, 0, 0, 0
    for slot in range(columns.size + 1):
        start, category = end, slot < columns.size and is_category(view, columns[slot])
        if category or slot == columns.size:  # numbers are scored together
            gain, at = _score(work, node, scored, start)
            best, best_at = (gain, at) if gain > best else (best, best_at)
            if not category:
                break
        end = _list(work, slot, start)
        if category:
            count = _append_by_mean(work, node, start, end)
            scored, end = end, 2 * end - start
            gain, at = _score(work, node, scored, end)
            gain -= luck(count) * node.variance
            best, best_at = (gain, at) if gain > best else (best, best_at)
            scored = end
        elif _bin(work, node, start) == 0:
            end = _append_known(work, node, start, end)
    return best, best_at, end


@inlined
def adopt(
    view: Binned,
    work: Scratch,
    node: Node,
    columns: Ints,
    at: int,
    end: int,
    tree: Sapling,
    number: int,
) -> int:
    """Set `tree.sides` to the cut that `search` found, and return its column.

    A missing value or a category that no row here had goes to the heavier child.
    """
    run = work.listed[at] >> _RUN
    column = signed(columns[work.listed[at] >> _SLOT])
    heavier = 2 * mass(work.sums[at]) < mass(node.total)
    start = at
    if is_category(view, column):
        while start and work.listed[start - 1] >> _RUN == run:
            start -= 1
        tree.sides[:] = heavier
        while start < end and work.listed[start] >> _RUN == run:
            tree.sides[_bin(work, node, start)] = start > at
            start += 1
        return column
    cut_between(view, tree, number, column, _bin(work, node, at), _bin(work, node, at + 1))
    kind = (run & 3) << _RUN
    tree.sides[0] = (kind == _MISSING_SECOND) | ((kind == 0) & heavier)
    return column


@inlined
def _fill(work: Scratch, by_row: Array, rows: Ints, columns: Ints, shift: int) -> None:
    """Add each row's amount to its bin and lane of every column.

    Four rows go abreast; the last group is padded with amounts of zero.
    """
    cells, amounts, lanes, last, up = (
        work.cells,
        work.amounts,
        work.lanes,
        rows.size - 1,
        unsigned(shift),
    )
    for at in range(0, rows.size, 4):
        a, b = unsigned(at), unsigned(min(at + 1, last))
        c, d = unsigned(min(at + 2, last)), unsigned(min(at + 3, last))
        a_adds, b_adds = amounts[a], amounts[b] * (at + 1 <= last)
        c_adds, d_adds = amounts[c] * (at + 2 <= last), amounts[d] * (at + 3 <= last)
        a_cells, b_cells = cells[lanes[a] if shift else 0 :], cells[lanes[b] if shift else 0 :]
        c_cells, d_cells = cells[lanes[c] if shift else 0 :], cells[lanes[d] if shift else 0 :]
        a_bins, b_bins, c_bins, d_bins = (
            by_row[rows[a]],
            by_row[rows[b]],
            by_row[rows[c]],
            by_row[rows[d]],
        )
        for i in range(columns.size):
            j, base = columns[i], unsigned(work.bases[i])
            a_cells[base + (unsigned(a_bins[j]) << up)] += a_adds
            b_cells[base + (unsigned(b_bins[j]) << up)] += b_adds
            c_cells[base + (unsigned(c_bins[j]) << up)] += c_adds
            d_cells[base + (unsigned(d_bins[j]) << up)] += d_adds


@inlined
def _bin(work: Scratch, node: Node, at: int) -> int:
    return signed(work.listed[unsigned(at)] >> node.shift & MAX_BINS)


@inlined
def _list(work: Scratch, slot: int, start: int) -> int:
    """Move a column's occupied cells to the list, as a run from `start`; return its end."""
    base, at, running = signed(work.bases[slot]), unsigned(start), 0
    for block in range(base, signed(work.bases[slot + 1]), 64):
        word = occupied(work.cells, block)
        while word:
            cell = unsigned(block) + lowest_bit(word)
            word &= word - unsigned(1)
            running += work.cells[cell]
            work.cells[cell] = 0
            work.listed[at], work.sums[at] = (slot << _SLOT) - base + signed(cell), running
            at += unsigned(1)
    return signed(at)


@inlined
def _append_known(work: Scratch, node: Node, start: int, end: int) -> int:
    """Repeat a run without its missing values, which then stay in the second child."""
    known = start
    while known < end and _bin(work, node, known) == 0:
        known += 1
    listed, sums, missing = work.listed[end:], work.sums[end:], work.sums[known - 1]
    for at in range(end - known):
        listed[at] = work.listed[known + at] | _MISSING_SECOND
        sums[at] = work.sums[known + at] - missing if known + at + 1 < end else 0
    for at in range(start, end):
        work.listed[at] |= _MISSING_FIRST
    return 2 * end - known


@step
def _append_by_mean(work: Scratch, node: Node, start: int, end: int) -> int:
    """Repeat a run with its categories in the order of their means; return their count."""
    starts, amounts = work.bins[0], work.bins[1]
    count, before, starts[0] = 0, 0, start
    for at in range(start, end):
        if at + 1 == end or _bin(work, node, at) != _bin(work, node, at + 1):
            amounts[count], starts[count + 1] = work.sums[at] - before, at + 1
            count, before = count + 1, work.sums[at]
    order_by_mean(amounts[:count], 0.0, 0.0, work.order)
    running = 0
    for category in work.order[:count]:
        for at in range(starts[category], starts[category + 1]):
            running += work.sums[at] - (work.sums[at - 1] if at > start else 0)
            work.listed[end], work.sums[end] = work.listed[at] | _BY_MEAN, running
            end += 1
    return count


@inlined
def _score(work: Scratch, node: Node, start: int, end: int) -> tuple[float, int]:
    """The best gain among some runs, and the last cell of its first child."""
    listed, sums = work.listed[start:end], work.sums[start:end]
    if node.shift:
        gain, at = unkeyed(_best_gini(listed, sums, work.masses, node))
    else:
        gain, at = unkeyed(best_cut(sums, 0, node.total, node.least, 0.0))
    return gain, start + at


@step
def _best_gini(listed: Ints, sums: Ints, masses: Ints, node: Node) -> int:
    """Each child's sum of squared class masses is kept up to date, exactly, cell by cell."""
    lanes, total = 1 << node.shift, mass(node.total)
    whole, first = masses[0, :lanes], masses[1, :lanes]
    squares = 0
    for lane in range(lanes):
        squares += whole[lane] * whole[lane]
    best, run, before, squares1, squares2 = NO_CUT, -1, 0, 0, 0
    for at in range(listed.size - 1):
        if listed[at] >> _RUN != run:
            run, before, squares1, squares2 = listed[at] >> _RUN, 0, 0, squares
            first[:] = 0
        lane, held = unsigned(listed[at] & lanes - 1), mass(sums[at])
        moved, before = held - before, held
        squares1 += moved * (2 * first[lane] + moved)
        squares2 -= moved * (2 * (whole[lane] - first[lane]) - moved)
        first[lane] += moved
        h1, h2 = float(held), float(total - held)
        gain = (squares1 * h2 + squares2 * h1) / (h1 * h2) - squares / total
        valid = (listed[at] ^ listed[at + 1] >= lanes) & (min(held, total - held) >= node.least)
        best = max(best, keyed(max(gain, 0.0), at) | -signed(not valid))
    return best
