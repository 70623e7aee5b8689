"""Fitted trees, as models use them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from core.arrays import Array, Bools, Floats
from core.data.data import Shape
from core.data.schema import Schema
from core.errors import InvalidInput
from core.learners.tree.describe import describe
from core.learners.tree.loading import read_nodes
from core.learners.tree.nodes import Lookups, Nodes
from core.learners.tree.shapley import TreeScores
from core.learners.tree.walk import EVERY_ROW, walk
from core.saved import Saved, require

MAX_LEAVES = 25_000_000


def require_room(leaves: float) -> None:
    if leaves > MAX_LEAVES:
        raise InvalidInput(
            "model_too_large",
            f"The trees would have more than {MAX_LEAVES:,} leaves in all. Lower members, or "
            "raise min_leaf.",
        )


@dataclass(frozen=True)
class Trees:
    """Trees whose answers add up."""

    nodes: Nodes
    lookups: Lookups

    def sums(
        self, inputs: Floats, outputs: int, share: float = 1.0, asked: Bools = EVERY_ROW
    ) -> Floats:
        """`[row, output]`: `share` of the answer of each tree that is `asked[tree, row]`."""
        sums = np.zeros((inputs.shape[1], outputs))
        walk(self.nodes, self.lookups, inputs, share, asked, sums)
        return sums

    def summary(self, schema: Schema) -> dict[str, Any]:
        """How large the trees are, and how often they test each input."""
        tests = np.bincount(self.nodes.column + 1, minlength=schema.shape.inputs + 1).tolist()
        return {
            "trees": len(self.nodes.roots),
            "leaves": tests[0],
            "size": len(self.nodes.column),
            "tests": [
                {"feature": each.name, "count": count}
                for each, count in zip(schema.inputs, tests[1:], strict=True)
            ],
        }

    def arrays(self) -> dict[str, Array]:
        return self.nodes.own() | self.lookups._asdict()

    @classmethod
    def read(cls, saved: Saved, shape: Shape, width: int) -> Self:
        """`width` is how many outputs each tree answers."""
        return cls(*read_nodes(saved, shape, width))


class Tree(Trees):
    """One tree, as a model."""

    def predict(self, inputs: Floats) -> Floats:
        return self.sums(inputs, self.nodes.values.shape[1])

    def additive(self) -> TreeScores:
        return TreeScores.averaged(self)

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        return describe(self.nodes, self.lookups, schema, brief)

    def save(self) -> Saved:
        return Saved(self.arrays())

    @classmethod
    def load(cls, saved: Saved, shape: Shape) -> Self:
        tree = cls.read(saved, shape, shape.outputs)
        require(len(tree.nodes.roots) == 1, "it has more than one tree")
        return tree
