"""Reading saved nodes, and checking all that the kernels rely on."""

from typing import Any

import numpy as np

from core.compiled import kernel, signed
from core.data.data import Shape
from core.learners.tree.nodes import (
    BLENDS,
    INTERVALS,
    MISSING_SECOND,
    SUBSET,
    Lookups,
    Nodes,
    children_end,
    fanouts,
)
from core.saved import Saved, require


def read_nodes(saved: Saved, shape: Shape, width: int) -> tuple[Nodes, Lookups]:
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
    require(lookups.groups.size or not nodes.sets.size, "it has subsets but no categories")
    _check_nodes(nodes, lookups, shape)
    (_check_multiway if multiway else _check_binary)(nodes, lookups, shape)
    return nodes, lookups


@kernel
def _form_trees(nodes: Nodes, lookups: Lookups) -> bool:
    """Children follow their parent and no node has two, so every walk ends inside the arrays."""
    size, claims = nodes.column.size, 0
    placed = np.zeros(size, np.bool_)
    for root in nodes.roots:
        if not 0 <= root < size:
            return False
        placed[root], claims = True, claims + 1
    for node in range(size):
        if nodes.column[node] >= 0:
            first, end = signed(nodes.child[node]), children_end(nodes, lookups, node)
            claims += end - first
            if not node < first < end <= size or claims > size:
                return False
            for child in range(first, end):
                placed[child] = True
    return bool(0 < size == claims and placed.all())


def _check_nodes(nodes: Nodes, lookups: Lookups, shape: Shape) -> None:
    require(_form_trees(nodes, lookups), "its nodes do not form trees")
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
    by_subset = np.array(shape.categories, np.bool_)[nodes.column[inner]]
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
