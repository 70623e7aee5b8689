"""One boosted tree, grown best leaf first.

Each leaf keeps its histograms as running sums, column by column. Running sums subtract as
plain ones do, so the larger of two children costs one subtraction and no pass over its rows.
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, signed, step, unsigned
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.gbdt.losses import (
    HUBER,
    POISSON,
    QUANTILE,
    SQUARED,
    Goal,
    derivatives,
    robust_step,
)
from core.learners.tree.splitting import (
    Sapling,
    best_cut,
    branch,
    cut_between,
    fill,
    is_category,
    luck,
    mass,
    order_by_mean,
    part,
    partition,
    plant,
    scramble,
    unit_for,
    unkeyed,
)

_LEAST_CURVATURE = 1e-3  # a leaf with less has nothing left to learn


class Rules(NamedTuple):
    learning_rate: float
    min_leaf: float
    l2: float
    row_share: float
    input_share: float
    weighted: bool
    """Whether any weight is neither 0 nor 1."""
    prior: float
    luck: float


class Scratch(NamedTuple):
    g: Array
    h: Array
    amounts: Ints
    """`[row]`: `g` and `h` in fixed point."""
    idle: Ints
    idle_span: Ints
    """The rows that this tree does not learn from. They follow its splits, to be scored."""
    columns: Ints
    bases: Ints
    """`[input + 1]`: where each input's cells start."""
    cells: Ints
    """`[slot, cell]`: a leaf's running sums."""
    leaf: Ints
    gain: Floats
    best: Ints
    """`[slot]`: its leaf; the gain of that leaf's best cut; the cut's cell, complemented if
    missing values go second."""
    present: Ints
    """`[bin, amount or running sum, category]` of the column that is being put in order."""
    order: Ints
    gaps: Floats
    values: Floats
    """`[node, 1]`: the step that the tree takes."""

    @classmethod
    def empty(cls, view: Binned, leaves: int, loss: int) -> Self:
        inputs, rows = view.by_input.shape
        bases = np.append(0, np.cumsum(view.sizes + 1))
        return cls(
            g=np.empty(rows, np.float32),
            h=np.empty(rows, np.float32),
            amounts=np.empty(rows, np.int64),
            idle=np.empty(rows, np.uint32),
            idle_span=np.empty((2 * leaves - 1, 2), np.uint32),
            columns=np.arange(inputs, dtype=np.uint32),
            bases=bases,
            cells=np.empty((leaves, bases[-1]), np.int64),
            leaf=np.empty(leaves, np.int64),
            gain=np.empty(leaves),
            best=np.empty(leaves, np.int64),
            present=np.empty((3, MAX_BINS + 1), np.int64),
            order=np.empty(2 * (MAX_BINS + 1), np.int32),
            gaps=np.empty((2, rows if loss in (HUBER, QUANTILE) else 0)),
            values=np.empty((2 * leaves - 1, 1)),
        )


class _Units(NamedTuple):
    """One tree's fixed point."""

    g: float
    h: float
    variance: float
    """What a useless split is expected to gain."""
    seed: int


@kernel
def add_tree(
    view: Binned, goal: Goal, rules: Rules, tree: Sapling, work: Scratch, output: int, seed: int
) -> None:
    """Grow `tree` on the loss's derivatives for one output, and add it to the scores."""
    pull, curvature, squares = derivatives(goal, output, work.g, work.h)
    g_unit, h_unit = unit_for(pull), unit_for(curvature)
    units = _Units(g_unit, h_unit, squares * g_unit * g_unit / (curvature * h_unit), seed)
    _set_amounts(goal.weights, work.g, work.h, units, work.amounts)
    _sample(goal.weights, rules.row_share, seed, tree, work)
    leaves = _grow(view, goal.weights, rules, units, tree, work)

    scores = goal.scores[output]
    limit = np.inf if goal.loss == SQUARED else 1.0 if goal.loss == POISSON else 10.0
    for node in work.leaf[:leaves]:
        rows, idle = tree.rows[part(tree.span, node)], work.idle[part(work.idle_span, node)]
        change = min(max(work.values[node, 0], -limit), limit)
        if goal.loss == HUBER or goal.loss == QUANTILE:
            change = robust_step(goal, rows, work.gaps[0], work.gaps[1])
        work.values[node, 0] = change = change * rules.learning_rate
        for at in range(rows.size):
            scores[rows[at]] += change
        for at in range(idle.size):
            scores[idle[at]] += change


@step
def _set_amounts(weights: Floats, g: Array, h: Array, units: _Units, amounts: Ints) -> None:
    """Rounding is dithered, so rows far smaller than the largest still count, on average."""
    for row in range(weights.size):
        dither = np.int32(row * 0x9E3779B1 + units.seed) * 2.0**-32 + 0.5
        pull = np.int32(np.floor(weights[row] * g[row] * units.g + dither))
        amounts[row] = (signed(pull) << 32) + np.int32(weights[row] * h[row] * units.h + dither)


@inlined
def _sample(weights: Floats, share: float, seed: int, tree: Sapling, work: Scratch) -> None:
    """Choose the root's rows: `share` of those with a weight, or all if that leaves none."""
    taken = idle = unsigned(0)
    while not taken:
        idle, bound = unsigned(0), signed(share * 2**32)
        for row in range(weights.size):
            chosen = unsigned((weights[row] > 0) & (share == 1 or scramble(seed + row) < bound))
            tree.rows[taken], work.idle[idle] = row, row
            taken, idle = taken + chosen, idle + (chosen ^ unsigned(1))
        share = 1.0
    tree.span[0, 0], tree.span[0, 1] = 0, taken
    work.idle_span[0, 0], work.idle_span[0, 1] = 0, idle


@inlined
def _grow(
    view: Binned, weights: Floats, rules: Rules, units: _Units, tree: Sapling, work: Scratch
) -> int:
    """Return the number of leaves."""
    plant(tree, 0)
    tree.used[1] = work.leaf[0] = 0
    leaves, parent = 1, 0
    while True:
        # The newest slot has the smaller child; the larger inherits its parent's.
        newest = leaves - 1
        _count(view, tree.rows[part(tree.span, work.leaf[newest])], work, work.cells[newest])
        if newest:
            larger, smaller = work.cells[parent], work.cells[newest]
            for cell in range(larger.size):
                larger[cell] -= smaller[cell]
        for slot in (newest, parent):
            _assess(view, weights, rules, units, tree, work, slot, leaves < work.leaf.size)
            if not newest:
                break
        for slot in range(leaves):
            parent = slot if work.gain[slot] > work.gain[parent] else parent
        if leaves == work.leaf.size or work.gain[parent] <= 0:
            return leaves

        node = work.leaf[parent]
        child = branch(view, tree, node, _adopt(view, rules, tree, work, parent))
        partition(view, tree, node, work.idle, work.idle_span)
        middle = signed(tree.span[child, 1])
        second = signed(tree.span[node, 1]) - middle < middle - signed(tree.span[node, 0])
        work.leaf[leaves], work.leaf[parent] = child + second, child + 1 - second
        leaves += 1


@inlined
def _count(view: Binned, rows: Ints, work: Scratch, cells: Ints) -> None:
    cells[:] = 0
    fill(cells, view.by_row, rows, work.amounts, work.columns, work.bases, 0, work.columns)
    for j in range(work.columns.size):
        sums, running = cells[work.bases[j] : work.bases[j + 1]], 0
        for at in range(sums.size):
            sums[at] = running = running + sums[at]


@inlined
def _assess(
    view: Binned,
    weights: Floats,
    rules: Rules,
    units: _Units,
    tree: Sapling,
    work: Scratch,
    slot: int,
    may_split: bool,
) -> None:
    """Find a new leaf's weight, its Newton step and its best cut."""
    node, cells, bases = work.leaf[slot], work.cells[slot], work.bases
    rows = tree.rows[part(tree.span, node)]
    weight = 0.0 if rules.weighted else float(rows.size)
    for at in range(rows.size if rules.weighted else 0):
        weight += weights[rows[at]]
    total, ridge = cells[-1], rules.l2 * units.h
    g, h = float(total >> 32), float(mass(total))
    floor = max(_LEAST_CURVATURE * units.h, 1.0)
    tree.weight[node], work.gain[slot] = weight, 0.0
    work.values[node, 0] = g / units.g / (max(h + ridge, floor) / units.h)
    # Rows are counted by their share of the curvature, which needs no third sum in each bin.
    least = max(rules.min_leaf * h / weight * (1 - 1e-6), floor)
    if not may_split or h < 2 * least or weight < 2 * rules.min_leaf * (1 - 1e-9):
        return

    unsplit = g * g / (h + ridge)
    best = bar = unsplit * (1 + 1e-6)  # past the rounding of a gain
    seed, inputs, mass_needed = units.seed + ((node + 1) << 40), work.columns.size, signed(least)
    for share in (rules.input_share, 1.0):
        pending = 0  # numbers that lie side by side are scored together
        for j in range(inputs + 1):
            drawn = j < inputs and (share == 1 or scramble(seed + j) < share * 2**32)
            start, missing = bases[j], 0
            if drawn and not is_category(view, j):
                missing = cells[unsigned(start)]
                if not missing:
                    continue
                sums = cells[start : bases[j + 1]]
                gain, at = unkeyed(best_cut(sums, missing, total, mass_needed, ridge))
                if gain > best:
                    best, work.best[slot] = gain, ~(start + at)
                continue
            if pending < start:
                gain, at = unkeyed(best_cut(cells[pending:start], 0, total, mass_needed, ridge))
                if gain > best:
                    best, work.best[slot] = gain, pending + at
            pending = bases[min(j + 1, inputs)]
            if drawn:
                count = _order(cells[start:pending], rules.prior / weight, work.present, work.order)
                gain, at = unkeyed(best_cut(work.present[2, :count], 0, total, mass_needed, ridge))
                gain -= luck(count) * units.variance * rules.luck
                if gain > best:
                    best, work.best[slot] = gain, start + at
        if best > bar or share == 1:
            break
    work.gain[slot] = best - bar


@step
def _order(sums: Ints, prior: float, present: Ints, order: Ints) -> int:
    """Put a column's categories in order, with running sums; return how many are present.

    `prior` is a share of the leaf: a category much smaller counts as average.
    """
    count = before = 0
    for at in range(sums.size):
        present[0, unsigned(count)], present[1, unsigned(count)] = at, sums[at] - before
        count, before = count + (sums[at] != before), sums[at]
    order_by_mean(present[1, :count], (before >> 32) / mass(before), prior * mass(before), order)
    running = 0
    for at in range(count):
        present[2, at] = running = running + present[1, unsigned(order[at])]
    return count


@inlined
def _adopt(view: Binned, rules: Rules, tree: Sapling, work: Scratch, slot: int) -> int:
    """Set `tree.sides` to a leaf's best cut, and return its column.

    A missing value or a category that no row here had goes to the heavier child.
    """
    node, cell, column = work.leaf[slot], max(work.best[slot], ~work.best[slot]), 0
    while work.bases[column + 1] <= cell:
        column += 1
    sums = work.cells[slot, work.bases[column] : work.bases[column + 1]]
    at = cell - work.bases[column]
    if is_category(view, column):
        count = _order(sums, rules.prior / tree.weight[node], work.present, work.order)
        tree.sides[:] = 2 * mass(work.present[2, at]) < mass(sums[-1])
        for rank in range(count):
            tree.sides[work.present[0, work.order[rank]]] = rank > at
        return column
    last = at
    while at and last + 2 < sums.size and sums[last + 1] == sums[at]:
        last += 1
    middle = (at + last) // 2  # of the empty bins that follow
    cut_between(view, tree, node, column, middle, (middle + 1) % sums.size)
    tree.sides[0] = work.best[slot] < 0 if sums[0] else 2 * mass(sums[at]) < mass(sums[-1])
    return column
