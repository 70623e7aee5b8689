"""Boosted trees, each grown best leaf first and added to the scores."""

import numpy as np

from core.arrays import Ints, Record
from core.compiled import inlined, kernel, pasted, signed
from core.compiled.borrow import borrowed
from core.learners.tree.gbdt.losses import (
    HUBER,
    POISSON,
    QUANTILE,
    SQUARED,
    Goal,
    robust_step,
    set_huber_bound,
)
from core.learners.tree.gbdt.passes import (
    COUNT,
    DERIVE,
    PARTITION,
    SAMPLE,
    SCORE,
    SEARCH,
    perform,
    taught_rows,
)
from core.learners.tree.gbdt.search import adopt
from core.learners.tree.gbdt.work import Work
from core.learners.tree.splitting import branch, mass, plant, unit_for

_WORTH_DIVIDING = 100_000  # rows of the table; with fewer, the leader partitions a leaf alone
_LEAST_CURVATURE = 1e-3  # a leaf with less has nothing left to learn


@kernel
def add_trees(work: Work, goal: Goal, first: int, seeds: Ints) -> Ints:
    """Grow a tree in `work.tree` for each seed, and return their roots.

    The trees take the outputs in turn, and `first` have been grown before.
    """
    work, goal = borrowed(work), borrowed(goal)
    job, rules, tree, top = work.job[0], work.rules, work.tree, work.leaves[0]
    roots, shared = np.empty(seeds.size, np.int32), work.found.size > 1
    limit = np.inf if goal.loss == SQUARED else 1.0 if goal.loss == POISSON else 10.0
    tree.used[:] = 0
    for number, seed in enumerate(seeds):
        roots[number] = root = tree.used[0]
        plant(tree, root)
        if goal.loss == HUBER:
            set_huber_bound(goal)
        job["output"], job["seed"], job["slot"] = (first + number) % len(goal.scores), seed, 0
        perform(work, goal, signed(DERIVE), shared)
        pull = curvature = squares = 0.0
        for found in work.found:
            sums = found["sums"]
            pull, curvature, squares = pull + sums[0], curvature + sums[1], squares + sums[2]
        job["g_unit"], job["h_unit"] = g_unit, h_unit = unit_for(pull), unit_for(curvature)
        floor, ridge = max(_LEAST_CURVATURE * h_unit, 1.0), rules.l2 * h_unit
        variance = squares * g_unit * g_unit / (curvature * h_unit)
        for leaf in work.leaves:
            leaf["ridge"], leaf["variance"], leaf["floor"] = ridge, variance, floor
        for share in (rules.row_share, 1.0):  # every row, if none is drawn
            job["row_share"], total = share, 0
            perform(work, goal, signed(SAMPLE), shared)
            for found in work.found:
                total += found["total"]
            _settle(work, top, root, total, signed(0), root)
            if top["rows"]:
                break
        job["leaves"] = count = _grow(work, goal, root)

        work.values[root : tree.used[0]] = 0.0
        for slot, leaf in enumerate(work.leaves[:count]):
            if goal.loss == HUBER or goal.loss == QUANTILE:
                change = robust_step(goal, work.rows[0, : taught_rows(work, slot, signed(0))])
            else:
                h = max(mass(leaf["total"]) + ridge, floor) / h_unit
                change = min(max((leaf["total"] >> 32) / g_unit / h, -limit), limit)
            work.values[leaf["node"], 0] = change * rules.learning_rate
        perform(work, goal, signed(SCORE), shared)
    return roots


@pasted
def _grow(work: Work, goal: Goal, root: int) -> int:
    """Grow one tree, and return the number of its leaves.

    If a leaf's sums were kept, its larger child takes them over, less the smaller's.
    """
    leaves, job = work.leaves, work.job[0]
    smaller = larger = homes = signed(0)
    for count in range(1, leaves.size):
        leaves[smaller]["home"] = homes if leaves[smaller]["rows"] >= work.many else -1
        homes += leaves[smaller]["home"] >= 0
        if leaves[larger]["rows"] < work.many:
            leaves[larger]["home"] = -1
        subtract = count > 1 and leaves[larger]["home"] >= 0 and leaves[larger]["least"] > 0
        for slot in (smaller, larger):
            if subtract or leaves[slot]["least"]:
                job["slot"], job["sibling"], job["counted"] = slot, larger if subtract else -1, 0
                if leaves[slot]["rows"] >= work.enough:
                    job["counted"] = perform(work, goal, signed(COUNT), count > 0)
                perform(work, goal, signed(SEARCH), len(work.layout.bands) > 2)
            if subtract or count == 1:  # that search did for both
                break

        _collect(work, smaller)
        _collect(work, larger)
        parent, best = 0, 0.0
        for slot in range(count):
            if leaves[slot]["gain"] > best:
                parent, best = slot, leaves[slot]["gain"]
        if not best:
            return count
        leaf = leaves[parent]
        cut = work.cuts[leaf["part"], parent]
        total, first = leaf["total"], _adopt(work, parent, cut)
        child = branch(work.binned, work.tree, leaf["node"], signed(cut["input"]))
        job["slot"], job["sibling"], leaves[count]["home"] = parent, count, leaf["home"]
        perform(work, goal, signed(PARTITION), goal.y.size >= _WORTH_DIVIDING)
        _settle(work, leaf, child, first, signed(0), root)
        _settle(work, leaves[count], child + 1, total - first, signed(1), root)
        smaller = count if leaves[count]["rows"] < leaf["rows"] else parent
        larger = count + parent - smaller
    return leaves.size


@inlined
def _collect(work: Work, slot: int) -> None:
    """Take the best of the cuts that the parts found."""
    leaf, best = work.leaves[slot], work.leaves[slot]["bar"]
    for part in range(len(work.cuts) if leaf["least"] else 0):
        if work.cuts[part, slot]["gain"] > best:
            best, leaf["part"] = work.cuts[part, slot]["gain"], part
    leaf["gain"] = best - leaf["bar"]


@inlined
def _settle(work: Work, leaf: Record, node: int, total: int, side: int, root: int) -> None:
    """Record a new leaf, with what its cuts must meet."""
    g, h, rows, weight = float(total >> 32), float(mass(total)), 0, 0.0
    for found in work.found:
        rows, weight = rows + found["rows"][side], weight + found["weights"][side]
    leaf["node"], leaf["total"], leaf["rows"] = node, total, rows
    leaf["weight"] = work.tree.weight[node] = weight
    # Rows are counted by their share of the curvature, which needs no third sum in each bin.
    least = signed(min(max(work.rules.min_leaf * h / weight * (1 - 1e-6), leaf["floor"]), 2.0**32))
    leaf["least"] = least if h >= 2 * least else 0
    leaf["bar"] = g * g / (h + leaf["ridge"]) * (1 + 1e-6)  # past the rounding of a gain
    leaf["share"] = work.rules.input_share
    leaf["seed"] = work.job[0]["seed"] + ((node - root + 1) << 40)


@inlined
def _adopt(work: Work, slot: int, cut: Record) -> int:
    """`adopt`, from sums that are counted again if they were not kept."""
    leaf, column = work.leaves[slot], cut["input"]
    size, bins = work.binned.sizes[column] + 1, work.binned.by_input[column]
    if leaf["home"] >= 0:
        sums = work.sums[leaf["home"], work.layout.bases[column] :][:size]
    else:
        sums = work.counts[0, -1, :size]
        sums[:] = 0
        for row in work.rows[0, : taught_rows(work, slot, signed(0))]:
            sums[bins[row]] += work.amounts[row]
        for at in range(1, size):
            sums[at] += sums[at - 1]
    return adopt(work.binned, work.tree, sums, leaf, cut, work.ranks[0])
