"""The top of a tree, and its chief rules, from the `nodes` and `rules` of a structure."""

import heapq
from collections.abc import Iterator
from typing import Any

from core.data.schema import label_text
from service.reports.blocks import Branch, Cell, Figure, Table, first_of
from service.wording import counted, number, percent, shortened

Node = dict[str, Any]
_DEPTH, _ENDS, _FAN = 4, 12, 5
"""What fits a page: levels below the root, boxes at the ends, and branches of one test."""
_RULES, _CONDITIONS, _COLOURS = 10, 8, 6


def tree_figures(structure: dict[str, Any]) -> Iterator[Figure]:
    nodes = {node["id"]: node for node in structure["nodes"]}
    root = structure["nodes"][0]
    yield Figure(
        "The tree",
        "Start at “All rows” and follow the conditions that a row meets. Each box gives the answer "
        "for the training rows that reach it. Where a box says “splits further”, the tree goes on.",
        _branch(root, nodes, _opened(root, nodes), {}),
        wide=True,
    )
    rules = heapq.nlargest(_RULES, structure["rules"], key=lambda rule: rule["weight"])
    classifies = "errors" in root
    yield Figure(
        "The tree as rules",
        "Each line is a path through the tree. It is counted on the training rows, which the tree "
        "has seen, so expect a rule to do worse on new ones."
        + first_of(len(rules), structure["leaves"], "rules that cover most rows"),
        Table(
            ["If", "Then", "Rows", *(["Right"] if classifies else [])],
            [
                [
                    _premise(rule),
                    Cell(shortened(_answer(rule), 40), style="strong"),
                    _rows(rule),
                    *([_right(rule)] if classifies else []),
                ]
                for rule in rules
            ],
            "labelled rules",
        ),
        wide=True,
    )


def _opened(root: Node, nodes: dict[int, Node]) -> set[int]:
    """The tests that are drawn: those of most rows first, while their branches fit."""
    waiting, ends, opened = [(0.0, root["id"], 0)], 1, set()
    while waiting:
        _, at, depth = heapq.heappop(waiting)
        children = _heaviest(nodes[at], nodes)
        added = min(len(nodes[at]["children"]), _FAN + 1) - 1
        if children and depth < _DEPTH and ends + added <= _ENDS:
            opened.add(at)
            ends += added
            for child in children:
                heapq.heappush(waiting, (-child["weight"], child["id"], depth + 1))
    return opened


def _heaviest(node: Node, nodes: dict[int, Node]) -> list[Node]:
    """A test's branches that are drawn, in the tree's order."""
    room = _FAN + (len(node["children"]) == _FAN + 1)
    kept = heapq.nlargest(room, node["children"], key=lambda child: nodes[child]["weight"])
    return [nodes[child] for child in sorted(kept)]


def _branch(
    node: Node, nodes: dict[int, Node], opened: set[int], colours: dict[str, int]
) -> Branch:
    answer, note = _answer(node), counted(round(node["weight"], 1), "row")
    colour = None
    if "errors" in node:
        note = f"{_right(node)} of {note}"
        colour = colours.setdefault(answer, len(colours))
    shown = _heaviest(node, nodes) if node["id"] in opened else []
    children = [_branch(child, nodes, opened, colours) for child in shown]
    if (hidden := len(node["children"]) - len(shown)) and shown:
        rows = round(node["weight"] - sum(child["weight"] for child in shown), 1)
        children.append(Branch(f"{hidden:,} other branches", "", counted(rows, "row")))
    elif hidden or node.get("truncated"):
        note += "; splits further"
    condition = _condition(node["when"]) if node["when"] else "All rows"
    if condition.startswith("(") and condition.endswith(" or missing)"):
        condition = condition[1:-1]  # alone, it needs no brackets
    return Branch(condition, answer, note, colour if (colour or 0) < _COLOURS else None, children)


def _condition(when: dict[str, Any]) -> str:
    """The name is shortened first, so that the test itself is not what gets cut."""
    return shortened(when["text"].replace(when["feature"], shortened(when["feature"], 36), 1), 110)


def _premise(rule: Node) -> Cell:
    conditions = [_condition(each) for each in rule["when"]]
    more = len(conditions) - _CONDITIONS
    notes = [f"and {counted(more, 'more condition')}"] if more > 0 else []
    notes += ["the tree splits these rows further"] if rule.get("truncated") else []
    return Cell(" and ".join(conditions[:_CONDITIONS]) or "any row", "; ".join(notes))


def _answer(node: Node) -> str:
    return label_text(node["value"]) if "errors" in node else number(node["value"], 4)


def _rows(node: Node) -> str:
    return number(round(node["weight"], 1), 2)


def _right(node: Node) -> str:
    return percent(1 - node["errors"] / node["weight"])
