"""The backward pass: drop the least useful term again and again, and keep the best by GCV."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from core.arrays import Floats, Ints
from core.compiled import kernel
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
    count, directions = len(grown.terms), np.ascontiguousarray(dtrtri(grown.triangle)[0])
    order, losses = _drop(directions, directions @ grown.pulls, count - 1 if wanted else 0)
    unexplained = np.append(max(1 - np.vdot(grown.pulls, grown.pulls), 0.0), losses).cumsum()
    sizes = count - np.arange(len(unexplained))
    free = 1 - (sizes + penalty * (sizes - 1) / 2) / rows
    costs = np.divide(1 / rows, free**2, out=np.full(len(free), np.inf), where=free > 0)
    scores = np.maximum(unexplained, _ROUNDING) * costs
    best = len(scores) - 1 - int(scores[::-1].argmin())  # of equals, the smallest
    kept = [grown.terms[term] for term in sorted({*range(count)} - {*order[:best].tolist()})]
    error, cost = float(unexplained[best]), float(costs[best])
    return Pruned(kept, float(scores[best]), error * grown.unit * grown.unit * cost, 1 - error)


@kernel
def _drop(directions: Floats, onto: Floats, turns: int) -> tuple[Ints, Floats]:
    """Terms, never the intercept, in the order that they go, and what each one's going loses.

    Line j of `directions`, the triangle's inverse, is what only term j adds to the rest;
    `onto` holds their products with the targets.
    """
    count = len(directions)
    order, losses = np.empty(turns, np.int64), np.empty(turns)
    dropped, squares = np.zeros(count), np.empty(count)
    for turn in range(turns):
        losses[turn] = np.nan
        for term in range(1, count):
            if not dropped[term]:
                squares[term] = np.dot(directions[term], directions[term])
                loss = np.dot(onto[term], onto[term]) / squares[term]
                if not loss >= losses[turn]:  # true against NaN, so some term goes
                    order[turn], losses[turn] = term, loss
        gone = order[turn]
        dropped[gone] = 1
        for term in range(1, count):
            if not dropped[term]:
                share = np.dot(directions[term], directions[gone]) / squares[gone]
                for lines in (directions, onto):
                    line, other = lines[term], lines[gone]
                    for at in range(line.size):
                        line[at] -= share * other[at]
    return order, losses
