"""What boosting lowers: each loss's start, its derivatives, and its value on held-out rows."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from core.arrays import Array, Floats, Ints
from core.compiled import kernel, reduction, step, unsigned
from core.compiled.maths import exp
from core.learners.tree.splitting import scramble

Loss = Literal["squared", "absolute", "huber", "quantile", "poisson", "log"]
SQUARED, HUBER, QUANTILE, POISSON, LOGISTIC, SOFTMAX = range(6)
HUBER_SHARE = 0.9
"""Huber's loss is squared for this share of the rows, and absolute for the rest."""


class Goal(NamedTuple):
    loss: int
    level: float
    """The quantile that is sought."""
    y: Floats
    weights: Floats
    scores: Floats
    """`[output, row]`: the start plus every tree so far."""
    common: Floats
    """What one round's trees share: Huber's bound, or `[peak or 1/sum, row]` of the softmax."""


def start(loss: int, level: float, y: Floats, weights: Floats, outputs: int) -> Floats:
    """The best constant scores."""
    if loss in (HUBER, QUANTILE):
        return np.array([quantile(y.copy(), weights.copy(), level)])
    if loss in (LOGISTIC, SOFTMAX):
        shares = np.bincount(y.astype(np.int64), weights, max(outputs, 2)) / weights.sum()
        logs: Floats = np.log(np.maximum(shares, 1e-9))
        return logs if loss == SOFTMAX else np.diff(logs)
    mean = float(np.average(y, weights=weights))
    return np.array([math.log(max(mean, 1e-9)) if loss == POISSON else mean])


@kernel
def set_huber_bound(goal: Goal) -> None:
    gaps, weights = np.empty(goal.y.size), np.empty(goal.y.size)
    for row in range(gaps.size):
        gaps[row], weights[row] = abs(goal.y[row] - goal.scores[0, row]), goal.weights[row]
    goal.common[0, 0] = quantile(gaps, weights, HUBER_SHARE)


def losses(goal: Goal, rows: Ints) -> Floats:
    """Each row's loss. Huber's bound moves from round to round, so its rows count as absolute."""
    y, scores = goal.y[rows], goal.scores.take(rows, axis=1)
    if goal.loss == SOFTMAX:
        common = np.empty((2, len(rows)))
        normalise(scores, common)
        found = common[0] - np.log(common[1]) - scores[y.astype(np.int64), np.arange(len(rows))]
    elif goal.loss == LOGISTIC:
        found = np.logaddexp(0, (1 - 2 * y) * scores[0])
    elif goal.loss == POISSON:
        found = np.exp(scores[0].clip(max=87)) - y * scores[0] - y + xlogy(y, y)
    else:
        gaps = y - scores[0]
        found = gaps * (gaps if goal.loss == SQUARED else goal.level - (gaps < 0))
    return np.asarray(found, np.float64)


@kernel
def normalise(scores: Floats, common: Floats) -> None:
    peak, scale = common[0], common[1]
    peak[:], scale[:] = -np.inf, 0.0
    for output in range(len(scores)):
        for row in range(peak.size):
            peak[row] = scores[output, row] if scores[output, row] > peak[row] else peak[row]
    for output in range(len(scores)):
        for row in range(peak.size):
            scale[row] += exp(scores[output, row] - peak[row])
    for row in range(peak.size):
        scale[row] = 1 / scale[row]


@reduction
def derivatives(goal: Goal, output: int, rows: slice, slopes: Array) -> tuple[float, float, float]:
    """Fill in each row's descent `g` and curvature `h`, as float32.

    Returns the weighted sums of |g|, h and g².
    """
    y, weights, scores = goal.y[rows], goal.weights[rows], goal.scores[output, rows]
    g, h, loss = slopes[0, rows], slopes[1, rows], goal.loss
    if loss == SOFTMAX:
        peak, scale = goal.common[0, rows], goal.common[1, rows]
        damping = len(goal.scores) / (len(goal.scores) - 1)  # Friedman (2001), algorithm 6
        for row in range(y.size):
            p = min(exp(scores[row] - peak[row]) * scale[row], 1.0) + 1e-15
            g[row], h[row] = (y[row] == output) - p, damping * p * abs(1 - p)
    elif loss == LOGISTIC:
        for row in range(y.size):
            odds = exp(min(max(scores[row], -30.0), 30.0))
            no = np.float32(1) / (np.float32(1) + odds)
            g[row], h[row] = no if y[row] else -odds * no, odds * no * no
    elif loss == POISSON:
        for row in range(y.size):
            h[row] = mean = exp(min(max(scores[row], -30.0), 30.0))
            g[row] = y[row] - mean
    elif loss == QUANTILE:
        for row in range(y.size):
            g[row], h[row] = goal.level * (y[row] != scores[row]) - (y[row] < scores[row]), 1.0
    else:
        bound = goal.common[0, 0] if loss == HUBER and goal.common[0, 0] else np.inf
        for row in range(y.size):
            g[row], h[row] = min(max(y[row] - scores[row], -bound), bound), 1.0
    pull = mass = squares = 0.0
    for row in range(y.size):
        weight = weights[row]
        each = weight * g[row]
        pull, mass, squares = pull + abs(each), mass + weight * h[row], squares + each * g[row]
    return pull, mass, squares


@kernel
def robust_step(goal: Goal, rows: Ints) -> float:
    """A leaf's step where the loss has no useful curvature: Friedman (2001), sections 4.2, 4.4."""
    gaps, weights = np.empty(rows.size), np.empty(rows.size)
    for at in range(rows.size):
        gaps[at], weights[at] = goal.y[rows[at]] - goal.scores[0, rows[at]], goal.weights[rows[at]]
    middle = quantile(gaps, weights, goal.level)
    if goal.loss == QUANTILE:
        return middle
    bound, pull, total = goal.common[0, 0], 0.0, 0.0
    for at in range(rows.size):
        pull += weights[at] * min(max(gaps[at] - middle, -bound), bound)
        total += weights[at]
    return middle + pull / total


@kernel
def quantile(values: Floats, weights: Floats, level: float) -> float:
    """The least value with `level` of the weight at or below it. Reorders both arrays."""
    wanted = 0.0
    for at in range(weights.size):
        wanted += weights[at]
    wanted *= level
    while True:
        pivot = values[scramble(values.size) * values.size >> 32]
        below, lighter = _bring_forward(values, weights, pivot)
        if lighter >= wanted:
            values, weights = values[:below], weights[:below]
            continue
        values, weights = values[below:], weights[below:]
        equal, level_weight = _bring_forward(values, weights, np.nextafter(pivot, np.inf))
        if level_weight >= wanted - lighter or equal == values.size:
            return float(pivot)
        values, weights, wanted = values[equal:], weights[equal:], wanted - lighter - level_weight


@step
def _bring_forward(values: Floats, weights: Floats, bound: float) -> tuple[int, float]:
    """Move the values below `bound` to the front; return their count and their weight."""
    count, total = 0, 0.0
    for at in range(values.size):
        value, weight, front = values[at], weights[at], unsigned(count)
        values[at], weights[at] = values[front], weights[front]
        values[front], weights[front] = value, weight
        count, total = count + (value < bound), total + weight * (value < bound)
    return count, total
