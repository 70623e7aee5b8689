"""The node format."""

from typing import NamedTuple

from core.arrays import Floats, Ints


class Nodes(NamedTuple):
    """A tree in breadth-first order. Branches that no training row took are not stored."""

    column: Ints
    """The input that the node tests; -1 for a leaf."""
    children: Ints
    """Node `n` has the children `children[n]` up to `children[n + 1]`, by ascending value."""
    low: Floats
    high: Floats
    """A row comes here from the parent if `low < value <= high`. Category `c` is `(c - 1, c]`."""
    weight: Floats
    """The training weight that reached the node."""
    value: Floats
    """`[node, output]`: the node's answer."""
