"""Exact Shapley values of trees: those of Lundberg's path-dependent TreeSHAP, in one walk.

An input that is left out goes down every branch, by its share of the training weight. On the
way to a leaf, let `known` be the share of the row that an input's tests let through, and
`unknown` the share that they let through when it is left out. The leaf then gives input i

    value * (known_i - unknown_i) * integral over t from 0 to 1 of the product over j != i of
    (unknown_j + t * (known_j - unknown_j)),

a polynomial, which Gauss-Legendre quadrature integrates exactly. Leaves are summed on the way
back up, so a node costs only as much as there are points. `known` may be a fraction, as it is
where C4.5 blends a missing value.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, kernel, signed, step
from core.learner import Link
from core.learners.tree.nodes import BLENDS, Lookups, Nodes, children_end, survey
from core.learners.tree.walk import branch

if TYPE_CHECKING:
    from core.learners.tree.model import Trees

_MOST_POINTS = 32
"""Exact for 64 different inputs on a path, and within rounding for many more."""
_BLENDED = -1


@dataclass(frozen=True)
class TreeScores:
    """`start`, plus `share` of each tree's answer."""

    trees: "Trees"
    share: float
    start: Floats
    link: Link

    @classmethod
    def averaged(cls, trees: "Trees") -> Self:
        nodes = trees.nodes
        return cls(trees, 1 / len(nodes.roots), np.zeros(nodes.values.shape[1]), "identity")

    def scores(self, inputs: Floats) -> Floats:
        return self.trees.sums(inputs, len(self.start), self.share) + self.start

    def base(self, background: Floats) -> Floats:
        return self._survey[1] * self.share + self.start

    def contributions(self, inputs: Floats, mix: Floats, background: Floats) -> Floats:
        found, depth = np.zeros(inputs.shape[::-1]), self._survey[0] + 1
        count = min((min(depth, len(inputs)) + 1) // 2, _MOST_POINTS)
        points, weights = _quadrature(count)
        path = _Path(
            points,
            weights,
            np.ones((len(inputs), 2)),
            np.empty((depth, 3), np.int64),
            np.empty((depth, 3)),
            *np.empty((3, depth, count)),
        )
        _share_out(self.trees.nodes, self.trees.lookups, inputs, mix * self.share, path, found)
        return found

    @cached_property
    def _survey(self) -> tuple[int, Floats]:
        nodes = self.trees.nodes
        return survey(nodes, self.trees.lookups, nodes.roots, len(self.start))


@cache
def _quadrature(count: int) -> tuple[Floats, Floats]:
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


class _Path(NamedTuple):
    points: Floats
    weights: Floats
    passed: Floats
    """`[input, known or unknown]`, down to the present node."""
    steps: Ints
    """`[depth, 3]`: the node, its next child to visit, and the child that the row takes."""
    before: Floats
    """`[depth, 3]`: known and unknown before the step to here, and what the step changed."""
    product: Floats
    """`[depth, point]`, over the inputs tested so far."""
    inverse: Floats
    """`[depth, point]`: one over the tested input's factor before the step, and after it."""
    below: Floats
    """`[depth, point]`: value times product, summed over the leaves seen under the node."""


@kernel
def _share_out(
    nodes: Nodes, lookups: Lookups, inputs: Floats, mix: Floats, path: _Path, found: Floats
) -> None:
    width = nodes.values.shape[1]
    for tree, root in enumerate(nodes.roots):
        first = tree * width % mix.shape[1]
        for row in range(len(found)):
            if nodes.column[root] >= 0 and (width > 1 or mix[row, first]):
                own = mix[row, first : first + width]
                _walk(nodes, lookups, signed(root), inputs[:, row], own, path, found[row])


@step
def _walk(
    nodes: Nodes, lookups: Lookups, root: int, row: Floats, mix: Floats, path: _Path, found: Floats
) -> None:
    steps, depth = path.steps, 0
    path.product[0] = 1.0
    _arrive(nodes, lookups, root, row, path, 0)
    while True:
        node, child, taken = steps[depth, 0], steps[depth, 1], steps[depth, 2]
        end, column = children_end(nodes, lookups, node), nodes.column[node]
        if child >= end + (taken == node):
            if not depth:
                return
            depth -= 1
            _rise(path, depth, nodes.column[steps[depth, 0]], found)
            continue
        steps[depth, 1] += 1
        stops = child == end  # no branch admits the value, and the node answers it as a leaf
        unknown = 0.0 if stops else nodes.weight[child] / nodes.weight[node]
        known = unknown if taken == _BLENDED else 1.0 * (stops or child == taken)
        if not _descend(path, depth, column, known, unknown):
            continue
        if stops or nodes.column[child] < 0:
            value = _value(nodes, node if stops else child, mix)
            for point in range(path.points.size):
                path.below[depth + 1, point] = value * path.product[depth + 1, point]
            _rise(path, depth, column, found)
        else:
            depth += 1
            _arrive(nodes, lookups, child, row, path, depth)


@inlined
def _arrive(
    nodes: Nodes, lookups: Lookups, node: int, row: Floats, path: _Path, depth: int
) -> None:
    value = row[nodes.column[node]]
    blends = np.isnan(value) and nodes.test[node] & BLENDS > 0
    path.steps[depth, 0], path.steps[depth, 1] = node, nodes.child[node]
    path.steps[depth, 2] = _BLENDED if blends else branch(nodes, lookups, node, value)
    for point in range(path.points.size):
        path.below[depth, point] = 0.0


@inlined
def _descend(path: _Path, depth: int, column: int, known: float, unknown: float) -> bool:
    """Take a step that lets these shares through. False if nothing then reaches its end."""
    was_known, was_unknown = path.passed[column, 0], path.passed[column, 1]
    known, unknown = known * was_known, unknown * was_unknown
    if known + unknown < 1e-100:
        return False
    path.passed[column, 0], path.passed[column, 1] = known, unknown
    path.before[depth, 0], path.before[depth, 1] = was_known, was_unknown
    path.before[depth, 2] = known * was_unknown - was_known * unknown
    for point in range(path.points.size):
        t = path.points[point]
        factor = unknown + t * (known - unknown)
        inverse = 1 / (factor * (was_unknown + t * (was_known - was_unknown)))
        path.inverse[depth, point] = inverse
        path.product[depth + 1, point] = path.product[depth, point] * (factor * factor * inverse)
    return True


@inlined
def _rise(path: _Path, depth: int, column: int, found: Floats) -> None:
    """Undo the step down from `depth`, and credit its input with what the step changed."""
    total = 0.0
    for point in range(path.points.size):
        below = path.below[depth + 1, point]
        total += path.weights[point] * path.inverse[depth, point] * below
        path.below[depth, point] += below
    found[column] += total * path.before[depth, 2]
    path.passed[column, 0], path.passed[column, 1] = path.before[depth, 0], path.before[depth, 1]


@inlined
def _value(nodes: Nodes, node: int, mix: Floats) -> float:
    answer, total = nodes.answer[node], 0.0
    if answer < 0:
        return float(mix[~answer])
    for output in range(mix.size):
        total += mix[output] * nodes.values[answer, output]
    return total
