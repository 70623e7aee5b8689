"""Dual coordinate descent, for a linear machine on many rows.

Hsieh et al. (2008), ICML; Ho and Lin (2012), JMLR 13. Our departures: the bias is not penalised,
so that the problem is the one SMO solves (the method of multipliers drives sum(b) to zero); steps
are over-relaxed; a round visits only the rows that violate; and it stops on the duality gap.
"""

from typing import NamedTuple, Protocol

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import inlined, kernel, reduction, unsigned
from core.data.scaled import Scaled
from core.learners.svm.problem import Limits, Problem, Solution, slopes
from core.run import Run

CHUNK = 1 << 24
"""The most feature values that a round holds at once."""

_MOST_WORK = 2e8  # feature values visited between reports
_SWEEPS = 5
_RELAXATION = 1.6


class Features(Protocol):
    """The training rows as a linear machine sees them, made on demand."""

    @property
    def starts(self) -> Ints:
        """Where each category column's weights begin, after the numbers'; last, where all end."""

    def take(self, index: Ints, run: Run) -> Scaled: ...

    def products(self, index: Ints, weights: Floats, run: Run) -> Floats:
        """These rows' features times the weights."""


class _State(NamedTuple):
    weights: Floats
    bias: Floats
    """The bias, and sum(b)."""
    penalty: float
    """On sum(b)² / 2. It acts as the square of a constant feature."""
    seed: Ints


def descend(features: Features, problem: Problem, limits: Limits, run: Run) -> Solution:
    rng, count, starts = run.rng(), len(problem.y), features.starts
    b, weights, bias, steps = np.zeros(count), np.zeros(starts[-1]), np.zeros(2), 0
    penalty = max(1.0, 0.1 / (problem.high - problem.low).mean())
    state = _State(weights, bias, penalty, rng.integers(2**63, size=1, dtype=np.uint64))
    columns = int(starts[0]) + len(starts)
    residuals = problem.y
    while True:
        violators, worst, loss, gap = _check(problem, b, residuals - bias[0])
        primal = weights @ weights / 2 + loss
        converged = bool(gap + abs(bias[1]) <= limits.tolerance / 10 * primal)
        if converged or steps >= limits.steps:
            dual = max(primal - gap, 0.0)
            support = problem.rows[b != 0]
            return Solution(
                support, b[b != 0], bias[0], dual, steps, converged, "coordinate_descent", weights
            )
        chunks = 1 + len(violators) * columns // CHUNK
        hands = rng.integers(chunks, size=len(violators)) if chunks > 1 else None
        for chunk in range(chunks):
            chosen = violators if hands is None else violators[hands == chunk]
            part, after = problem.part(chosen), b[chosen]
            budget = int(min(_SWEEPS * count / chunks, _MOST_WORK / columns))
            rows = features.take(part.rows, run)
            steps += _sweep(rows, starts, part, after, state, 0.3 * worst, budget)
            b[chosen] = after
            run.report(steps / (steps + 20 * count))
        residuals = problem.y - features.products(problem.rows, weights, run)
        steps += count


@kernel
def _check(problem: Problem, b: Floats, residuals: Floats) -> tuple[Ints, float, float, float]:
    """The rows that violate or are free, the worst violation, the loss, and the duality gap."""
    violators, size, worst, loss, gap = np.empty(b.size, np.int64), 0, 0.0, 0.0, 0.0
    for i in range(b.size):
        residual, epsilon = residuals[i], problem.epsilon
        rise, fall = slopes(problem, i, b[i], residual)
        violators[size], worst = i, max(worst, rise, -fall)
        size += max(rise, -fall) >= 0
        own = max(problem.high[i] * (residual - epsilon), problem.low[i] * (residual + epsilon), 0)
        loss += own
        gap += own - b[i] * residual + epsilon * abs(b[i])
    return violators[:size], worst, loss, gap


@kernel
def _sweep(
    rows: Scaled, starts: Ints, problem: Problem, b: Floats, state: _State, goal: float, budget: int
) -> int:
    """Visit the rows in ever new orders, dropping those at rest, till none violates by `goal`."""
    size, order, reach = b.size, np.empty(b.size, np.int64), np.empty(b.size)
    for i in range(size):
        square = state.penalty + rows.codes.shape[1]
        for column in range(rows.numbers.shape[1]):
            square += np.float64(rows.numbers[i, column]) ** 2
        reach[i] = _RELAXATION / square
        _shuffle_in(order, i, i, state.seed)
    bias, total = state.bias
    steps, worst, epsilon = 0, np.inf, problem.epsilon
    while worst > goal and steps < budget:
        rests, worst, kept = -0.005 * worst, 0.0, 0
        for place in range(size):
            i = unsigned(order[place])
            residual = problem.y[i] - bias - product(rows, starts, i, state.weights)
            rise, fall = slopes(problem, i, b[i], residual)
            violation = max(rise, -fall)
            if violation > 0:
                worst = max(worst, violation)
                above, below = (residual - epsilon) * reach[i], (residual + epsilon) * reach[i]
                wanted = max(b[i] + above, min(b[i] + below, 0.0))
                allowed = min(max(wanted, problem.low[i]), problem.high[i])
                change, b[i] = allowed - b[i], allowed
                _add(rows, starts, i, change, state.weights)
                bias, total = bias + state.penalty * change, total + change
            if violation >= rests:
                _shuffle_in(order, kept, i, state.seed)
                kept += 1
        steps, size = steps + size, kept
        bias += 0.3 * state.penalty * total
    state.bias[0], state.bias[1] = bias, total
    return steps


@inlined
def _shuffle_in(order: Ints, size: int, item: int, seed: Ints) -> None:
    """Add an item to the first `size` at a random place, by Knuth's 64-bit generator."""
    seed[0] = seed[0] * unsigned(6364136223846793005) + unsigned(1442695040888963407)
    place = (seed[0] >> unsigned(32)) * unsigned(size + 1) >> unsigned(32)
    order[unsigned(size)] = order[place]
    order[place] = item


@reduction
def product(rows: Scaled, starts: Ints, row: int, weights: Floats) -> float:
    total = 0.0
    for column in range(rows.numbers.shape[1]):
        total += rows.numbers[row, column] * weights[column]
    for column in range(rows.codes.shape[1]):
        total += weights[unsigned(starts[column] + rows.codes[row, column])]
    return total


@inlined
def _add(rows: Scaled, starts: Ints, row: int, factor: float, weights: Floats) -> None:
    for column in range(rows.numbers.shape[1]):
        weights[column] += rows.numbers[row, column] * factor
    for column in range(rows.codes.shape[1]):
        weights[unsigned(starts[column] + rows.codes[row, column])] += factor


@kernel
def products(rows: Scaled, starts: Ints, index: Ints, weights: Floats) -> Floats:
    """`[one of the indexed rows, machine]`, from weights `[machine, feature]`."""
    found = np.empty((index.size, len(weights)))
    for machine in range(len(weights)):
        own = weights[machine]
        for i in range(index.size):
            found[i, machine] = product(rows, starts, unsigned(index[i]), own)
    return found


@kernel
def weighted_sum(rows: Scaled, starts: Ints, index: Ints, factors: Floats) -> Floats:
    weights = np.zeros(starts[-1])
    for i in range(index.size):
        _add(rows, starts, unsigned(index[i]), factors[i], weights)
    return weights
