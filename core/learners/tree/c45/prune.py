"""From a grown tree's tests to the finished tree: collapsing, pruning and subtree raising."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import kernel, signed, step
from core.compiled.borrow import borrowed
from core.data.data import Data
from core.data.sorted import Sorted
from core.learners.tree.c45.grow import Tests
from core.learners.tree.c45.multiway import Multiway
from core.learners.tree.c45.partition import (
    Parts,
    Rows,
    Spare,
    all_rows,
    join,
    new_spare,
    partition,
    rows_of,
    weigh,
)
from core.learners.tree.c45.terms import SMALL

_SLACK = 0.1 + SMALL
"""The simpler tree wins unless it is estimated to make this many errors more."""


class _Tree(NamedTuple):
    """Inner nodes, with siblings side by side. A node becomes a leaf by losing its column."""

    column: Ints
    cut: Ints
    first: Ints
    end: Ints
    """The node's inner children lie from `first` to `end`, by ascending `branch`."""
    branch: Ints
    estimate: Floats
    """The errors expected of the node's pruned subtree."""
    blends: Bools
    """Whether some row lacks a value that the subtree tests."""


class _Pessimism(NamedTuple):
    confidence: float
    z: float
    """The normal deviate that is exceeded with probability `confidence`."""


def collapse(tests: Tests) -> Tests:
    """Make a leaf of each subtree that makes no fewer training errors than a leaf would."""
    return tests._replace(column=np.where(_saved_below(tests) <= 1e-3, -1, tests.column))


@kernel
def _saved_below(tests: Tests) -> Floats:
    saved = tests.saved.copy()
    for node in range(saved.size - 1, 0, -1):
        saved[tests.parent[node]] += saved[node]
    return saved


def finish(tests: Tests, view: Sorted, data: Data, confidence: float | None) -> Multiway:
    """Count the rows at every node and, given a `confidence`, prune."""
    if not tests.column.size:
        none, zero = np.array([-1]), np.array([0])
        tests = Tests(none, zero, none, zero, np.zeros(1))  # the root, as a leaf
    order = np.lexsort((tests.branch, tests.parent))
    parents = tests.parent[order]
    tree = _Tree(
        column=tests.column[order],
        cut=tests.cut[order],
        first=np.searchsorted(parents, order, "left"),
        end=np.searchsorted(parents, order, "right"),
        branch=tests.branch[order],
        estimate=np.zeros(len(order)),
        blends=np.zeros(len(order), np.bool_),
    )
    totals = data.class_weights()
    pessimism = _Pessimism(confidence or 0.0, -NormalDist().inv_cdf(confidence or 0.5))
    return _finish(tree, view, all_rows(data.weights), totals, pessimism, new_spare(data))


@kernel
def _finish(
    tree: _Tree, view: Sorted, rows: Rows, totals: Floats, pessimism: _Pessimism, spare: Spare
) -> Multiway:
    """Divide the rows on the way down and prune on the way up."""
    tree, view, spare = borrowed((tree, view, spare))
    nothing = np.empty(0, np.int64)
    parts = [Parts(nothing, nothing, np.empty(0), np.empty((0, totals.size)))] * tree.column.size
    stack = [(0, rows, 0)]  # a node, its rows, and the next of its parts to go down
    while stack and tree.column[0] >= 0:
        node, rows, part = stack.pop()
        if part == 0:
            parts[node] = partition(
                view, tree.column[node], tree.cut[node], rows, totals.size, spare
            )
        own = parts[node]
        while part < own.branches.size and _child(tree, node, own.branches[part]) < 0:
            part += 1
        if part < own.branches.size:
            stack.append((node, rows, part + 1))
            stack.append((_child(tree, node, own.branches[part]), rows_of(rows, own, part), 0))
        elif pessimism.confidence > 0 and _prune(tree, view, parts, node, rows, pessimism, spare):
            stack.append((node, rows, 0))
    return _lay_out(tree, view, parts, totals)


@kernel
def _prune(
    tree: _Tree,
    view: Sorted,
    parts: list[Parts],
    node: int,
    rows: Rows,
    pessimism: _Pessimism,
    spare: Spare,
) -> bool:
    """Keep a node whose children are pruned, make it a leaf, or raise its heaviest child.

    True if a child was raised: it has new rows then, and must be pruned again.
    """
    own = parts[node]
    totals = np.zeros(own.counts.shape[1])
    as_tree, heaviest, most = 0.0, 0, 0.0
    tree.blends[node] = own.bounds[-1] < rows.numbers.size
    for part in range(own.branches.size):
        counts, child = own.counts[part], _child(tree, node, own.branches[part])
        for label in range(totals.size):
            totals[label] += counts[label]
        as_tree += _estimate(counts, pessimism) if child < 0 else tree.estimate[child]
        tree.blends[node] |= child >= 0 and tree.blends[child]
        weight = weigh(counts)[0]
        if weight > most - SMALL:
            heaviest, most = part, weight
    tree.estimate[node] = as_tree
    as_leaf = as_raised = _estimate(totals, pessimism)

    heavy = _child(tree, node, own.branches[heaviest])
    if heavy >= 0:
        # Where no shares can shift, only the other branches' rows need to go down the child.
        as_raised, bar = np.nan, as_tree + _SLACK
        if not tree.blends[heavy]:
            others = _other_rows(rows, own, heaviest)
            as_raised = _raised(tree, view, parts, heavy, others, True, bar, pessimism, spare)
        if np.isnan(as_raised):
            as_raised = _raised(tree, view, parts, heavy, rows, False, bar, pessimism, spare)

    if as_leaf < as_tree + _SLACK and as_leaf < as_raised + _SLACK:
        tree.column[node] = -1
    elif as_raised < as_tree + _SLACK:
        tree.column[node], tree.cut[node] = tree.column[heavy], tree.cut[heavy]
        tree.first[node], tree.end[node] = tree.first[heavy], tree.end[heavy]
        return True
    return False


@kernel
def _other_rows(rows: Rows, parts: Parts, part: int) -> Rows:
    """The weight at a node that does not go to `part`."""
    start, end, known = parts.bounds[part], parts.bounds[part + 1], parts.bounds[-1]
    others = join(rows, signed(0), start, end, 1.0)
    for i in range(known - (end - start), others.weights.size):
        others.weights[i] *= 1 - parts.shares[part]
    return others


@kernel
def _raised(
    tree: _Tree,
    view: Sorted,
    parts: list[Parts],
    top: int,
    rows: Rows,
    adding: bool,
    bar: float,
    pessimism: _Pessimism,
    spare: Spare,
) -> float:
    """The errors expected of the subtree at `top` with `rows`, or with `rows` added to its own.

    More rows never lower a leaf's estimate, so counting stops once it passes `bar`. Added rows
    that lack a tested value cannot be shared out by themselves: the answer is NaN then.
    """
    estimate = tree.estimate[top] if adding else 0.0
    stack = [(top, rows)]
    while stack and estimate < bar:
        node, rows = stack.pop()
        old = parts[node]
        new = partition(view, tree.column[node], tree.cut[node], rows, old.counts.shape[1], spare)
        if adding and new.bounds[-1] < rows.numbers.size:
            return np.nan
        for part in range(new.branches.size):
            if new.bounds[part] == new.bounds[part + 1]:
                continue
            child = _child(tree, node, new.branches[part])
            if child >= 0:
                stack.append((child, rows_of(rows, new, part)))
                continue
            same = _find(old.branches, new.branches[part]) if adding else -1
            if same >= 0:
                estimate -= _estimate(old.counts[same], pessimism)
                for label in range(new.counts.shape[1]):
                    new.counts[part, label] += old.counts[same, label]
            estimate += _estimate(new.counts[part], pessimism)
    return estimate


@step
def _estimate(counts: Floats, pessimism: _Pessimism) -> float:
    """An upper confidence limit on the errors of a leaf with these class weights."""
    total, errors = weigh(counts)
    if total < SMALL:
        return 0.0
    counted = max(errors, 1.0)
    if counted + 0.5 >= total:
        extra = max(total - counted, 0.0)
    else:
        z, rate = pessimism.z, (counted + 0.5) / total
        reach = z * math.sqrt(rate / total - rate * rate / total + z * z / (4 * total * total))
        extra = total * (rate + z * z / (2 * total) + reach) / (1 + z * z / total) - counted
    if errors < 1:  # between the exact limit for no error and the normal one for one error
        flawless = total * (1 - pessimism.confidence ** (1 / total))
        extra = flawless + errors * (extra - flawless)
    return errors + extra


@step
def _find(ascending: Ints, wanted: int) -> int:
    at = signed(np.searchsorted(ascending, wanted))
    return at if at < ascending.size and ascending[at] == wanted else -1


@step
def _child(tree: _Tree, node: int, branch: int) -> int:
    """The inner node on one of a node's branches; -1 if that branch is a leaf."""
    at = _find(tree.branch[tree.first[node] : tree.end[node]], branch)
    return tree.first[node] + at if at >= 0 and tree.column[tree.first[node] + at] >= 0 else -1


@kernel
def _lay_out(tree: _Tree, view: Sorted, parts: list[Parts], totals: Floats) -> Multiway:
    found = [(0 if tree.column[0] >= 0 else -1, -1, 0)]  # each node, its parent and its part
    at = 0
    while at < len(found):
        node = found[at][0]
        for part in range(parts[node].branches.size if node >= 0 else 0):
            if parts[node].bounds[part] < parts[node].bounds[part + 1]:
                found.append((_child(tree, node, parts[node].branches[part]), at, part))
        at += 1

    size = len(found)
    nodes = Multiway(
        np.empty(size, np.int32),
        np.zeros(size + 1, np.int32),
        np.empty(size),
        np.empty(size),
        np.empty(size),
        np.empty((size, totals.size)),
    )
    for at, (node, above, part) in enumerate(found):
        nodes.column[at] = tree.column[node] if node >= 0 else -1
        counts, low, high = totals, -np.inf, np.inf
        if above >= 0:
            parent = found[above][0]
            nodes.children[above + 1] += 1
            counts, branch = parts[parent].counts[part], parts[parent].branches[part]
            if tree.cut[parent]:
                threshold = view.values[view.starts[tree.column[parent]] + tree.cut[parent] - 1]
                low, high = (threshold, np.inf) if branch else (-np.inf, threshold)
            else:
                low, high = branch - 1.0, float(branch)
        nodes.low[at], nodes.high[at], nodes.weight[at] = low, high, weigh(counts)[0]
        for label in range(totals.size):
            nodes.value[at, label] = counts[label] / nodes.weight[at]
    nodes.children[0] = 1
    for at in range(size):
        nodes.children[at + 1] += nodes.children[at]
    return nodes
