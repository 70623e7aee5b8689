"""The node format, for one tree or for many laid end to end."""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, signed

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
    """A node's children are adjacent, and come after it.

    Binary trees answer only at leaves, which have no use for `child` and `cut`. So once they are
    joined, `answer` is the very array `child` and, if one output wide, `values` is a view of `cut`.
    """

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
    """A row of `values`, or `~c` for certainty of class `c`."""
    values: Floats
    """`[answer, output]`. If one output wide, successive trees take the outputs in turn."""
    sets: Array
    """uint8 `[subset, byte]`: a bit for each group of categories. Group 0 is the missing value."""

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> Self:
        """From the arrays that `own` gives."""
        return cls(**{"answer": arrays["child"], "values": arrays["cut"].reshape(-1, 1)} | arrays)

    def own(self) -> dict[str, Array]:
        """The fields, without those that are another's."""
        arrays = self._asdict()
        if self.answer is self.child:
            del arrays["answer"]
        if np.may_share_memory(self.values, self.cut):
            del arrays["values"]
        return arrays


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


def fanouts(nodes: Nodes, lookups: Lookups) -> Ints:
    """How many children each node has."""
    counts = lookups.end.astype(np.int64) - nodes.child if len(lookups.end) else 2
    return np.where(nodes.column >= 0, counts, 0)


@inlined
def children_end(nodes: Nodes, lookups: Lookups, node: int) -> int:
    return signed(lookups.end[node]) if lookups.end.size else signed(nodes.child[node]) + 2


@kernel
def survey(nodes: Nodes, lookups: Lookups, tops: Ints, outputs: int) -> tuple[int, Floats]:
    """The greatest depth below any of `tops`, and the sum of their leaves' mean answers."""
    deepest, means, width = 0, np.zeros(outputs), nodes.values.shape[1]
    for tree, top in enumerate(tops):
        waiting, first = [(signed(top), 0)], tree * width % outputs
        while waiting:
            node, depth = waiting.pop()
            deepest, answer = max(deepest, depth), nodes.answer[node]
            if nodes.column[node] >= 0:
                for child in range(nodes.child[node], children_end(nodes, lookups, node)):
                    waiting.append((child, depth + 1))
            elif answer < 0:
                means[~answer] += nodes.weight[node] / nodes.weight[top]
            else:
                share = nodes.weight[node] / nodes.weight[top]
                for each in range(width):
                    means[first + each] += share * nodes.values[answer, each]
    return deepest, means


class Joiner:
    """Lays binary trees end to end as they come, so that they are never all held twice."""

    def __init__(self, count: int = 0) -> None:
        """Without a `count`, the room grows a quarter at a time."""
        self._count, self._added = count, 0
        self._fields: dict[str, Array] = {}
        self._used = dict.fromkeys(Nodes._fields, 0)

    def add(self, trees: Nodes) -> None:
        """The next of `count` lots, whose arrays are written over."""
        used, self._added = self._used, self._added + 1
        _fold(trees, used["column"], used["values"], used["sets"])
        for name, part in zip(Nodes._fields, trees, strict=True):
            if name == "answer" or (name == "values" and part.shape[1] == 1):
                continue
            whole, start = self._fields.get(name, part[:0]), used[name]
            used[name] = end = start + len(part)
            if end > len(whole):  # room for all, if the rest are a little larger than these
                room = int(end * (1.05 * self._count / self._added or 1.25))
                whole, old = np.empty((room, *part.shape[1:]), part.dtype), whole
                whole[:start] = old[:start]
            whole[start:end], self._fields[name] = part, whole

    def nodes(self) -> Nodes:
        return Nodes.of({name: field[: self._used[name]] for name, field in self._fields.items()})


@kernel
def _fold(nodes: Nodes, before: int, values_before: int, sets_before: int) -> None:
    """Renumber the nodes to follow others, and move leaves' answers into `child` and `cut`."""
    for tree in range(nodes.roots.size):
        nodes.roots[tree] += before
    in_cut = nodes.values.shape[1] == 1
    for node in range(nodes.column.size):
        leaf, answer, cut = nodes.column[node] < 0, nodes.answer[node], nodes.cut[node]
        cut += sets_before if nodes.test[node] & SUBSET else 0
        if in_cut and answer >= 0:
            cut, answer = nodes.values[answer, 0] if leaf else cut, before + node
        else:
            answer += values_before if answer >= 0 else 0
        nodes.child[node], nodes.cut[node] = answer if leaf else nodes.child[node] + before, cut
