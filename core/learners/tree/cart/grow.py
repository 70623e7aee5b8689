"""Growing one binary tree, depth first."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, kernel, signed, unsigned
from core.data.binned import Binned
from core.data.data import Data
from core.learners.tree.cart.search import Node, Scratch, adopt, lay_out, search
from core.learners.tree.nodes import Nodes
from core.learners.tree.splitting import (
    Sapling,
    branch,
    draw,
    mass,
    part,
    partition,
    plant,
    target_unit,
    unit_for,
)

_CELLS_PER_CALL = 20_000_000


class Rules(NamedTuple):
    min_leaf: float
    max_depth: int
    tried: int
    """How many inputs a node draws. It draws more only while none of them can split it."""
    seed: int
    shuffled: bool
    """Whether the inputs are drawn at random, or else taken in their order."""


class _Target(NamedTuple):
    y: Floats
    weights: Floats
    classes: int
    repeats: float
    """How often the weights count each row's noise: twice, in a bootstrap sample."""


class _Growth(NamedTuple):
    rows: Ints
    span: Ints
    spare: Ints
    waiting: Ints
    """`[entry, node or depth]`: a stack."""
    columns: Ints
    lane_of: Ints
    """`[class]`: its lane in the node being split; -1 between nodes."""
    class_of: Ints
    means: Floats
    """`[node]`: the mean target; for classes, the only class present, or -1."""


def grow(
    view: Binned, data: Data, weights: Floats, rules: Rules, report: Callable[[float], None]
) -> Nodes:
    rows, classes = np.flatnonzero(weights > 0), data.shape.classes
    unit = 1.0 if classes else target_unit(data.y[rows])
    target = _Target(
        data.y if classes else data.y / unit, weights, classes, _repeats(data, weights)
    )
    leaves = min(len(rows), int(weights.sum() / rules.min_leaf * 1.01) + 1)
    leaves = min(leaves, 1 << min(rules.max_depth, 32))
    tree, work = Sapling.empty(view, leaves), Scratch.empty(data.rows, classes)
    growth = _Growth(
        rows=rows.astype(np.uint32),
        span=np.empty((len(tree.column), 2), np.uint32),
        spare=np.empty(len(rows), np.uint32),
        waiting=np.empty((min(leaves, rules.max_depth) + 1, 2), np.int32),
        columns=np.arange(data.shape.inputs, dtype=np.uint32),
        lane_of=np.full(classes, -1),
        class_of=np.empty(classes, np.int64),
        means=np.empty(len(tree.column)),
    )
    left, settled = 0, 0
    while settled < len(rows):
        left, settled = _grow(view, target, rules, tree, work, growth, left, settled)
        report(settled / len(rows))
    size = tree.used[0]
    if classes:
        return tree.nodes(*_class_shares(target, tree, growth))
    return tree.nodes(np.arange(size, dtype=np.int32), growth.means[:size, None] * unit)


def _repeats(data: Data, weights: Floats) -> float:
    """An ensemble stresses some rows, and luck then gains a subset of categories that much more."""
    if not any(data.shape.categories):
        return 1.0
    per_first = data.view("per first weight", lambda origin: 1 / np.maximum(origin.weights, 1e-9))
    return float((weights * per_first) @ weights / weights.sum())


@kernel
def _grow(
    view: Binned,
    target: _Target,
    rules: Rules,
    tree: Sapling,
    work: Scratch,
    growth: _Growth,
    left: int,
    settled: int,
) -> tuple[int, int]:
    """Split nodes for a while. Return how many still wait, and how many rows are in leaves."""
    if not left:
        plant(tree, 0)
        growth.span[0, 0], growth.span[0, 1] = 0, growth.rows.size
        growth.waiting[0], left = 0, 1
    effort = 0
    while left and effort < _CELLS_PER_CALL:
        left -= 1
        number, depth = signed(growth.waiting[left, 0]), signed(growth.waiting[left, 1])
        rows = signed(growth.span[number, 1]) - signed(growth.span[number, 0])
        effort += (rows + 50) * rules.tried
        child = _split(view, target, rules, tree, work, growth, number, depth)
        if child:
            growth.waiting[left, 0], growth.waiting[left + 1, 0] = child + 1, child
            growth.waiting[left, 1] = growth.waiting[left + 1, 1] = depth + 1
            left += 2
        else:
            settled += rows
    return left, settled


@inlined
def _split(
    view: Binned,
    target: _Target,
    rules: Rules,
    tree: Sapling,
    work: Scratch,
    growth: _Growth,
    number: int,
    depth: int,
) -> int:
    """Weigh a node and, if it can be split, split it. Return its first child, or else 0."""
    rows = growth.rows[part(growth.span, number)]
    focus = target.y[rows[0]]
    weight, mean, spread = _moments(target, rows, focus)
    tree.weight[number] = weight
    growth.means[number] = (-1.0 if spread else focus) if target.classes else mean
    if spread == 0 or depth == rules.max_depth or weight < 2 * rules.min_leaf * (1 - 1e-9):
        return 0

    total, variance = _set_amounts(target, rows, focus, weight, mean, spread, work.amounts)
    shift = 0
    if target.classes > 2:
        present, heaviest, impurity = _set_lanes(target, rows, work, growth)
        if present > 2:
            variance = impurity / weight
            while 1 << shift < present:
                shift += 1
            if view.groups.size and heaviest != focus:  # categories are ordered by its share
                _, mean, spread = _moments(target, rows, heaviest)
                _set_amounts(target, rows, heaviest, weight, mean, spread, work.amounts)
    # Rounding must not forbid a child of exactly `min_leaf`, nor ever allow an empty one.
    least = max(signed(rules.min_leaf * unit_for(weight) * (1 - 1e-6)), 1)
    node = Node(total, least, variance * target.repeats, shift)

    order, best, column, drawn, done = growth.columns, -np.inf, -1, 0, 0
    while done < order.size and (done < rules.tried or column < 0):
        stop = max(rules.tried, done + 1)
        while rules.shuffled and drawn < stop:
            draw(order, drawn, rules.seed + number * order.size + drawn)
            drawn += 1
        columns = order[done : done + lay_out(view, work, order[done:stop], shift)]
        gain, at, end = search(view, work, node, rows, columns)
        if gain > best:
            best, column = gain, adopt(view, work, node, columns, at, end, tree, number)
        done += columns.size
    if column < 0 or tree.used[0] == tree.column.size:
        return 0
    child = branch(view, tree, number, column)
    partition(view, tree, number, growth.rows, growth.span, growth.spare)
    return child


@inlined
def _value(target: _Target, row: int, focus: float) -> float:
    """The number whose squared error counts: for classes, whether the row is of class `focus`."""
    return float(np.float64(target.y[row] == focus) if target.classes else target.y[row])


@inlined
def _moments(target: _Target, rows: Ints, focus: float) -> tuple[float, float, float]:
    """The rows' weight, mean and squared error, which is zero only if they are all alike."""
    origin = _value(target, rows[0], focus)
    weight = first = second = 0.0
    for at in range(rows.size):
        each, gap = target.weights[rows[at]], _value(target, rows[at], focus) - origin
        weight, first, second = weight + each, first + each * gap, second + each * gap * gap
    return weight, origin + first / weight, max(second - first * first / weight, 1e-9 * second)


@inlined
def _set_amounts(
    target: _Target,
    rows: Ints,
    focus: float,
    weight: float,
    mean: float,
    spread: float,
    amounts: Ints,
) -> tuple[int, float]:
    """Return the amounts' total, and the target's variance in the units of a gain.

    Each node has its own fixed point, so a small one is split as precisely as the root.
    """
    g_unit, h_unit, total = unit_for(math.sqrt(weight * spread)), unit_for(weight), 0
    if weight < 2**28:  # a centre on the grid keeps whole targets exact, and so their ties
        mean = np.rint(mean * g_unit) / g_unit
    for at in range(rows.size):
        row = rows[at]
        each = target.weights[row]
        g = signed(np.rint(each * (_value(target, row, focus) - mean) * g_unit))
        amounts[row] = amount = (g << 32) + max(signed(each * h_unit + 0.5), 1)
        total += amount
    return total, spread * g_unit * g_unit / (h_unit * weight)


@inlined
def _set_lanes(
    target: _Target, rows: Ints, work: Scratch, growth: _Growth
) -> tuple[int, float, float]:
    """Give each class present a lane. Return their count, the heaviest, and the Gini mass."""
    masses, present = work.masses[0], 0
    masses[:] = 0
    for at in range(rows.size):
        row = rows[at]
        label = unsigned(signed(target.y[row]))
        if growth.lane_of[label] < 0:
            growth.lane_of[label], growth.class_of[present] = present, label
            present += 1
        work.lanes[row] = lane = unsigned(growth.lane_of[label])
        masses[lane] += mass(work.amounts[row])
    heaviest = total = squares = 0
    for lane in range(present):
        growth.lane_of[growth.class_of[lane]] = -1
        heaviest = lane if masses[lane] > masses[heaviest] else heaviest
        total, squares = total + masses[lane], squares + masses[lane] * masses[lane]
    return present, float(growth.class_of[heaviest]), total - squares / total


@kernel
def _class_shares(target: _Target, tree: Sapling, growth: _Growth) -> tuple[Ints, Floats]:
    """`answer` and `values`. Only the leaves of more than one class need a row of shares."""
    only = growth.means[: tree.used[0]]
    answer, count = np.empty(only.size, np.int32), 0
    for node in range(only.size):
        mixed = (only[node] < 0) & (tree.column[node] < 0)
        answer[node] = count if mixed else ~max(signed(only[node]), 0)
        count += mixed
    values = np.zeros((count, target.classes))
    for node in range(only.size):
        if answer[node] >= 0:
            for at in range(growth.span[node, 0], growth.span[node, 1]):
                row = growth.rows[at]
                values[answer[node], unsigned(signed(target.y[row]))] += target.weights[row]
            for label in range(target.classes):
                values[answer[node], label] /= tree.weight[node]
    return answer, values
