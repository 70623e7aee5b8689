"""Growing a binary tree, depth first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, kernel, signed, unsigned
from core.data.binned import Binned
from core.data.data import Data
from core.learners.tree.cart.rows import VALUES, Rows, divide, moments, sampled, set_amounts, some
from core.learners.tree.cart.search import Node, Scratch, adopt, lay_out, search, set_lanes
from core.learners.tree.nodes import Nodes
from core.learners.tree.splitting import Sapling, branch, plant, scramble, target_unit, unit_for

_CELLS_PER_CALL = 20_000_000


class Rules(NamedTuple):
    min_leaf: float
    max_depth: int
    tried: int
    """How many inputs a node draws. It draws more only while none of them can split it."""
    seed: int
    shuffled: bool
    """Whether the inputs are drawn at random, or else taken in their order."""


class _Growth(NamedTuple):
    classes: int
    repeats: float
    """How often the weights count each row's noise: twice, in a bootstrap sample."""
    rows: Rows
    span: Ints
    """`[node, start or end]`: its places in `rows`."""
    waiting: Ints
    """`[entry, node or depth]`: a stack."""
    columns: Ints
    means: Floats
    """`[node]`: the mean target; for classes, the only class present, or -1."""


def grow(
    view: Binned, data: Data, samples: Floats, rules: Rules, report: Callable[[float], None]
) -> Nodes:
    """A tree for each line of weights in `samples`. Small trees are quicker several at a time."""
    trees, size, classes = len(samples), int(np.count_nonzero(samples > 0)), data.shape.classes
    leaves = min(size, int(samples.sum() / rules.min_leaf * 1.01) + trees)
    leaves = min(leaves, trees << min(rules.max_depth, 32))
    tree, work = Sapling.empty(view, leaves), Scratch.empty(min(size, data.rows), classes)
    span = np.empty((len(tree.column), 2), np.uint32)
    growth = _Growth(
        classes=classes,
        repeats=_repeats(data, samples),
        rows=sampled(data.y, samples, size, span),
        span=span,
        waiting=np.empty((min(leaves, rules.max_depth) + trees, 2), np.int32),
        columns=np.arange(data.shape.inputs, dtype=np.uint32),
        means=np.empty(len(span)),
    )
    if not classes:
        unit = target_unit(growth.rows.y[:size])
        growth.rows.y[:size] /= unit
    left, settled = trees, 0
    while left:
        left, settled = _grow(view, rules, tree, work, growth, left, settled)
        report(settled / size)
    roots = np.arange(trees, dtype=np.int32)
    if classes:
        return tree.nodes(roots, *_class_shares(tree, growth))
    return tree.nodes(roots, growth.means[: tree.used[0], None] * unit)


def _repeats(data: Data, samples: Floats) -> float:
    """An ensemble stresses some rows, and luck then gains a subset of categories that much more."""
    if not any(data.shape.categories):
        return 1.0
    per_first = data.view("per first weight", lambda origin: 1 / np.maximum(origin.weights, 1e-9))
    return float(np.vdot(samples * per_first, samples) / samples.sum())


@kernel
def _grow(
    view: Binned,
    rules: Rules,
    tree: Sapling,
    work: Scratch,
    growth: _Growth,
    left: int,
    settled: int,
) -> tuple[int, int]:
    """Split nodes for a while. Return how many still wait, and how many rows are in leaves."""
    for root in range(tree.used[0], left):  # at the first call
        plant(tree, root)
        growth.waiting[root, 0], growth.waiting[root, 1] = root, 0
    effort = 0
    while left and effort < _CELLS_PER_CALL:
        left -= 1
        number, depth = signed(growth.waiting[left, 0]), signed(growth.waiting[left, 1])
        rows = signed(growth.span[number, 1]) - signed(growth.span[number, 0])
        effort += (rows + 50) * rules.tried
        child = _split(view, rules, tree, work, growth, number, depth)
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
    rules: Rules,
    tree: Sapling,
    work: Scratch,
    growth: _Growth,
    number: int,
    depth: int,
) -> int:
    """Weigh a node and, if it can be split, split it. Return its first child, or else 0."""
    start, end = signed(growth.span[number, 0]), signed(growth.span[number, 1])
    rows = some(growth.rows, start, end)
    focus = rows.y[0] if growth.classes else VALUES
    weight, mean, spread = moments(rows, focus)
    tree.weight[number] = weight
    growth.means[number] = (-1.0 if spread else focus) if growth.classes else mean
    if spread == 0 or depth == rules.max_depth or weight < 2 * rules.min_leaf * (1 - 1e-9):
        return 0

    total, variance = set_amounts(rows, focus, weight, mean, spread, work.amounts)
    shift = 0
    if growth.classes > 2:
        present, heaviest, impurity = set_lanes(work, rows.y)
        if present > 2:
            variance = impurity / weight
            while 1 << shift < present:
                shift += 1
            if view.groups.size and heaviest != focus:  # categories are ordered by its share
                _, mean, spread = moments(rows, heaviest)
                set_amounts(rows, heaviest, weight, mean, spread, work.amounts)
    # Rounding must not forbid a child of exactly `min_leaf`, nor ever allow an empty one.
    least = max(signed(rules.min_leaf * unit_for(weight) * (1 - 1e-6)), 1)
    node = Node(total, least, variance * growth.repeats, shift)

    order, best, column, drawn, done = growth.columns, -np.inf, -1, 0, 0
    while done < order.size and (done < rules.tried or column < 0):
        stop = max(rules.tried, done + 1)
        while rules.shuffled and drawn < stop:
            _draw(order, drawn, rules.seed + number * order.size + drawn)
            drawn += 1
        columns = order[done : done + lay_out(view, work, order[done:stop], shift)]
        gain, at, listed = search(view, work, node, rows.numbers, columns)
        if gain > best:
            best, column = gain, adopt(view, work, node, columns, at, listed, tree, number)
        done += columns.size
    if column < 0 or tree.used[0] + 2 > tree.column.size:
        return 0

    child, half = branch(view, tree, number, column), growth.rows.y.size // 2
    start, end = (start + half, end + half) if start < half else (start - half, end - half)
    into = some(growth.rows, start, end)
    middle = start + divide(rows, view.by_row[:, column], tree.sides, into, work.amounts)
    growth.span[child, 0], growth.span[child, 1] = start, middle
    growth.span[child + 1, 0], growth.span[child + 1, 1] = middle, end
    return child


@inlined
def _draw(order: Ints, at: int, seed: int) -> None:
    """Swap a random one of `order[at:]` into `order[at]`."""
    other = unsigned(at + (scramble(seed) * (order.size - at) >> 32))
    order[at], order[other] = order[other], order[at]


@kernel
def _class_shares(tree: Sapling, growth: _Growth) -> tuple[Floats, Ints]:
    """`values` and `answer`. Only the leaves of more than one class need a row of shares."""
    only, rows = growth.means[: tree.used[0]], growth.rows
    answer, count = np.empty(only.size, np.int32), 0
    for node in range(only.size):
        mixed = (only[node] < 0) & (tree.column[node] < 0)
        answer[node] = count if mixed else ~max(signed(only[node]), 0)
        count += mixed
    values = np.zeros((count, growth.classes))
    for node in range(only.size):
        if answer[node] >= 0:
            for at in range(growth.span[node, 0], growth.span[node, 1]):
                values[answer[node], unsigned(signed(rows.y[at]))] += rows.weights[at]
            for label in range(growth.classes):
                values[answer[node], label] /= tree.weight[node]
    return values, answer
