"""The backward pass: drop the least useful term again and again, and keep the best by GCV."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from core.learners.mars.forward import Grown
from core.learners.mars.terms import Term

_ROUNDING = 1e-12
"""Of the target's squares. An error below it counts as this, so that rounding earns no term."""


class Pruned(NamedTuple):
    kept: list[Term]
    score: float
    """GCV as a share of the target's squares, which is what models are compared by."""
    gcv: float
    """Friedman's equations 30 to 32. Infinite if the terms count for more than the rows."""
    r2: float


def prune(grown: Grown, rows: float, penalty: float, wanted: bool) -> Pruned:
    """Line j of the triangle's inverse is the direction that only term j adds to the rest."""
    directions = solve_triangular(grown.triangle, np.eye(len(grown.terms)))
    kept = grown.terms.copy()
    unexplained = max(1 - float(np.vdot(grown.pulls, grown.pulls)), 0.0)
    best = Pruned(kept, math.inf, math.inf, 0.0)
    while True:
        free = 1 - (len(kept) + penalty * (len(kept) - 1) / 2) / rows
        cost = 1 / rows / free**2 if free > 0 else math.inf
        if (score := max(unexplained, _ROUNDING) * cost) <= best.score:
            gcv = unexplained * grown.unit * grown.unit * cost
            best = Pruned(kept.copy(), score, gcv, 1 - unexplained)
        if len(kept) == 1 or not wanted:
            return best
        directions /= np.sqrt((directions * directions).sum(axis=1, keepdims=True))
        losses = ((directions @ grown.pulls) ** 2).sum(axis=1)
        weakest = 1 + int(losses[1:].argmin())
        unexplained += float(losses[weakest])
        gone, directions = directions[weakest], np.delete(directions, weakest, axis=0)
        directions -= np.outer(directions @ gone, gone)
        del kept[weakest]
