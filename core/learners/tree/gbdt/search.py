"""A leaf's best cut, from its histograms held as running sums, input by input."""

import numpy as np

from core.arrays import Ints, Record
from core.compiled import inlined, step, unsigned
from core.data.binned import Binned
from core.learners.tree.splitting import (
    Sapling,
    best_cut,
    cut_between,
    is_category,
    luck,
    mass,
    order_by_mean,
    scramble,
    unkeyed,
)

_PRIOR = 20.0  # a category's mean is ordered as if it had so many average rows more

LEAF = np.dtype(
    [
        ("node", np.int64),
        ("rows", np.int64),
        ("total", np.int64),  # of its rows' amounts
        ("weight", np.float64),
        ("least", np.int64),  # the mass that each child would need; 0 if it has too little
        ("bar", np.float64),  # the gain of no cut
        ("gain", np.float64),  # of its best cut, past the bar
        ("part", np.int64),  # that found it
        ("seed", np.int64),
        ("home", np.int64),  # where its running sums are kept; -1 if they are not
        ("share", np.float64),  # each input's chance to be drawn
        ("floor", np.float64),  # the least mass of any leaf
        ("ridge", np.float64),
        ("variance", np.float64),  # what a useless split is expected to gain
    ]
)
CUT = np.dtype([("gain", np.float64), ("input", np.int32), ("missing_second", np.int32)])


@step
def choose(
    view: Binned,
    bases: Ints,
    inputs: tuple[int, int],
    sums: Ints,
    leaf: Record,
    cut: Record,
    ranks: Ints,
) -> None:
    """Better `cut` with any of a band's inputs that is drawn.

    Only the gain is found here, which is quicker; `adopt` finds the place.
    """
    total, least, ridge, seed = leaf["total"], leaf["least"], leaf["ridge"], leaf["seed"]
    share = leaf["share"]
    sure = scramble(seed - 1) * view.sizes.size >> 32  # one input is always drawn
    for j in range(inputs[0], inputs[1]):
        if share < 1 and j != sure and scramble(seed + j) >= share * 2**32:
            continue
        own = sums[bases[j] - bases[inputs[0]] : bases[j + 1] - bases[inputs[0]]]
        if is_category(view, j):
            count = _order(own[: view.sizes[j] + 1], leaf["weight"], ranks)
            gain = unkeyed(best_cut(ranks[2, :count], 0, total, least, ridge))[0]
            gain -= luck(count) * leaf["variance"]
            if gain > cut["gain"]:
                cut["gain"], cut["input"], cut["missing_second"] = gain, j, 0
            continue
        for second in range(own[0] != 0, -1, -1):
            gain = _top_gain(own.view(np.int32), second * own[0], total, least, ridge)
            if gain > cut["gain"]:
                cut["gain"], cut["input"], cut["missing_second"] = gain, j, second


@inlined
def _top_gain(halves: Ints, moved: int, total: int, least: int, ridge: float) -> float:
    """The gain of `best_cut`, or zero. With no key of 64 bits, twice as many cuts go abreast."""
    g0, h0, g, h = np.int32(moved >> 32), np.int32(moved), np.int32(total >> 32), np.int32(total)
    best, extra, low = np.int32(0), np.float32(ridge), np.int32(least)
    for at in range(halves.size >> 5 << 4):
        pull, weight = (
            np.int32(halves[unsigned(2 * at + 1)] - g0),
            np.int32(halves[unsigned(2 * at)] - h0),
        )
        rest = np.int32(h - weight)
        g1, g2 = np.float32(pull), np.float32(np.int32(g - pull))
        h1, h2 = np.float32(weight) + extra, np.float32(rest) + extra
        bits = np.float32((g1 * g1 * h2 + g2 * g2 * h1) / (h1 * h2)).view(np.int32)
        best = max(best, bits if min(weight, rest) >= low else np.int32(0))
    return float(np.int32(best).view(np.float32))


@step
def _order(sums: Ints, weight: float, ranks: Ints) -> int:
    """Put a leaf's categories in order; return how many are present.

    `ranks` is `[bin or amount or running sum in order or order, category]`.
    """
    count = before = 0
    for at in range(sums.size):
        ranks[0, unsigned(count)], ranks[1, unsigned(count)] = at, sums[at] - before
        count, before = count + (sums[at] != before), sums[at]
    h, order = mass(before), ranks[3].view(np.int32)
    order_by_mean(ranks[1, :count], (before >> 32) / h, _PRIOR * h / weight, order)
    running = 0
    for at in range(count):
        ranks[2, at] = running = running + ranks[1, unsigned(order[at])]
    return count


@inlined
def adopt(view: Binned, tree: Sapling, sums: Ints, leaf: Record, cut: Record, ranks: Ints) -> int:
    """Set `tree.sides` to the best cut of one input's `sums`; return the first child's total.

    A missing value or a category that no row here had goes to the heavier child.
    """
    column, total, moved = cut["input"], leaf["total"], cut["missing_second"] * sums[0]
    ordered = is_category(view, column)
    if ordered:
        count = _order(sums, leaf["weight"], ranks)
        sums = ranks[2, :count]
    at = unkeyed(best_cut(sums, moved, total, leaf["least"], leaf["ridge"]))[1]
    first = sums[at] - moved
    heavier = 2 * mass(first) < mass(total)
    if ordered:
        tree.sides[:] = heavier
        for rank, each in enumerate(ranks[3].view(np.int32)[: sums.size]):
            tree.sides[ranks[0, each]] = rank > at
        return int(first)
    last = at
    while at and last + 2 < sums.size and sums[last + 1] == sums[at]:
        last += 1
    middle = (at + last) // 2  # of the empty bins that follow
    cut_between(view, tree, leaf["node"], column, middle, (middle + 1) % sums.size)
    tree.sides[0] = cut["missing_second"] if sums[0] else heavier
    return int(first)
