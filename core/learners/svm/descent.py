"""Dual coordinate descent, for a linear machine on many rows.

Hsieh et al. (2008), ICML; Ho and Lin (2012), JMLR 13. Our departures:

- The bias is not penalised, so the problem is the one that SMO solves. The method of multipliers
  drives sum(b) to zero.
- With many rows or a high C, the weights are a small difference of large sums, and plain descent
  crawls. So each round solves an easier problem that holds them near their last value: the
  proximal point method, which has the same optimum.
- Steps are over-relaxed, a round visits only the rows that violate, and the duality gap ends it.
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
_MOST_ROWS = 1 << 15  # in a chunk: visits in random order should find them in cache
_MASS_A_WEIGHT = 50  # sum|b| for each weight, past which plain descent slows down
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
    damping: float
    """A change of multiplier moves the weights and the bias by this many times less."""
    seed: Ints


def descend(features: Features, problem: Problem, limits: Limits, run: Run) -> Solution:
    """`combined` is the sum of the rows times their multipliers; at the optimum, the weights."""
    count, starts = len(problem.y), features.starts
    b, bias, residuals, steps = np.zeros(count), np.zeros(2), problem.y, 0
    weights, combined = np.zeros(starts[-1]), np.zeros(starts[-1])
    mass = float(np.maximum(problem.high, -problem.low).sum())
    penalty, seed = max(1.0, 0.1 * count / mass), run.rng().integers(2**63, size=1, dtype=np.uint64)
    columns = int(starts[0]) + len(starts)
    patience = 200 if problem.low[0] == -problem.high[0] else 40  # a label hides a small error
    while True:
        violators, worst, loss, gap = _check(problem, b, residuals - bias[0])
        primal = weights @ weights / 2 + loss
        gap += np.square(weights - combined).sum() / 2 + abs(bias[1])
        # Predictions err by the root of the gap, so the aim is far below the tolerance. Where the
        # gap is slow to close, it is the multipliers that lag, and the weights have settled.
        aim = limits.tolerance / (100 if steps < patience * count else 10)
        if gap <= aim * primal or steps >= limits.steps:
            converged = bool(gap <= limits.tolerance * primal)
            support, solver = problem.rows[b != 0], "coordinate_descent"
            return Solution(support, b[b != 0], bias[0], primal, steps, converged, solver, weights)

        before, damping = weights.copy(), max(1.0, mass / (_MASS_A_WEIGHT * (len(weights) or 1)))
        state = _State(weights, bias, penalty, damping, seed)
        chunks = 1 + len(violators) // min(CHUNK // columns, _MOST_ROWS)
        goal, budget = 0.3 * worst, int(min(_SWEEPS * count / chunks, _MOST_WORK / columns))
        for chunk in range(chunks):
            chosen = violators[chunk::chunks]
            if chunk and len(violators) == count:  # the earlier chunks have put most rows at rest
                part = problem.part(chosen)
                now = part.y - features.products(part.rows, weights, run) - bias[0]
                chosen = chosen[_check(part, b[chosen], now)[0]]
            part, after = problem.part(chosen), b[chosen]
            steps += _sweep(features.take(part.rows, run), starts, part, after, state, goal, budget)
            b[chosen] = after
            run.report(steps / (steps + 20 * count))
        combined += damping * (weights - before)
        weights += (combined - weights) / damping  # the next round is pulled towards this one's end
        residuals = problem.y - features.products(problem.rows, weights, run)
        steps, mass = steps + count, float(np.abs(b).sum())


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
        reach[i] = _RELAXATION * state.damping / square
        _shuffle_in(order, i, i, state.seed)
    (bias, total), lightness = state.bias, 1 / state.damping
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
                _add(rows, starts, i, change * lightness, state.weights)
                bias, total = bias + state.penalty * lightness * change, total + change
            if violation >= rests:
                _shuffle_in(order, kept, i, state.seed)
                kept += 1
        steps, size = steps + size, kept
        bias += 0.3 * state.penalty * lightness * total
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
    """`[machine, one of the indexed rows]`, from weights `[machine, feature]`."""
    found = np.empty((len(weights), index.size))
    for machine in range(len(weights)):
        own = weights[machine]
        for i in range(index.size):
            found[machine, i] = product(rows, starts, unsigned(index[i]), own)
    return found


@kernel
def weighted_sum(rows: Scaled, starts: Ints, index: Ints, factors: Floats) -> Floats:
    weights = np.zeros(starts[-1])
    for i in range(index.size):
        _add(rows, starts, unsigned(index[i]), factors[i], weights)
    return weights
