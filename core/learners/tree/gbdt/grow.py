"""One boosted tree, grown best leaf first and added to the scores."""

from typing import NamedTuple

import numpy as np

from core.compiled import inlined, kernel, signed
from core.data.binned import Binned
from core.learners.tree.gbdt.losses import HUBER, POISSON, QUANTILE, SQUARED, Goal, robust_step
from core.learners.tree.gbdt.search import Terms, adopt, choose
from core.learners.tree.gbdt.shards import (
    COUNT,
    DERIVE,
    PARTITION,
    SAMPLE,
    SCORE,
    TAUGHT,
    Shards,
    count_rows,
    perform,
)
from core.learners.tree.splitting import branch, mass, part, plant, unit_for

_LEAST_CURVATURE = 1e-3  # a leaf with less has nothing left to learn


class Rules(NamedTuple):
    learning_rate: float
    min_leaf: float
    l2: float
    row_share: float
    input_share: float
    weighted: bool
    """Whether any weight is neither 0 nor 1."""


@kernel
def add_tree(view: Binned, goal: Goal, rules: Rules, work: Shards, output: int, seed: int) -> None:
    """Grow `work.tree` on the loss's derivatives for one output, and add it to the scores."""
    job, rows, root = work.job[0], goal.y.size, signed(0)
    job["output"], job["seed"], job["weighted"] = output, seed, rules.weighted
    perform(view, goal, work, signed(DERIVE), root, rows)
    pull, curvature, squares = _found(work, 0), _found(work, 1), _found(work, 2)
    job["g_unit"], job["h_unit"] = g_unit, h_unit = unit_for(pull), unit_for(curvature)
    for share in (rules.row_share, 1.0):  # every row, if none is drawn
        job["row_share"] = share
        perform(view, goal, work, signed(SAMPLE), root, rows)
        if count_rows(work, root):
            break
    floor = max(_LEAST_CURVATURE * h_unit, 1.0)
    variance = squares * g_unit * g_unit / (curvature * h_unit)
    terms = Terms(rules.min_leaf, rules.input_share, rules.l2 * h_unit, floor, variance, seed)
    count = _grow(view, goal, terms, work)

    limit = np.inf if goal.loss == SQUARED else 1.0 if goal.loss == POISSON else 10.0
    work.values[: work.tree.used[0]] = 0.0
    for slot in range(count):
        node, total = work.leaves.node[slot], work.leaves.cells[slot, -1]
        if goal.loss == HUBER or goal.loss == QUANTILE:
            change = robust_step(goal, work.spare[: _gather(work, node)])
        else:
            h = max(mass(total) + terms.ridge, floor) / h_unit
            change = min(max((total >> 32) / g_unit / h, -limit), limit)
        work.values[node, 0] = change * rules.learning_rate
    perform(view, goal, work, signed(SCORE), root, rows)


@inlined
def _grow(view: Binned, goal: Goal, terms: Terms, work: Shards) -> int:
    """Return the number of leaves.

    Running sums subtract as plain ones do, so the larger of two children costs one subtraction
    and no pass over its rows.
    """
    tree, leaves = work.tree, work.leaves
    plant(tree, signed(0))
    tree.weight[0], tree.used[1], leaves.node[0] = _found(work, 0), 0, 0
    newest = parent = signed(0)
    while True:
        node, work.job[0]["slot"] = leaves.node[newest], newest
        smaller, larger = leaves.cells[newest], leaves.cells[parent]
        if newest + 1 == leaves.node.size:  # the last two leaves need only their totals
            total = 0
            for row in work.spare[: _gather(work, node)]:
                total += work.amounts[row]
            smaller[-1], larger[-1] = total, larger[-1] - total
            return newest + 1
        perform(view, goal, work, signed(COUNT), node, count_rows(work, node))
        for j in range(view.sizes.size):
            sums, running = smaller[leaves.bases[j] : leaves.bases[j + 1]], 0
            for at in range(sums.size):
                sums[at] = running = running + sums[at]
        for cell in range(larger.size if newest else 0):
            larger[cell] -= smaller[cell]
        choose(view, leaves, terms, newest, tree.weight[node])
        if newest:
            choose(view, leaves, terms, parent, tree.weight[leaves.node[parent]])

        for slot in range(newest + 1):
            parent = slot if leaves.gain[slot] > leaves.gain[parent] else parent
        if leaves.gain[parent] == 0:
            return newest + 1
        node, newest = leaves.node[parent], newest + 1
        child = branch(view, tree, node, adopt(view, tree, leaves, parent))
        perform(view, goal, work, signed(PARTITION), node, count_rows(work, node))
        tree.weight[child], tree.weight[child + 1] = _found(work, 0), _found(work, 1)
        second = count_rows(work, child + 1) < count_rows(work, child)
        leaves.node[newest], leaves.node[parent] = child + second, child + 1 - second


@inlined
def _found(work: Shards, figure: int) -> float:
    total = 0.0
    for shard in range(len(work.found)):
        total += work.found[shard, figure]
    return total


@inlined
def _gather(work: Shards, node: int) -> int:
    """Copy a node's rows from every shard to `work.spare`; return their count."""
    count = 0
    for shard in range(len(work.span)):
        for row in work.rows[TAUGHT, part(work.span[shard, TAUGHT], node)]:
            work.spare[count] = row
            count += 1
    return count
