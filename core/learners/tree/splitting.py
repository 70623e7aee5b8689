"""What the growers of binary trees share: the best cut among sums by bin, and noting it down.

A row's two quantities, its pull `g` and its mass `h`, are fixed-point halves of one int64. So a
bin takes one addition, and no sum depends on the order of its rows.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, signed, step, unsigned
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.nodes import MISSING_SECOND, SUBSET, Nodes

NO_CUT = -1
_LOW = 0xFFFFFFFF


class Sapling(NamedTuple):
    """A growing tree: the fields of `Nodes` with room to spare."""

    column: Ints
    child: Ints
    test: Array
    cut: Floats
    weight: Floats
    sets: Array
    used: Ints
    """How many nodes, and how many sets, there are so far."""
    sides: Array
    """uint8 `[bin]`: the child that each bin goes to, in the split being made."""

    @classmethod
    def empty(cls, view: Binned, leaves: int) -> Self:
        size, subsets = 2 * leaves - 1, leaves if view.groups.size else 0
        return cls(
            column=np.empty(size, np.int32),
            child=np.empty(size, np.int32),
            test=np.empty(size, np.uint8),
            cut=np.empty(size),
            weight=np.empty(size),
            sets=np.empty((subsets, int(view.groups.max(initial=0)) // 8 + 1), np.uint8),
            used=np.zeros(2, np.int64),
            sides=np.zeros(MAX_BINS + 1, np.uint8),
        )

    def nodes(self, roots: Ints, values: Floats, answer: Ints | None = None) -> Nodes:
        """Views of what is in use. Without `answer`, `values` has a row for each node."""
        size, subsets = self.used.tolist()
        if answer is None:
            answer, values = np.arange(size, dtype=np.int32), values[:size]
        fields: tuple[Array, ...] = self[:5]
        column, child, test, cut, weight = (field[:size] for field in fields)
        return Nodes(roots, column, child, test, cut, weight, answer, values, self.sets[:subsets])


def target_unit(y: Floats) -> float:
    """A power of two near the largest target. In that unit no sum or square overflows."""
    return math.ldexp(0.5, math.frexp(max(y.max(), -y.min(), 1e-300))[1])


@inlined
def is_category(view: Binned, column: int) -> bool:
    return bool(view.first_group[column] < view.first_group[column + 1])


@inlined
def mass(amount: int) -> int:
    return amount & _LOW


@inlined
def unit_for(total: float) -> float:
    """The power of two that brings `total` just under 2^30, which leaves whole numbers whole."""
    exponent = (signed(np.float64(total).view(np.int64)) >> 52) - 1022
    return float(np.int64((1023 + min(30 - exponent, 900)) << 52).view(np.float64))


@inlined
def scramble(seed: int) -> int:
    """32 random bits from any number: the mixer of SplitMix64."""
    z = unsigned(seed) * unsigned(0x9E3779B97F4A7C15)
    z = (z ^ (z >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return signed(z >> unsigned(32))


@inlined
def keyed(gain: float | np.float32, at: int) -> int:
    """One number that orders cuts by gain, which must not be negative, and then earliest first."""
    return (signed(np.float32(gain).view(np.int32)) << 32) | (_LOW - at)


@inlined
def unkeyed(key: int) -> tuple[float, int]:
    gain = float(np.int32(key >> 32).view(np.float32))
    return -np.inf if key == NO_CUT else gain, _LOW - (key & _LOW)


@step
def best_cut(sums: Ints, moved: int, total: int, least: int, ridge: float) -> int:
    """The key of the best first child among `sums - moved`, by the sum of g²/(h + ridge) over
    both children. Each must have the mass `least`.
    """
    best, extra = NO_CUT, np.float32(ridge)
    for at in range(sums.size):
        first = sums[at] - moved
        second = total - first
        g1, g2 = np.float32(np.int32(first >> 32)), np.float32(np.int32(second >> 32))
        h1, h2 = np.float32(np.int32(first)) + extra, np.float32(np.int32(second)) + extra
        key = keyed((g1 * g1 * h2 + g2 * g2 * h1) / (h1 * h2), at)
        best = max(best, key if min(mass(first), mass(second)) >= least else NO_CUT)
    return best


@step
def order_by_mean(amounts: Ints, centre: float, prior: float, order: Ints) -> None:
    """Fill `order` with the positions of at most 256 amounts, by ascending g/h.

    Each is first drawn towards `centre`, as if it had the mass `prior` more.
    The best subset of categories is a cut in this order (Fisher 1958). Counting the smaller
    keys takes no branches, and beats a sort at this size.
    """
    keys = order[MAX_BINS + 1 :][: amounts.size]
    for at in range(amounts.size):
        g, h = amounts[at] >> 32, mass(amounts[at])
        bits = np.float32((g - centre * h) / (h + prior)).view(np.int32)
        keys[at] = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) & ~255) | at
    for at in range(keys.size):
        below = np.int32(0)
        for other in range(keys.size):
            below = np.int32(below + (keys[other] < keys[at]))
        order[unsigned(below)] = at


@inlined
def luck(categories: int) -> float:
    """How much more the best subset of useless categories gains than the best useless cut of a
    number, in variances. Halving normal means keeps 2/π of their spread; half as much again
    allows for rare categories, whose halving keeps more, and for the luckiest of several columns.
    """
    return 1.5 * 2 / math.pi * max(categories - 4, 0)


@inlined
def plant(tree: Sapling, node: int) -> None:
    """Make `node` the newest leaf."""
    tree.column[node], tree.child[node], tree.test[node], tree.cut[node] = -1, 0, 0, 0.0
    tree.used[0] = node + 1


@inlined
def cut_between(view: Binned, tree: Sapling, node: int, column: int, low: int, high: int) -> None:
    """Test a number halfway between two bins. Bin 0 as either one parts missing from known."""
    below, above = view.greatest[column, low], view.least[column, high]
    middle = below / 2 + above / 2
    tidy = np.rint(middle * 1e9) / 1e9  # 2.45 reads better than 2.4499999999999997
    cut = tidy if below < tidy < above else middle if middle < above else below
    tree.cut[node] = -np.inf if low == 0 else np.inf if high == 0 else cut
    for each in range(MAX_BINS + 1):
        tree.sides[each] = each > low


@inlined
def branch(view: Binned, tree: Sapling, node: int, column: int) -> int:
    """Give `node` the test in `tree.sides` and two leaves, and return the first."""
    child, subset = tree.used[0], tree.used[1]
    tree.column[node], tree.child[node] = column, child
    tree.test[node] = MISSING_SECOND * tree.sides[0]
    if is_category(view, column):
        tree.test[node], tree.cut[node] = SUBSET, subset
        tree.used[1] += 1
        for byte in range(tree.sets.shape[1]):
            bits = 0
            for bit in range(8):
                bits |= tree.sides[8 * byte + bit] << bit
            tree.sets[subset, byte] = bits
    plant(tree, child)
    plant(tree, child + 1)
    return signed(child)
