"""A tree for people to read: as indented text, as rules, and as a list of nodes."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from core.data.schema import Input, Schema, label_text
from core.learners.tree.nodes import MISSING_SECOND, SUBSET, Lookups, Nodes, fanouts, survey

MAX_SHOWN = 20_000
"""A larger tree is shown from the top, down to about this many nodes."""
_BRIEF = 1_000
_MAX_DEPTH = 200
_MAX_EMPTY = 100
"""A test with more empty branches than this shows them as one line."""
_MAX_LISTED = 100
"""A subset of more categories than this names the first ones and counts the rest."""


class _Branch(NamedTuple):
    """The values of an input that lead to `node`: None if no training row had them."""

    node: int | None
    column: int
    low: float = -math.inf
    high: float = math.inf
    codes: int | None = None
    """A bit for each category, where the test is of a subset. There may be 100,000s."""
    missing: bool = False
    """Whether a missing value comes here and nowhere else."""

    def within(self, above: "_Branch") -> "_Branch":
        """The values that pass both this test and an earlier one of the same input."""
        return self._replace(
            low=max(above.low, self.low),
            high=min(above.high, self.high),
            codes=self.codes and above.codes and self.codes & above.codes,
            missing=self.missing and above.missing,
        )


def describe(nodes: Nodes, lookups: Lookups, schema: Schema, brief: bool) -> dict[str, Any]:
    """For a multiway tree, `leaves` and `size` count empty branches too, as J48 does."""
    inner = np.flatnonzero(nodes.column >= 0)
    counts = fanouts(nodes, lookups)
    declared = np.array(schema.shape.categories)[nodes.column[inner]] if len(lookups.end) else 0
    size = 1 + int(np.maximum(counts[inner], declared).sum())
    depths = [0] * len(counts)
    for node, child, count in np.column_stack([inner, nodes.child[inner], counts[inner]]).tolist():
        depths[child : child + count] = [depths[node] + 1] * count

    if brief:  # the tests that most rows meet; a child never outweighs its parent
        heaviest = inner[(-nodes.weight[inner]).argsort(kind="stable")]
        shown = heaviest[counts[heaviest].cumsum() < _BRIEF]
    else:  # level by level, for as long as their children fit
        from_top = inner[np.array(depths)[inner].argsort(kind="stable")]
        shown = from_top[counts[from_top].cumsum() - counts[from_top] < MAX_SHOWN - 1]
    reader = _Reader(nodes, lookups, schema, set(shown.tolist()))
    return {
        "leaves": size - len(inner),
        "size": size,
        "depth": max(depths),
        "truncated": reader.truncated,
        "text": "\n".join(reader.lines),
        "rules": reader.rules,
        "nodes": [reader.listed[node] for node in sorted(reader.listed)],
    }


class _Reader:
    """Goes through a tree once, depth first, and writes all three forms."""

    def __init__(self, nodes: Nodes, lookups: Lookups, schema: Schema, shown: set[int]) -> None:
        self.nodes, self.lookups, self.schema, self.shown = nodes, lookups, schema, shown
        self.lines: list[str] = []
        self.rules: list[dict[str, Any]] = []
        self.listed: dict[int, dict[str, Any]] = {}
        self.truncated = False
        self._visit(0, None, 0, {})

    def _visit(
        self, node: int, branch: _Branch | None, depth: int, path: dict[int, _Branch]
    ) -> None:
        """`path` has what the tests above have left of each input's range."""
        answer = self._answer(node)
        is_leaf = self.nodes.column[node] < 0
        opened = node in self.shown and depth < _MAX_DEPTH
        if not (opened or is_leaf):
            answer["truncated"] = True
        split = self._intervals if len(self.lookups.end) else self._halves
        branches = list(split(node)) if opened else []
        self.listed[node] = {
            "id": node,
            "when": self._condition(branch) if branch else None,
            "children": [each.node for each in branches if each.node is not None],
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
        for each in branches:
            if each.node is None:
                text = self._condition(each)["text"]
                self.lines.append("|   " * depth + text + _verdict(answer | _EMPTY))
            else:
                both = each.within(path.get(each.column, each))
                self._visit(each.node, each, depth + 1, path | {each.column: both})

    def _halves(self, node: int) -> Iterator[_Branch]:
        nodes, lookups = self.nodes, self.lookups
        column, child, cut = int(nodes.column[node]), int(nodes.child[node]), float(nodes.cut[node])
        if nodes.test[node] & SUBSET:
            sides = np.unpackbits(nodes.sets[int(cut)], bitorder="little")
            groups = lookups.groups[lookups.first_group[column] : lookups.first_group[column + 1]]
            for side in (0, 1):
                bits = np.packbits(sides.take(groups) == side, bitorder="little")
                codes = int.from_bytes(bits.tobytes(), "little")
                yield _Branch(child + side, column, codes=codes, missing=int(sides[0]) == side)
        else:
            second = bool(nodes.test[node] & MISSING_SECOND)
            yield _Branch(child, column, high=cut, missing=not second)
            yield _Branch(child + 1, column, low=cut, missing=second)

    def _intervals(self, node: int) -> Iterator[_Branch]:
        """A node's branches in order, with the empty ones between those that are stored."""
        column = int(self.nodes.column[node])
        children = range(self.nodes.child[node], self.lookups.end[node])
        categories = self.schema.shape.categories[column]
        folded = categories - len(children) > _MAX_EMPTY

        def empty(low: float, high: float) -> list[_Branch]:
            if not categories:
                return [_Branch(None, column, low, high)] if low < high else []
            codes = () if folded else range(int(low) + 1, int(high) + 1)
            return [_Branch(None, column, code - 1, code) for code in codes]

        reached = -1.0 if categories else -math.inf
        for child in children:
            low, high = float(self.lookups.low[child]), float(self.lookups.high[child])
            yield from empty(reached, low)
            yield _Branch(child, column, low, high)
            reached = high
        yield from empty(reached, categories - 1 if categories else math.inf)
        if folded:
            yield _Branch(None, column)

    def _condition(self, branch: _Branch) -> dict[str, Any]:
        tested = self.schema.inputs[branch.column]
        if len(self.lookups.end):
            return _interval(tested, branch.low, branch.high)
        return _half(tested, branch)

    def _answer(self, node: int) -> dict[str, Any]:
        top, outputs = np.array([node], np.int32), self.schema.shape.outputs
        shares, weight = (
            survey(self.nodes, self.lookups, top, outputs)[1],
            float(self.nodes.weight[node]),
        )
        classes = self.schema.classes
        if not classes:
            return {"value": float(shares[0]), "weight": weight}
        shares = shares.round(12)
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
        conclusion = f"{self.schema.target} = {_said(answer)}"
        text = f"if {premise} then {conclusion}" if premise else f"always {conclusion}"
        self.rules.append({"text": text, "when": conditions, **answer})


_EMPTY = {"weight": 0.0, "errors": 0.0}


def _said(answer: dict[str, Any]) -> str:
    return label_text(answer["value"]) if "errors" in answer else f"{answer['value']:.6g}"


def _verdict(answer: dict[str, Any]) -> str:
    """As J48 prints a leaf: its class, its weight and, if any, the weight that it gets wrong."""
    errors = f"/{round(answer['errors'], 2)}" if answer.get("errors", 0) > 1e-6 else ""
    return f": {_said(answer)} ({round(answer['weight'], 2)}{errors})"


def _half(tested: Input, branch: _Branch) -> dict[str, Any]:
    """A binary tree's condition, which also says whether a missing value meets it."""
    name = tested.name
    found: dict[str, Any] = {"feature": name, "missing": branch.missing}
    if branch.low >= branch.high or branch.codes == 0:
        return found | {"one_of": [], "text": f"{name} is missing"}
    if branch.codes:
        values = [tested.show(code) for code in _first_codes(branch.codes)]
        more = branch.codes.bit_count() - len(values)
        listed = ", ".join(map(label_text, values)) + (f" and {more} more" if more else "")
        text = f"{name} in {{{listed}}}" if len(values) > 1 else f"{name} = {listed}"
        found |= {"one_of": values, "text": text} | ({"more": more} if more else {})
    elif math.isinf(branch.low) and math.isinf(branch.high):
        found["text"] = f"{name} is known"
    else:
        found |= _interval(tested, branch.low, branch.high)
    return found | {"text": f"({found['text']} or missing)"} if branch.missing else found


def _first_codes(codes: int) -> list[int]:
    packed = np.frombuffer(codes.to_bytes(codes.bit_length() // 8 + 1, "little"), np.uint8)
    used = np.flatnonzero(packed != 0)[:_MAX_LISTED]
    places, bits = np.unpackbits(packed[used, None], axis=1, bitorder="little").nonzero()
    return list((8 * used[places] + bits)[:_MAX_LISTED].tolist())


def _interval(tested: Input, low: float, high: float) -> dict[str, Any]:
    name = tested.name
    if math.isinf(low) and math.isinf(high):
        return {"feature": name, "text": f"{name} = (any other)"}
    if tested.categories:
        value = tested.show(high)
        return {"feature": name, "equals": value, "text": f"{name} = {label_text(value)}"}
    if math.isinf(low):
        at_most = tested.show(high)
        return {"feature": name, "at_most": at_most, "text": f"{name} <= {at_most}"}
    above = tested.show(low)
    if math.isinf(high):
        return {"feature": name, "above": above, "text": f"{name} > {above}"}
    at_most = tested.show(high)
    text = f"{above} < {name} <= {at_most}"
    return {"feature": name, "above": above, "at_most": at_most, "text": text}
