"""The walk that answers with any tree, or with many."""

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import inlined, kernel, signed, step, unsigned
from core.learners.tree.nodes import BLENDS, INTERVALS, MISSING_SECOND, SUBSET, Lookups, Nodes

EVERY_ROW = np.empty((0, 0), np.bool_)
_BLOCK = 2048  # rows that go through one tree before the next is fetched


@kernel
def walk(
    nodes: Nodes, lookups: Lookups, inputs: Floats, share: float, asked: Bools, sums: Floats
) -> None:
    """Add `share` of each answer to `sums[row]`, where `asked[tree, row]` or else everywhere.

    Rows descend abreast, a level at a time, so that no step waits for the one before it.
    """
    size, width = min(inputs.shape[1], _BLOCK), nodes.values.shape[1]
    rows, moving = np.empty(size, np.uint32), np.empty(size, np.uint32)
    reached = np.empty(inputs.shape[1], np.uint32)
    waiting, shares = np.empty(lookups.end.size, np.int64), np.empty(lookups.end.size)
    for start in range(0, inputs.shape[1], _BLOCK):
        for tree, root in enumerate(nodes.roots):
            count = unsigned(0)
            for row in range(unsigned(start), unsigned(min(start + _BLOCK, inputs.shape[1]))):
                rows[count], moving[count], reached[row] = row, row, root
                count += unsigned(asked.size == 0 or asked[tree, row])
            left = signed(count) if nodes.column[root] >= 0 else 0
            while left:
                left = _descend(nodes, lookups, inputs, moving[:left], reached)
            output = tree * width % sums.shape[1]
            for row in rows[:count]:
                if nodes.column[reached[row]] < 0:
                    _add(nodes, reached[row], share, sums, row, output)
                else:
                    waiting[0], shares[0] = reached[row], share
                    _blend(nodes, lookups, inputs, row, waiting, shares, sums)


@step
def _descend(nodes: Nodes, lookups: Lookups, inputs: Floats, moving: Ints, reached: Ints) -> int:
    """Move each row down one level, keep those that can go further, and return their count."""
    kept = unsigned(0)
    for at in range(moving.size):
        row = moving[at]
        node = unsigned(reached[row])
        below = _next(nodes, lookups, node, inputs[np.uint32(nodes.column[node]), row])
        reached[row], moving[kept] = below, row
        kept += unsigned((nodes.column[below] >= 0) & (below != node))
    return signed(kept)


@inlined
def _next(nodes: Nodes, lookups: Lookups, node: int, value: float) -> int:
    """The child that takes `value`; the node itself if no one child does."""
    test, child = nodes.test[node], unsigned(np.uint32(nodes.child[node]))
    if test < SUBSET and not np.isnan(value):
        return child + unsigned(value > nodes.cut[node])
    if test & SUBSET:
        first = lookups.first_group[np.uint32(nodes.column[node])]
        group = 0 if np.isnan(value) else lookups.groups[unsigned(first + signed(value))]
        byte = nodes.sets[unsigned(signed(nodes.cut[node])), unsigned(group >> 3)]
        return child + unsigned(byte >> (group & 7) & 1)
    if not test & INTERVALS:
        return node if test & BLENDS else child + unsigned(test & MISSING_SECOND)
    count = lookups.end[node] - signed(child)
    while count > 1:
        half = count >> 1
        child += unsigned(half * (value > lookups.high[child + unsigned(half - 1)]))
        count -= half
    return child if (lookups.low[child] < value) & (value <= lookups.high[child]) else node


@inlined
def _add(nodes: Nodes, node: int, share: float, sums: Floats, row: int, output: int) -> None:
    answer = nodes.answer[node]
    if answer < 0:
        sums[row, unsigned(~answer)] += share
    elif nodes.values.shape[1] == 1:
        sums[row, unsigned(output)] += share * nodes.values[unsigned(answer), 0]
    else:
        for each in range(nodes.values.shape[1]):
            sums[row, each] += share * nodes.values[unsigned(answer), each]


@step
def _blend(
    nodes: Nodes,
    lookups: Lookups,
    inputs: Floats,
    row: int,
    waiting: Ints,
    shares: Floats,
    sums: Floats,
) -> None:
    """Finish a row that stopped above the leaves, at the first node of the stack `waiting`.

    A missing value takes every branch. One that no branch admits gets the node's own answer.
    """
    depth = 1
    while depth:
        depth -= 1
        node, share, value = unsigned(waiting[depth]), shares[depth], 0.0
        while nodes.column[node] >= 0:
            value = inputs[nodes.column[node], row]
            above, node = node, _next(nodes, lookups, node, value)
            if node == above:
                break
        if nodes.column[node] < 0 or not np.isnan(value):
            _add(nodes, node, share, sums, row, 0)
            continue
        for child in range(nodes.child[node], lookups.end[node]):
            waiting[depth], shares[depth] = child, share * nodes.weight[child] / nodes.weight[node]
            depth += 1
