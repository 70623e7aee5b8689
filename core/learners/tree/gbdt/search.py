"""A leaf's best cut, from its histograms held as running sums, input by input."""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, signed, step, unsigned
from core.data.binned import MAX_BINS, Binned
from core.errors import InvalidInput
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

MAX_CELLS = 2**27  # a gigabyte of histograms for each thread
_PRIOR = 20.0  # a category's mean is ordered as if it had so many average rows more


class Terms(NamedTuple):
    """What one tree's cuts must meet, in that tree's fixed point."""

    min_leaf: float
    input_share: float
    ridge: float
    floor: float
    """The least mass of a leaf."""
    variance: float
    """What a useless split is expected to gain."""
    seed: int


class Leaves(NamedTuple):
    """The leaves so far. Each has a slot, and hands it on to its larger child."""

    bases: Ints
    """`[input + 1]`: where each input's cells start."""
    node: Ints
    cells: Ints
    """`[slot, cell]`."""
    gain: Floats
    best: Ints
    """`[slot]`: twice the best cut's cell, plus 1 if missing values go second."""
    present: Ints
    """`[bin or amount or running sum, category]` of the input being put in order."""
    order: Ints

    @classmethod
    def empty(cls, view: Binned, leaves: int) -> Self:
        bases = bases_of(view)
        if leaves * bases[-1] > MAX_CELLS:
            raise InvalidInput(
                "model_too_large",
                f"max_leaves is {leaves:,}, but with {len(view.sizes):,} inputs there is room "
                f"for {MAX_CELLS // bases[-1]:,}. Lower it, or use fewer features.",
            )
        return cls(
            bases=bases,
            node=np.empty(leaves, np.int64),
            cells=np.empty((leaves, bases[-1]), np.int64),
            gain=np.empty(leaves),
            best=np.empty(leaves, np.int64),
            present=np.empty((3, MAX_BINS + 1), np.int64),
            order=np.empty(2 * (MAX_BINS + 1), np.int32),
        )


def bases_of(view: Binned) -> Ints:
    return np.append(0, np.cumsum(view.sizes + 1))


@step
def choose(view: Binned, leaves: Leaves, terms: Terms, slot: int, weight: float) -> None:
    """Set a leaf's `gain` and `best`. The gain is zero if no cut is allowed and helps."""
    cells, bases, inputs = leaves.cells[slot], leaves.bases, view.sizes.size
    total, ridge = cells[-1], terms.ridge
    g, h = float(total >> 32), float(mass(total))
    # Rows are counted by their share of the curvature, which needs no third sum in each bin.
    least = signed(min(max(terms.min_leaf * h / weight * (1 - 1e-6), terms.floor), 2.0**32))
    leaves.gain[slot] = 0.0
    if h < 2 * least:
        return

    bar = g * g / (h + ridge) * (1 + 1e-6)  # past the rounding of a gain
    seed = terms.seed + ((leaves.node[slot] + 1) << 40)
    sure = scramble(seed - 1) * inputs >> 32  # one input is always drawn
    best, pending = (bar, 0), 0  # numbers that lie side by side are scored together
    for j in range(inputs + 1):
        start = bases[j]
        drawn = j < inputs and (j == sure or scramble(seed + j) < terms.input_share * 2**32)
        if drawn and not is_category(view, j):
            if cells[start]:
                key = best_cut(cells[start : bases[j + 1]], cells[start], total, least, ridge)
                best = _better(best, key, 0.0, 2 * start + 1)
            continue
        if pending < start:
            key = best_cut(cells[pending:start], 0, total, least, ridge)
            best = _better(best, key, 0.0, 2 * pending)
        pending = bases[min(j + 1, inputs)]
        if drawn:
            count = _order(cells[start:pending], weight, leaves.present, leaves.order)
            key = best_cut(leaves.present[2, :count], 0, total, least, ridge)
            best = _better(best, key, luck(count) * terms.variance, 2 * start)
    leaves.gain[slot], leaves.best[slot] = best[0] - bar, best[1]


@inlined
def _better(best: tuple[float, int], key: int, penalty: float, start: int) -> tuple[float, int]:
    gain, at = unkeyed(key)
    return (gain - penalty, start + 2 * at) if gain - penalty > best[0] else best


@step
def _order(sums: Ints, weight: float, present: Ints, order: Ints) -> int:
    """Put a leaf's categories in order, with running sums; return how many are present."""
    count = before = 0
    for at in range(sums.size):
        present[0, unsigned(count)], present[1, unsigned(count)] = at, sums[at] - before
        count, before = count + (sums[at] != before), sums[at]
    h = mass(before)
    order_by_mean(present[1, :count], (before >> 32) / h, _PRIOR * h / weight, order)
    running = 0
    for at in range(count):
        present[2, at] = running = running + present[1, unsigned(order[at])]
    return count


@inlined
def adopt(view: Binned, tree: Sapling, leaves: Leaves, slot: int) -> int:
    """Set `tree.sides` to a leaf's best cut, and return its input.

    A missing value or a category that no row here had goes to the heavier child.
    """
    node, best, column = leaves.node[slot], leaves.best[slot], 0
    while leaves.bases[column + 1] <= best >> 1:
        column += 1
    sums = leaves.cells[slot, leaves.bases[column] : leaves.bases[column + 1]]
    at = (best >> 1) - leaves.bases[column]
    if is_category(view, column):
        count = _order(sums, tree.weight[node], leaves.present, leaves.order)
        tree.sides[:] = 2 * mass(leaves.present[2, at]) < mass(sums[-1])
        for rank in range(count):
            tree.sides[leaves.present[0, leaves.order[rank]]] = rank > at
        return column
    last = at
    while at and last + 2 < sums.size and sums[last + 1] == sums[at]:
        last += 1
    middle = (at + last) // 2  # of the empty bins that follow
    cut_between(view, tree, node, column, middle, (middle + 1) % sums.size)
    tree.sides[0] = best & 1 if sums[0] else 2 * mass(sums[at]) < mass(sums[-1])
    return column
