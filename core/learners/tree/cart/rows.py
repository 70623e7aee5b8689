"""A node's rows, and the fixed point in which its splits are scored.

Each row takes its target and weight down the tree with it. Looked up by row number instead, they
would each cost a wait for memory at every level of a large tree.
"""

import math
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, signed, unsigned
from core.learners.tree.splitting import unit_for

VALUES = -1.0
"""In place of a class: the target itself counts, and not whether a row is of that class."""


class Rows(NamedTuple):
    numbers: Ints
    y: Floats
    weights: Floats


@kernel
def sampled(y: Floats, samples: Floats, size: int, span: Ints) -> Rows:
    """The `size` rows that have weight in `samples[tree, row]`, tree after tree, and as much room
    again: each level of a tree moves its rows to the other half. Sets the roots' `span`.
    """
    rows = Rows(np.empty(2 * size, np.uint32), np.empty(2 * size), np.empty(2 * size))
    at = unsigned(0)
    for tree in range(len(samples)):
        span[tree, 0] = at
        for row in range(y.size):
            rows.numbers[at], rows.y[at], rows.weights[at] = row, y[row], samples[tree, row]
            at += unsigned(samples[tree, row] > 0)
        span[tree, 1] = at
    return rows


@inlined
def some(rows: Rows, start: int, end: int) -> Rows:
    return Rows(rows.numbers[start:end], rows.y[start:end], rows.weights[start:end])


@inlined
def divide(rows: Rows, bins: Array, sides: Array, into: Rows, places: Ints) -> int:
    """Fill `into` with the first child from the front and the second from the back.

    Returns the size of the first. `places` is room to work in.
    """
    second, last = 0, rows.numbers.size - 1
    for at in range(rows.numbers.size):  # apart from the moves, which would each wait for a bin
        side = signed(sides[bins[rows.numbers[at]]])
        places[at] = at - second + side * (last - at)
        second += side
    for at in range(rows.numbers.size):
        to = unsigned(places[at])
        into.numbers[to], into.y[to], into.weights[to] = (
            rows.numbers[at],
            rows.y[at],
            rows.weights[at],
        )
    return rows.numbers.size - second


@inlined
def _value(rows: Rows, at: int, focus: float) -> float:
    """The number whose squared error counts."""
    return float(rows.y[at] if focus == VALUES else np.float64(rows.y[at] == focus))


@inlined
def moments(rows: Rows, focus: float) -> tuple[float, float, float]:
    """The rows' weight, mean and squared error, which is zero only if they are all alike."""
    origin = _value(rows, 0, focus)
    weight = first = second = 0.0
    for at in range(rows.y.size):
        each, gap = rows.weights[at], _value(rows, at, focus) - origin
        weight, first, second = weight + each, first + each * gap, second + each * gap * gap
    return weight, origin + first / weight, max(second - first * first / weight, 1e-9 * second)


@inlined
def set_amounts(
    rows: Rows, focus: float, weight: float, mean: float, spread: float, amounts: Ints
) -> tuple[int, float]:
    """Return the amounts' total, and the target's variance in the units of a gain.

    Each node has its own fixed point, so a small one is split as precisely as the root.
    """
    g_unit, h_unit, total = unit_for(math.sqrt(weight * spread)), unit_for(weight), 0
    if weight < 2**28:  # a centre on the grid keeps whole targets exact, and so their ties
        mean = np.rint(mean * g_unit) / g_unit
    for at in range(rows.y.size):
        each = rows.weights[at]
        g = signed(np.rint(each * (_value(rows, at, focus) - mean) * g_unit))
        amounts[at] = amount = (g << 32) + max(signed(each * h_unit + 0.5), 1)
        total += amount
    return total, spread * g_unit * g_unit / (h_unit * weight)
