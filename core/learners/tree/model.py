"""Fitted trees as flat arrays: answering, saving, and the checks on loading."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from core.arrays import Array, Bools, Floats
from core.data.data import Shape
from core.data.schema import Schema
from core.errors import InvalidInput
from core.learners.tree.describe import describe
from core.learners.tree.nodes import (
    BLENDS,
    INTERVALS,
    MISSING_SECOND,
    SUBSET,
    Lookups,
    Nodes,
    fanouts,
)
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
        size = len(saved.array("column", np.int32, None))
        layouts: dict[str, tuple[Any, ...]] = {
            "roots": (np.int32, None),
            "column": (np.int32, size),
            "child": (np.int32, size),
            "test": (np.uint8, size),
            "cut": (np.float64, size),
            "weight": (np.float64, size),
            "sets": (np.uint8, None, None),
        }
        if "answer" in saved.arrays:
            layouts["answer"] = (np.int32, size)
        if "values" in saved.arrays or width > 1:
            layouts["values"] = (np.float64, None, width)
        nodes = Nodes.of({name: saved.array(name, *layout) for name, layout in layouts.items()})
        multiway = size if np.any(nodes.test & BLENDS) else 0
        lookups = Lookups(
            groups=saved.array("groups", np.uint8, 0 if multiway else sum(shape.categories)),
            first_group=saved.array("first_group", np.int64, None),
            end=saved.array("end", np.int32, multiway),
            low=saved.array("low", np.float64, multiway),
            high=saved.array("high", np.float64, multiway),
        )
        _check_links(nodes, lookups, shape)
        (_check_multiway if multiway else _check_binary)(nodes, lookups, shape)
        return cls(nodes, lookups)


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


def _check_links(nodes: Nodes, lookups: Lookups, shape: Shape) -> None:
    """Children follow their parent and no node has two, so every walk ends inside the arrays."""
    size, inner = len(nodes.column), np.flatnonzero(nodes.column >= 0)
    first, counts = nodes.child[inner].astype(np.int64), fanouts(nodes, lookups)[inner]
    require(np.all((first > inner) & (counts > 0)), "a node points backwards")
    starts = np.concatenate([nodes.roots, first])
    order = starts.argsort(kind="stable")
    ends = np.concatenate([nodes.roots + 1, first + counts])[order]
    require(
        nodes.roots.size and np.array_equal(np.append(starts[order], size), np.append(0, ends)),
        "its nodes do not form trees",
    )
    require(
        nodes.column.min() >= -1 and nodes.column.max() < shape.inputs,
        "a node tests an input that does not exist",
    )
    answers = nodes.answer if len(lookups.end) else nodes.answer[nodes.column < 0]
    require(
        np.all(np.isfinite(nodes.weight) & (nodes.weight > 0))
        and np.all((answers >= -shape.classes) & (answers < len(nodes.values)))
        and np.all(np.isfinite(nodes.values)[answers[answers >= 0]]),
        "a node has no weight or no answer",
    )


def _check_binary(nodes: Nodes, lookups: Lookups, shape: Shape) -> None:
    inner = nodes.column >= 0
    test, cut = nodes.test[inner], nodes.cut[inner]
    by_subset = np.array(shape.categories)[nodes.column[inner]] > 0
    require(
        np.all(np.where(by_subset, test == SUBSET, test <= MISSING_SECOND) & ~np.isnan(cut)),
        "a test does not suit its input",
    )
    require(
        np.array_equal(lookups.first_group, np.cumsum([0, *shape.categories]))
        and lookups.groups.max(initial=0) < 8 * nodes.sets.shape[1]
        and np.all((cut[by_subset] >= 0) & (cut[by_subset] < len(nodes.sets))),
        "a subset of categories is missing",
    )


def _check_multiway(nodes: Nodes, lookups: Lookups, shape: Shape) -> None:
    counts = fanouts(nodes, lookups)
    require(
        len(nodes.roots) == 1
        and np.array_equal(lookups.end, 1 + counts.cumsum())
        and np.all((nodes.test == BLENDS | INTERVALS) | ((nodes.test == BLENDS) & (counts == 2))),
        "a test does not suit its branches",
    )
    categories = np.array(shape.categories)[np.repeat(nodes.column, counts)]
    low, high = lookups.low[1:], lookups.high[1:]
    require(
        np.all(low < high)
        and np.all((categories == 0) | ((low >= -1) & (high >= 0) & (high < categories))),
        "a branch admits no value",
    )
