"""A tree for people to read: as indented text, as rules, and as a list of nodes."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from core.data.schema import Input, Schema, label_text
from core.learners.tree.nodes import Nodes

MAX_SHOWN = 20_000
"""A larger tree is shown from the top, down to about this many nodes."""
_MAX_DEPTH = 200
_MAX_EMPTY = 100
"""A test with more empty branches than this shows them as one line."""


class _Branch(NamedTuple):
    """The values of an input that lead to `node`: None if no training row had them."""

    node: int | None
    column: int
    low: float
    high: float


def describe(nodes: Nodes, schema: Schema) -> dict[str, Any]:
    """`leaves` and `size` count empty branches too, as J48 does."""
    inner = np.flatnonzero(nodes.column >= 0)
    stored = np.diff(nodes.children)[inner]
    declared = np.array(schema.shape.categories)[nodes.column[inner]]
    size = 1 + int(np.maximum(stored, declared).sum())

    reader = _Reader(nodes, schema)
    return {
        "leaves": size - len(inner),
        "size": size,
        "depth": _depth(nodes),
        "truncated": reader.truncated,
        "text": "\n".join(reader.lines),
        "rules": reader.rules,
        "nodes": [reader.listed[node] for node in sorted(reader.listed)],
    }


def _depth(nodes: Nodes) -> int:
    depth, level_end = 0, 1
    while level_end < len(nodes.column):
        depth, level_end = depth + 1, nodes.children[level_end]
    return depth


class _Reader:
    """Goes through a tree once, depth first, and writes all three forms."""

    def __init__(self, nodes: Nodes, schema: Schema) -> None:
        self.nodes, self.schema = nodes, schema
        self.lines: list[str] = []
        self.rules: list[dict[str, Any]] = []
        self.listed: dict[int, dict[str, Any]] = {}
        self.truncated = False
        self._visit(0, None, 0, {})

    def _visit(
        self, node: int, branch: _Branch | None, depth: int, path: dict[int, _Branch]
    ) -> None:
        """`path` has what the tests above have left of each input's range."""
        nodes = self.nodes
        answer = self._answer(node)
        is_leaf = nodes.column[node] < 0
        opened = not is_leaf and nodes.children[node] < MAX_SHOWN and depth < _MAX_DEPTH
        children = range(nodes.children[node], nodes.children[node + 1]) if opened else range(0)
        self.listed[node] = {
            "id": node,
            "when": self._condition(branch) if branch else None,
            "children": list(children),
            **answer,
        }
        line = "|   " * (depth - 1) + self._condition(branch)["text"] if branch else ""
        if not opened:
            self.truncated |= not is_leaf
            self.lines.append(line + _verdict(answer) + ("" if is_leaf else " ..."))
            self._add_rule(path, answer)
            return

        if branch:
            self.lines.append(line)
        for each in self._branches(node, children):
            if each.node is None:
                text = self._condition(each)["text"]
                self.lines.append("|   " * depth + text + _verdict(answer | _EMPTY))
            else:
                above = path.get(each.column, each)
                both = each._replace(low=max(above.low, each.low), high=min(above.high, each.high))
                self._visit(each.node, each, depth + 1, path | {each.column: both})

    def _branches(self, node: int, children: range) -> Iterator[_Branch]:
        """A node's branches in order, with the empty ones between those that are stored."""
        column = int(self.nodes.column[node])
        categories = self.schema.shape.categories[column]
        folded = categories - len(children) > _MAX_EMPTY

        def empty(low: float, high: float) -> list[_Branch]:
            if not categories:
                return [_Branch(None, column, low, high)] if low < high else []
            codes = () if folded else range(int(low) + 1, int(high) + 1)
            return [_Branch(None, column, code - 1, code) for code in codes]

        reached = -1.0 if categories else -math.inf
        for child in children:
            low, high = float(self.nodes.low[child]), float(self.nodes.high[child])
            yield from empty(reached, low)
            yield _Branch(child, column, low, high)
            reached = high
        yield from empty(reached, categories - 1 if categories else math.inf)
        if folded:
            yield _Branch(None, column, -math.inf, math.inf)

    def _condition(self, branch: _Branch) -> dict[str, Any]:
        return _condition(self.schema.inputs[branch.column], branch.low, branch.high)

    def _answer(self, node: int) -> dict[str, Any]:
        shares, weight = self.nodes.value[node].round(12), float(self.nodes.weight[node])
        classes = self.schema.classes
        return {
            "value": classes[shares.argmax()],
            "weight": weight,
            "errors": round(weight * (1 - float(shares.max())), 6),
            "probabilities": {
                label_text(classes[c]): float(shares[c]) for c in shares.nonzero()[0]
            },
        }

    def _add_rule(self, path: dict[int, _Branch], answer: dict[str, Any]) -> None:
        conditions = [self._condition(branch) for branch in path.values()]
        premise = " and ".join(each["text"] for each in conditions)
        conclusion = f"{self.schema.target} = {label_text(answer['value'])}"
        text = f"if {premise} then {conclusion}" if premise else f"always {conclusion}"
        self.rules.append({"text": text, "when": conditions, **answer})


_EMPTY = {"weight": 0.0, "errors": 0.0}


def _verdict(answer: dict[str, Any]) -> str:
    """As J48 prints a leaf: its class, its weight and, if any, the weight that it gets wrong."""
    errors = f"/{round(answer['errors'], 2)}" if answer["errors"] > 1e-6 else ""
    return f": {label_text(answer['value'])} ({round(answer['weight'], 2)}{errors})"


def _condition(tested: Input, low: float, high: float) -> dict[str, Any]:
    name = tested.name
    if math.isinf(low) and math.isinf(high):
        return {"feature": name, "text": f"{name} = (any other)"}
    if tested.categories:
        value = tested.show(high)
        return {"feature": name, "equals": value, "text": f"{name} = {label_text(value)}"}
    if math.isinf(low):
        return {
            "feature": name,
            "at_most": tested.show(high),
            "text": f"{name} <= {tested.show(high)}",
        }
    if math.isinf(high):
        return {"feature": name, "above": tested.show(low), "text": f"{name} > {tested.show(low)}"}
    above, at_most = tested.show(low), tested.show(high)
    text = f"{above} < {name} <= {at_most}"
    return {"feature": name, "above": above, "at_most": at_most, "text": text}
