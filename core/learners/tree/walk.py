"""The walk that answers with any tree, or with many.

Rows go down together: each node divides its list of rows between its children, in a loop that
leaves the processor no branch to guess. Only a row that C4.5 must blend goes on alone. Rows
too few to meet at most nodes go down many trees abreast instead.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.compiled import inlined, kernel, signed, step, unsigned
from core.learners.tree.nodes import BLENDS, INTERVALS, MISSING_SECOND, SUBSET, Lookups, Nodes

EVERY_ROW = np.empty((0, 0), np.bool_)
_ABREAST = 512


class _Work(NamedTuple):
    lists: Ints
    """`[2, place]`: rows, which each level moves from one list to the other."""
    stack: Ints
    """`[entry, 4]`: a node; and the list, start and end of its rows."""
    taken: Ints
    ends: Ints
    """For a test of intervals: `[place]` the child that takes the row, `[node]` its rows' end."""
    waiting: Ints
    shares: Floats
    """The stack of the row that is being blended."""


@kernel
def walk(
    nodes: Nodes, lookups: Lookups, inputs: Floats, share: float, asked: Bools, sums: Floats
) -> None:
    """Add `share` of each answer to `sums[row]`, where `asked[tree, row]` or else everywhere."""
    rows, size = inputs.shape[1], nodes.column.size // nodes.roots.size
    if rows <= 16 + size // 64 and not (lookups.end.size or asked.size):
        _walk_abreast(nodes, lookups, inputs, share, np.empty((4, _ABREAST), np.uint32), sums)
        return
    # Enough rows at a time to pay for a visit to each node, and few enough to stay in cache.
    block = min(max(8 * size, 2048), max(2 * size, 16384), rows + 1)
    work = _Work(
        np.empty((2, block), np.uint32),
        np.empty((block, 4), np.int64),
        np.empty(block, np.int64),
        np.empty(lookups.end.size, np.int64),
        np.empty(lookups.end.size, np.int64),
        np.empty(lookups.end.size),
    )
    _walk(nodes, lookups, inputs, share, asked, sums, work)


@step
def _walk_abreast(
    nodes: Nodes, lookups: Lookups, inputs: Floats, share: float, walks: Ints, sums: Floats
) -> None:
    """Start a walk for each row and binary tree, and finish many at a time.

    A row's answers are added in the trees' order, as `_walk` adds them.
    """
    count, output = 0, 0
    for tree in range(nodes.roots.size):
        for row in range(inputs.shape[1]):
            walks[0, count], walks[1, count], walks[2, count] = row, nodes.roots[tree], output
            count += 1
            if count == _ABREAST:
                _finish(nodes, lookups, inputs, share, walks, count, sums)
                count = 0
        output += nodes.values.shape[1]
        output *= output < sums.shape[1]
    _finish(nodes, lookups, inputs, share, walks, count, sums)


@step
def _finish(
    nodes: Nodes,
    lookups: Lookups,
    inputs: Floats,
    share: float,
    walks: Ints,
    count: int,
    sums: Floats,
) -> None:
    """The walks take a step each in turn, so that their waits for memory overlap."""
    rows, reached, outputs, going = walks[0], walks[1], walks[2], walks[3]
    left = unsigned(count)
    for each in range(count):
        going[each] = each
    while left:
        before, left = left, unsigned(0)
        for place in range(before):
            going[left] = each = going[place]
            left += unsigned(nodes.column[reached[each]] >= 0)
        for place in range(left):
            each = going[place]
            value = inputs[unsigned(nodes.column[reached[each]]), rows[each]]
            reached[each] = _half(nodes, lookups, reached[each], value)
    for each in range(count):
        _add(nodes, reached[each], share, rows[each : each + 1], sums, outputs[each])


@step
def _walk(
    nodes: Nodes,
    lookups: Lookups,
    inputs: Floats,
    share: float,
    asked: Bools,
    sums: Floats,
    work: _Work,
) -> None:
    lists, stack, block = work.lists, work.stack, len(work.stack)
    for start in range(0, inputs.shape[1], block):
        for tree in range(nodes.roots.size):
            count = _list_rows(start, min(start + block, inputs.shape[1]), asked, tree, lists[0])
            depth = _push(stack, 0, signed(nodes.roots[tree]), 0, 0, count)
            output = tree * nodes.values.shape[1] % sums.shape[1]
            while depth:
                depth -= 1
                node, side, first, end = stack[depth]
                rows, divided = lists[side, first:end], lists[1 - side, first:end]
                if nodes.column[node] < 0:
                    _add(nodes, node, share, rows, sums, output)
                    continue
                child, values = signed(nodes.child[node]), inputs[nodes.column[node]]
                middle = _halve(nodes, lookups, node, values, rows, divided)
                if middle >= 0:
                    depth = _push(stack, depth, child + 1, 1 - side, first + middle, end)
                    depth = _push(stack, depth, child, 1 - side, first, first + middle)
                    continue
                ends = work.ends[child : lookups.end[node]]
                _divide(lookups, node, child, values, rows, work.taken, ends, divided)
                for each in range(ends.size):
                    begin, end = first + (ends[each - 1] if each else 0), first + ends[each]
                    depth = _push(stack, depth, child + each, 1 - side, begin, end)
                for at in range(ends[-1], rows.size):
                    work.waiting[0], work.shares[0] = node, share
                    _blend(nodes, lookups, inputs, divided[at : at + 1], work, sums)


@inlined
def _list_rows(start: int, end: int, asked: Bools, tree: int, rows: Ints) -> int:
    if not asked.size:
        for at in range(end - start):
            rows[at] = start + at
        return end - start
    wanted, count = asked[tree, start:end], 0
    for at in range(wanted.size):
        rows[unsigned(count)] = start + at
        count += wanted[at]
    return count


@inlined
def _push(stack: Ints, depth: int, node: int, side: int, first: int, end: int) -> int:
    if first == end:
        return depth
    stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = node, side, first, end
    return depth + 1


@inlined
def _add(nodes: Nodes, node: int, share: float, rows: Ints, sums: Floats, output: int) -> None:
    answer = nodes.answer[node]
    if answer < 0:
        _add_to(sums, rows, ~answer, share)
        return
    for each in range(nodes.values.shape[1]):
        if nodes.values[answer, each]:
            _add_to(sums, rows, output + each, share * nodes.values[answer, each])


@inlined
def _add_to(sums: Floats, rows: Ints, output: int, amount: float) -> None:
    for at in range(rows.size):
        sums[rows[at], unsigned(output)] += amount


@inlined
def _halve(
    nodes: Nodes, lookups: Lookups, node: int, values: Floats, rows: Ints, divided: Ints
) -> int:
    """Put the first child's rows at the front of `divided`, and the second's at the back.

    Returns how many go first; -1 if the node has intervals, or some row must be blended.
    """
    test, cut = nodes.test[node], nodes.cut[node]
    if test & INTERVALS:
        return -1
    second, missing = 0, False
    if test & SUBSET:
        first, bits = lookups.first_group[nodes.column[node]], nodes.sets[signed(cut)]
        for at in range(rows.size):
            side = _side(lookups.groups, first, bits, values[rows[at]])
            second = _place(divided, at, second, rows[at], side)
    elif test & MISSING_SECOND:
        for at in range(rows.size):
            second = _place(divided, at, second, rows[at], not values[rows[at]] <= cut)
    elif test & BLENDS:
        for at in range(rows.size):
            missing |= np.isnan(values[rows[at]])
            second = _place(divided, at, second, rows[at], values[rows[at]] > cut)
    else:
        for at in range(rows.size):
            second = _place(divided, at, second, rows[at], values[rows[at]] > cut)
    return -1 if missing else rows.size - second


@inlined
def _place(divided: Ints, at: int, second: int, row: int, side: int) -> int:
    """Write the row at both ends. The end that does not count it is written over later."""
    divided[unsigned(at - second)] = divided[unsigned(divided.size - 1 - second)] = row
    return second + side


@step
def _divide(
    lookups: Lookups,
    node: int,
    child: int,
    values: Floats,
    rows: Ints,
    taken: Ints,
    ends: Ints,
    divided: Ints,
) -> None:
    """Sort rows by child, by counting, and set each child's end. Rows that none takes come last."""
    ends[:] = 0
    for at in range(rows.size):
        taken[at] = found = _interval(lookups, node, child, values[rows[at]]) - child
        if found >= 0:
            ends[found] += 1
    rest = 0
    for each in range(ends.size):
        ends[each], rest = rest, rest + ends[each]
    for at in range(rows.size):
        if taken[at] >= 0:
            divided[ends[taken[at]]] = rows[at]
            ends[taken[at]] += 1
        else:
            divided[rest] = rows[at]
            rest += 1


@inlined
def _interval(lookups: Lookups, node: int, child: int, value: float) -> int:
    """The child whose interval holds `value`; the node itself if there is none."""
    count = lookups.end[node] - child
    while count > 1:
        half = count >> 1
        child += half * (value > lookups.high[unsigned(child + half - 1)])
        count -= half
    return child if (lookups.low[child] < value) & (value <= lookups.high[child]) else node


@step
def _blend(
    nodes: Nodes, lookups: Lookups, inputs: Floats, row: Ints, work: _Work, sums: Floats
) -> None:
    """Finish one row alone, from the first node of the stack `work.waiting`.

    A missing value takes every branch. One that no branch admits gets the node's own answer.
    """
    waiting, shares, depth = work.waiting, work.shares, 1
    while depth:
        depth -= 1
        node, share, value = waiting[depth], shares[depth], 0.0
        while nodes.column[node] >= 0:
            value = inputs[nodes.column[node], row[0]]
            above, node = node, _interval(lookups, node, signed(nodes.child[node]), value)
            if node == above:
                break
        if not np.isnan(value):
            _add(nodes, node, share, row, sums, 0)
            continue
        for child in range(nodes.child[node], lookups.end[node]):
            waiting[depth], shares[depth] = child, share * nodes.weight[child] / nodes.weight[node]
            depth += 1


@inlined
def branch(nodes: Nodes, lookups: Lookups, node: int, value: float) -> int:
    """Where one value goes, unless it is blended: a child, or the node if none admits it."""
    if nodes.test[node] & INTERVALS:
        return _interval(lookups, node, signed(nodes.child[node]), value)
    return _half(nodes, lookups, node, value)


@inlined
def _half(nodes: Nodes, lookups: Lookups, node: int, value: float) -> int:
    """One of two children. Both kinds of test are made, which is quicker than a wrong guess."""
    test, cut = nodes.test[node], nodes.cut[node]
    side = (value > cut) | (np.isnan(value) & test & MISSING_SECOND)
    if nodes.sets.size:
        subset = test & SUBSET > 0
        first = lookups.first_group[unsigned(nodes.column[node])] * subset
        bits = nodes.sets[unsigned(signed(cut if subset else 0.0))]
        found = _side(lookups.groups, first, bits, value if subset else 0.0)
        side ^= (side ^ found) & subset
    return signed(nodes.child[node] + side)


@inlined
def _side(groups: Array, first: int, bits: Array, value: float) -> int:
    group = groups[unsigned(first + signed(value if value > 0 else 0.0))] * (value == value)
    return signed(bits[unsigned(group >> 3)] >> (group & 7) & 1)
