"""A random forest: Breiman (2001), Random forests."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Array, Floats
from core.data.binned import binned_view
from core.data.data import Data, Shape
from core.data.schema import Schema
from core.learner import Learner, Model
from core.learners.ensemble.in_order import InOrder
from core.learners.ensemble.out_of_bag import (
    bootstrap_counts,
    out_of_bag_error,
    saved_error,
    verdicts,
)
from core.learners.tree.cart import NO_DEPTH_LIMIT, MaxDepth
from core.learners.tree.cart.grow import Rules, grow
from core.learners.tree.model import Trees, require_room
from core.learners.tree.nodes import Joiner, Lookups
from core.learners.tree.shapley import TreeScores
from core.run import Run
from core.saved import Saved, require
from core.space import Space, between

_ROWS_PER_LEAF = 50_000  # the default `min_leaf` is one more for each so many rows
_WALKS_PER_TASK, _CELLS_PER_TASK = 8_000_000, 2_000_000
_SMALL_TABLE = 60_000  # rows; the further below it, the more trees share the cost of one call


@dataclass(frozen=True)
class ForestModel:
    trees: Trees
    error: float | None
    chosen: dict[str, int]
    """The parameters that depend on the table."""

    def predict(self, inputs: Floats) -> Floats:
        nodes = self.trees.nodes
        return self.trees.sums(inputs, nodes.values.shape[1], share=1 / len(nodes.roots))

    def additive(self) -> TreeScores:
        return TreeScores.averaged(self.trees)

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        members = len(self.trees.nodes.roots)
        return {"members": members, "out_of_bag_error": self.error, **self.trees.summary(schema)}

    def save(self) -> Saved:
        return Saved(self.trees.arrays(), {"out_of_bag_error": self.error})


class Forest(Learner, frozen=True, title="forest"):
    """A random forest: the average of deep trees, each grown on a bootstrap sample of the rows."""

    algorithm: Literal["forest"] = "forest"
    members: int = Field(default=100, ge=1, le=2000, description="How many trees.")
    inputs_per_split: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="How many inputs are drawn for each test. Left out: the square root of their "
        "number for classes, and two thirds of them for regression.",
    )
    min_leaf: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000_000,
        description="The fewest rows in a leaf. Left out: 1 for classes and 2 for regression, "
        "plus 1 for every 50,000 rows.",
    )
    max_depth: MaxDepth = None

    def fit(self, data: Data, run: Run) -> ForestModel:
        inputs, rows = data.shape.inputs, int(np.count_nonzero(data.weights))
        usual = math.isqrt(inputs) if data.shape.classes else (2 * inputs + 1) // 3
        tried = min(self.inputs_per_split or usual, inputs)
        min_leaf = self.min_leaf or (1 if data.shape.classes else 2) + rows // _ROWS_PER_LEAF
        view = binned_view(data, run)
        growing, scoring = run.split([9, 1])
        at_once = min(max(math.isqrt(_SMALL_TABLE // data.rows), 1), 20)
        lots = [range(self.members)[at : at + at_once] for at in range(0, self.members, at_once)]
        parts, joiner = growing.split([len(lot) for lot in lots]), Joiner(len(lots))
        grown, leaves = InOrder(joiner.add), []
        left_out = np.empty((self.members, math.ceil(data.rows / 8)), np.uint8)

        def grow_lot(index: int) -> None:
            lot, rng = lots[index], parts[index].rng()
            samples = np.array([bootstrap_counts(data.weights, 1.0, rng) for _ in lot])
            seed = int(rng.integers(2**62))
            rules = Rules(float(min_leaf), self.max_depth or NO_DEPTH_LIMIT, tried, seed, True)
            nodes = grow(view, data, samples, rules, parts[index].report)
            leaves.append((len(nodes.column) / len(lot) + 1) / 2)
            require_room(sum(leaves) / len(leaves) * self.members)
            grown.put(index, nodes)
            left_out[lot.start : lot.stop] = np.packbits(samples == 0, axis=1)

        run.map(grow_lot, range(len(lots)))
        trees = Trees(joiner.nodes(), Lookups(view.groups, view.first_group))
        error = _out_of_bag(trees, left_out, data, scoring)
        return ForestModel(trees, error, {"inputs_per_split": tried, "min_leaf": min_leaf})

    def space(self) -> Space:
        return {"inputs_per_split": between(1, 32), "min_leaf": between(1, 30)}

    def load(self, saved: Saved, shape: Shape) -> ForestModel:
        trees = Trees.read(saved, shape, shape.outputs)
        require(len(trees.nodes.roots) == self.members, "some of its trees are missing")
        return ForestModel(trees, saved_error(saved), {})

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, ForestModel)
        return self.model_copy(update=model.chosen)

    @classmethod
    def variants(cls) -> list[Self]:
        return [cls(members=3)]


def _out_of_bag(trees: Trees, left_out: Array, data: Data, run: Run) -> float | None:
    """`left_out` is `[tree, row]`, as packed bits."""
    members, shape = len(left_out), data.shape
    most = min(
        _WALKS_PER_TASK / members, max(_CELLS_PER_TASK / (shape.inputs + shape.outputs), 2048)
    )
    size = 8 * math.ceil(min(data.rows / run.threads, most) / 8)

    def answer(task: tuple[int, Run]) -> Floats:
        start, part = task
        inputs = np.array([column[start : start + size] for column in data.columns])
        bits = left_out[:, start // 8 : (start + size) // 8]
        asked = np.unpackbits(bits, axis=1, count=inputs.shape[1]).view(np.bool_)
        sums = trees.sums(inputs, shape.outputs, 1 / members, asked)
        part.report(1.0)
        return verdicts(sums, asked.sum(axis=0, dtype=np.uint16) / members, shape.classes)

    starts = range(0, data.rows, size)
    said = run.map(answer, zip(starts, run.split([1] * len(starts)), strict=True))
    return out_of_bag_error(data, np.concatenate(said))
