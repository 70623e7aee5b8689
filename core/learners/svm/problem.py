"""The one problem that every machine solves, in its dual form.

    maximise  y·b - epsilon·sum|b| - b·K·b / 2   subject to  sum(b) = 0  and  low <= b <= high

with a multiplier b for each row. For two classes y is +1 or -1, epsilon is zero, and b has the
sign of y; for regression b takes either sign. The machine answers K·b + bias.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined


class Problem(NamedTuple):
    rows: Ints
    """Row numbers in the training set."""
    y: Floats
    low: Floats
    high: Floats
    epsilon: float

    def part(self, chosen: Array) -> "Problem":
        rows, y, low, high, epsilon = self
        return Problem(rows[chosen], y[chosen], low[chosen], high[chosen], epsilon)


class Limits(NamedTuple):
    """When a solver stops."""

    tolerance: float
    steps: int
    hard_margin: bool = False
    """Whether to lift the problem's bounds, and fail if the objective then grows without end."""


class Solution(NamedTuple):
    support: Ints
    """The training rows whose multiplier is not zero."""
    multipliers: Floats
    bias: float
    objective: float
    steps: int
    converged: bool
    solver: str
    weights: Floats | None = None
    """Of a linear machine: the sum of its rows, each times its multiplier."""


@inlined
def slopes(problem: Problem, i: int, multiplier: float, residual: float) -> tuple[float, float]:
    """The objective's slope as a multiplier rises, and as it falls; infinite where it cannot.

    The residual is y - K·b. At the optimum, every rise <= bias <= every fall.
    """
    epsilon = problem.epsilon
    rise = residual - (epsilon if multiplier >= 0 else -epsilon)
    fall = residual + (epsilon if multiplier <= 0 else -epsilon)
    return (
        rise if multiplier < problem.high[i] else -np.inf,
        fall if multiplier > problem.low[i] else np.inf,
    )
