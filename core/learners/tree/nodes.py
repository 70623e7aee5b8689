"""The node format, for one tree or for many laid end to end."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import kernel

# The bits of a node's `test`. With none set, a number above `cut` goes to the second of two
# children, and any other, or a missing one, to the first.
MISSING_SECOND = 1
"""A missing value goes to the second child."""
BLENDS = 2
"""A missing value goes to every child, by its share of the training weight."""
SUBSET = 4
"""A category goes to the second child if its group's bit is set in `sets[cut]`."""
INTERVALS = 8
"""A value goes to the child whose interval holds it; failing that, it stops at the node."""


class Nodes(NamedTuple):
    """A node's children are adjacent, and come after it."""

    roots: Ints
    column: Ints
    """The input that the node tests; -1 for a leaf."""
    child: Ints
    """The node's first child."""
    test: Array
    cut: Floats
    weight: Floats
    """The training weight that reached the node."""
    answer: Ints
    """A row of `values`, or `~c` for certainty of class `c`. A forest answers only at leaves."""
    values: Floats
    """`[answer, output]`. If one output wide, successive trees take the outputs in turn."""
    sets: Array
    """uint8 `[subset, byte]`: a bit for each group of categories. Group 0 is the missing value."""


class Lookups(NamedTuple):
    """What the tests of subsets and of intervals refer to. Empty where there are none."""

    groups: Array
    first_group: Ints
    """Each category's group: its bin in `Binned`."""
    end: Ints = np.empty(0, np.int32)
    """`[node]`: one past its last child. Children ascend by value."""
    low: Floats = np.empty(0)
    high: Floats = np.empty(0)
    """`[node]`: a row comes here if `low < value <= high`. Category `c` is `(c - 1, c]`."""


class Multiway(NamedTuple):
    """A tree as C4.5 lays it out: breadth first, without the branches that no row took."""

    column: Ints
    children: Ints
    """Node `n` has the children `children[n]` up to `children[n + 1]`."""
    low: Floats
    high: Floats
    weight: Floats
    value: Floats
    """`[node, output]`: the node's answer."""

    def packed(self) -> tuple[Nodes, Lookups]:
        child, end = self.children[:-1], self.children[1:]
        first = np.minimum(child, len(child) - 1)
        halves = (end - child == 2) & (self.low[first] == -np.inf)
        halves &= (self.high[end - 1] == np.inf) & (self.high[first] == self.low[end - 1])
        nodes = Nodes(
            roots=np.zeros(1, np.int32),
            column=self.column,
            child=child,
            test=np.where(halves, BLENDS, BLENDS | INTERVALS).astype(np.uint8),
            cut=self.high[first],
            weight=self.weight,
            answer=np.arange(len(child), dtype=np.int32),
            values=self.value,
            sets=np.empty((0, 0), np.uint8),
        )
        return nodes, Lookups(np.empty(0, np.uint8), np.empty(0, np.int64), end, *self[2:4])


def fanouts(nodes: Nodes, lookups: Lookups) -> Ints:
    """How many children each node has."""
    counts = lookups.end.astype(np.int64) - nodes.child if len(lookups.end) else 2
    return np.where(nodes.column >= 0, counts, 0)


def join(trees: list[Nodes]) -> Nodes:
    """Single binary trees, laid end to end. Empties the list, so that no field is held twice."""
    sizes = np.array([(len(tree.column), len(tree.values), len(tree.sets)) for tree in trees])
    fields = list(zip(*trees, strict=True))
    trees.clear()
    nodes = Nodes._make(np.concatenate(fields.pop(0)) for _ in Nodes._fields)
    _renumber(nodes, sizes)
    return nodes


@kernel
def _renumber(nodes: Nodes, sizes: Ints) -> None:
    root = values = sets = 0
    for tree in range(len(sizes)):
        nodes.roots[tree] = root
        part = slice(root, root + sizes[tree, 0])
        child, test = nodes.child[part], nodes.test[part]
        answer, cut = nodes.answer[part], nodes.cut[part]
        for node in range(child.size):
            child[node] += root
            answer[node] += values if answer[node] >= 0 else 0
            cut[node] += sets if test[node] & SUBSET else 0
        root, values, sets = part.stop, values + sizes[tree, 1], sets + sizes[tree, 2]
