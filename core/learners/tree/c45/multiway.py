"""A tree as C4.5 lays it out: breadth first, without the branches that no row took."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.data.binned import Binned
from core.learners.tree.model import Tree
from core.learners.tree.nodes import BLENDS, INTERVALS, Lookups, Nodes


class Multiway(NamedTuple):
    column: Ints
    children: Ints
    """Node `n` has the children `children[n]` up to `children[n + 1]`."""
    low: Floats
    high: Floats
    weight: Floats
    value: Floats
    """`[node, output]`: the node's answer."""

    def tree(self) -> Tree:
        child, end = self.children[:-1], self.children[1:]
        first = np.minimum(child, len(child) - 1)
        halves = (end - child == 2) & (self.low[first] == -np.inf)
        halves &= (self.high[end - 1] == np.inf) & (self.high[first] == self.low[end - 1])
        mixed = np.count_nonzero(self.value, axis=1) > 1
        nodes = Nodes(
            roots=np.zeros(1, np.int32),
            column=self.column,
            child=child,
            test=np.where(halves, BLENDS, BLENDS | INTERVALS).astype(np.uint8),
            cut=self.high[first],
            weight=self.weight,
            answer=np.where(mixed, mixed.cumsum() - 1, ~self.value.argmax(axis=1)).astype(np.int32),
            values=self.value[mixed],
            sets=np.empty((0, 0), np.uint8),
        )
        groups = np.empty(0, np.uint8), np.empty(0, np.int64)
        return Tree(nodes, Lookups(*groups, end, self.low, self.high))

    def unbin(self, view: Binned) -> None:
        """Turn each branch for a bin into a branch for that bin's interval."""
        tested = np.append(-1, np.repeat(self.column, np.diff(self.children)))
        for column in np.unique(tested[1:]):
            if view.first_group[column] == view.first_group[column + 1]:
                bounds = np.r_[-np.inf, view.greatest[column, 1 : view.sizes[column]], np.inf]
                branches = np.flatnonzero(tested == column)
                bins = self.high[branches].astype(np.int64)
                self.low[branches], self.high[branches] = bounds[bins], bounds[bins + 1]
