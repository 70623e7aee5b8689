"""A fitted tree as flat arrays, and the walk that answers with it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from core.arrays import Floats
from core.compiled import kernel, step
from core.data.data import Shape
from core.data.schema import Schema
from core.learners.tree.describe import describe
from core.learners.tree.nodes import Nodes
from core.saved import Saved, require


@dataclass(frozen=True)
class Tree:
    nodes: Nodes

    def predict(self, inputs: Floats) -> Floats:
        return _walk(self.nodes, inputs)

    def structure(self, schema: Schema) -> dict[str, Any]:
        return describe(self.nodes, schema)

    def save(self) -> Saved:
        return Saved(self.nodes._asdict())

    @classmethod
    def load(cls, saved: Saved, shape: Shape) -> Self:
        size = len(saved.array("column", np.int32, None))
        nodes = Nodes(
            column=saved.array("column", np.int32, size),
            children=saved.array("children", np.int32, size + 1),
            low=saved.array("low", np.float64, size),
            high=saved.array("high", np.float64, size),
            weight=saved.array("weight", np.float64, size),
            value=saved.array("value", np.float64, size, shape.outputs),
        )
        _check(nodes, shape)
        return cls(nodes)


def _check(nodes: Nodes, shape: Shape) -> None:
    """Children follow their parent and no node has two, so every walk ends inside the arrays."""
    size = len(nodes.column)
    counts = np.diff(nodes.children).astype(np.int64)
    require(size and nodes.children[0] == 1 and nodes.children[-1] == size, "its tree is cut short")
    require(
        np.all(nodes.children[:-1] > np.arange(size)) and np.all(counts >= 0),
        "a node points backwards",
    )
    require(
        np.array_equal(counts > 0, nodes.column >= 0) and nodes.column.max() < shape.inputs,
        "a node tests an input that does not exist",
    )
    require(
        np.all(np.isfinite(nodes.value)) and np.all(np.isfinite(nodes.weight) & (nodes.weight > 0)),
        "a node has no weight or no answer",
    )
    categories = np.array(shape.categories)[np.repeat(nodes.column, counts)]
    codes = nodes.high[1:]
    require(
        np.all(nodes.low < nodes.high)
        and np.all((categories == 0) | ((codes >= 0) & (codes < categories))),
        "a branch admits no value",
    )


@kernel
def _walk(nodes: Nodes, inputs: Floats) -> Floats:
    """A missing value takes every branch, by its share of the training weight.

    A value that no branch admits stops at the node, and so gets the node's own answer.
    """
    answers = np.zeros((inputs.shape[1], nodes.value.shape[1]))
    waiting, shares = np.empty(nodes.column.size, np.int64), np.empty(nodes.column.size)
    for row in range(inputs.shape[1]):
        node, share, depth = 0, 1.0, 0
        while True:
            node = _descend(nodes, node, inputs, row)
            if nodes.column[node] >= 0 and np.isnan(inputs[nodes.column[node], row]):
                for child in range(nodes.children[node], nodes.children[node + 1]):
                    waiting[depth] = child
                    shares[depth] = share * nodes.weight[child] / nodes.weight[node]
                    depth += 1
            else:
                for output in range(answers.shape[1]):
                    answers[row, output] += share * nodes.value[node, output]
            if depth == 0:
                break
            depth -= 1
            node, share = waiting[depth], shares[depth]
    return answers


@step
def _descend(nodes: Nodes, node: int, inputs: Floats, row: int) -> int:
    """Go down for as long as some branch admits the row's value."""
    while nodes.column[node] >= 0:
        value = inputs[nodes.column[node], row]
        child, count = nodes.children[node] + 0, nodes.children[node + 1] - nodes.children[node]
        while count > 1:
            half = count >> 1
            child += half * (value > nodes.high[child + half - 1])
            count -= half
        if not nodes.low[child] < value <= nodes.high[child]:
            break
        node = child
    return node
