"""Logistic regression by L-BFGS, started from each class's own block of the Hessian.

With two classes that block is the whole Hessian, so the first steps are Newton's. The
recursion is Nocedal and Wright (2006), Numerical Optimization, algorithm 7.4.
"""

from collections import deque

import numpy as np
from scipy.linalg.blas import daxpy, ddot
from scipy.linalg.lapack import dtrtri

from core.arrays import Floats, Ints
from core.data.data import Data
from core.learners.linear.design import Design
from core.learners.linear.loss import DIAGONAL, SLOPE_ONLY, WHOLE, Loss, Targets
from core.learners.linear.solve import MAX_STEPS, factor, penalties, report_step, warn_unfinished
from core.run import Run

_TOLERANCE = 1e-8
"""The fit ends when a step promises to lower the mean loss by less than this."""
_MOST_REMEMBERED, _REMEMBERED_CELLS = 20, 4_000_000
_MOST_HESSIAN_CELLS = 250_000
_REFRESHED_AT = (2, 4, 8, 16, 32, 64, 128, 256, 512)

History = deque[tuple[Floats, Floats, float]]
"""Of each step: the move, the change of slope, and their product."""


def fit_logistic(data: Data, present: Ints, ridge: float, run: Run) -> Floats:
    """`[class, column]`, for the classes `present`. Of two, only the second has a line."""
    design, totals = Design.of(data, run), np.log(data.class_weights()[present])
    lone, added = len(present) == 2, penalties(design, data.weights, ridge)
    classes = present[int(lone) :].astype(np.float64)
    objective = Loss(design, Targets(data.y, data.weights, classes, logistic=True), run)
    at = np.zeros((len(classes), design.width))
    at[:, 0] = totals[1] - totals[0] if lone else totals - totals.mean()
    curved = WHOLE if at.size * design.width <= _MOST_HESSIAN_CELLS else DIAGONAL

    def evaluate(at: Floats, curved: int) -> tuple[float, Floats, Floats]:
        sums, pull = objective.at(at, curved), added * at
        return float(sums.loss[0] + np.vdot(pull, at) / 2), sums.slope + pull, sums.curvature

    loss, slope, curvature = evaluate(at, curved)
    enough = _TOLERANCE * float(data.weights.sum())
    history: History = deque(maxlen=min(max(_REMEMBERED_CELLS // at.size, 3), _MOST_REMEMBERED))
    for step in range(MAX_STEPS):
        report_step(step, run)
        if len(curvature):
            roots = _roots(curvature, added)
            if step <= 4:
                history.clear()
        move = _direction(slope, history, roots)
        wanted = curved if step + 1 in _REFRESHED_AT else SLOPE_ONLY
        while (promise := -float(np.vdot(slope, move))) > enough:
            new_loss, new_slope, curvature = evaluate(at + move, wanted)
            if new_loss <= loss - 1e-4 * promise:
                break
            move /= 3
            wanted = SLOPE_ONLY
        else:
            return at + move
        change = new_slope - slope
        if (bend := float(np.vdot(move, change))) > 0:
            history.append((move.ravel(), change.ravel(), bend))
        at, loss, slope = at + move, new_loss, new_slope
        if step + 1 in _REFRESHED_AT and not wanted:
            curvature = evaluate(at, curved)[2]
    warn_unfinished(run)
    return at


def _roots(curvature: Floats, added: Floats) -> Floats:
    """For each class the R, or its diagonal, for which RR' is the inverse of the curvature."""
    if curvature.shape[1] == 1:
        return (curvature + added) ** -0.5
    return np.array([dtrtri(factor(each, added), overwrite_c=True)[0] for each in curvature])


def _direction(slope: Floats, history: History, roots: Floats) -> Floats:
    def solved(flat: Floats) -> Floats:
        """Adding the same to every class changes no probability, so no step does that."""
        lines = flat.reshape(len(slope), 1, -1)
        found = lines * roots * roots if roots.shape[1] == 1 else lines @ roots @ roots.mT
        return np.ravel(found - found.mean(axis=0) if len(found) > 1 else found)

    move, shares = -slope.ravel(), []
    for moved, change, bend in reversed(history):
        shares.append(ddot(moved, move) / bend)
        move = daxpy(change, move, a=-shares[-1])
    move = solved(move)
    if history:
        _, change, bend = history[-1]
        move *= bend / np.vdot(change, solved(change))
    for moved, change, bend in history:
        move = daxpy(moved, move, a=shares.pop() - ddot(change, move) / bend)
    return move.reshape(slope.shape)
