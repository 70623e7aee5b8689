"""Sequential minimal optimisation, on one small working set at a time.

Each round takes the rows that most violate the optimality conditions, improves their multipliers
on their own block of the kernel matrix, and then brings every row's residual up to date (Wen et
al. 2018, ThunderSVM, JMLR 19).
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, unsigned
from core.errors import InvalidInput
from core.learners.svm.kernels import aligned, take
from core.learners.svm.matrix import Matrix, Product, among
from core.learners.svm.problem import Limits, Problem, Solution, slopes
from core.run import Run

WORKING_SET = 512
NARROWEST = 1e-3
"""The least hard margin, as a share of the rows' length: float32 cannot resolve a narrower one."""

_PLACE = WORKING_SET - 1  # the low bits of a key
_STEPS_A_ROUND = 20 * WORKING_SET
_STEPS_FOR_BLOCK = 100  # the least that a round counts as, so that the limit on steps is near
_FEWEST_TO_SHRINK = 2000


def smo(matrix: Matrix, problem: Problem, limits: Limits, run: Run) -> Solution:
    ceiling = np.inf
    if limits.hard_margin:
        # The objective is 1 / (2·margin²), and no optimal multiplier exceeds it.
        length = max(matrix.function.diagonal(take(matrix.rows, problem.rows)).mean(), 1e-12)
        ceiling = 1 / (2 * NARROWEST**2 * length)
        low, high = (2 * ceiling * np.sign(bound) for bound in (problem.low, problem.high))
        problem = problem._replace(low=low, high=high)
    solver = _Solver(matrix, limits, ceiling, run, len(problem.y))
    b = np.zeros(len(problem.y))
    solve = solver.solve if len(b) > WORKING_SET else solver.solve_small
    residuals, bias, converged = solve(problem, b, problem.y)
    objective = _objective(problem, b, residuals)
    if limits.hard_margin and (objective > ceiling or not converged):
        raise InvalidInput(
            "not_separable",
            "No hard margin was found: with this kernel the classes are not separable (for "
            "regression: not every row fits within epsilon). Leave hard_margin out to allow "
            "errors, or try a more flexible kernel. Equal rows with different targets never "
            "separate.",
        )
    used = b != 0
    return Solution(problem.rows[used], b[used], bias, objective, solver.steps, converged, "smo")


@kernel
def _objective(problem: Problem, b: Floats, residuals: Floats) -> float:
    total = 0.0
    for i in range(b.size):
        total += b[i] * (problem.y[i] + residuals[i]) / 2 - problem.epsilon * abs(b[i])
    return total


@dataclass
class _Solver:
    matrix: Matrix
    limits: Limits
    ceiling: float
    run: Run
    size: int
    steps: int = 0

    def solve(self, problem: Problem, b: Floats, start: Floats) -> tuple[Floats, float, bool]:
        """Improve the multipliers `b`, whose residuals are `start`. Also: bias, and if optimal."""
        count, limits = len(b), self.limits
        product = Product(self.matrix, problem.rows)
        residuals = product.values
        residuals[:] = start
        moved: Ints = np.empty(0, np.int64)
        rise, fall = np.empty(count), np.empty(count)
        while True:
            self.run.report(self.steps / (self.steps + self.size))
            chosen, top, bottom, hopeful = _choose(problem, b, residuals, moved, rise, fall)
            converged = top - bottom <= limits.tolerance
            if converged or self._gives_up(problem, b, residuals):
                return residuals, _bias(rise, fall, top, bottom), converged
            if count > _FEWEST_TO_SHRINK and hopeful < count / 2:
                # Shrinking: solve for the rows that could still move, then check the others.
                chosen = np.flatnonzero((rise >= bottom) | (fall <= top))
                after = b[chosen]
                self.solve(problem.part(chosen), after, residuals[chosen])
                changed = after != b[chosen]
                moved, changes = chosen[changed], (b[chosen] - after)[changed]
                b[chosen] = after
            else:
                goal = max(limits.tolerance / 2, (top - bottom) / 5)
                values, centre = among(self.matrix, problem.rows[chosen]), (top + bottom) / 2
                moved, changes, steps = _improve(
                    values, problem, b, residuals, chosen, centre, goal
                )
                self.steps += steps
            product.add(problem.rows[moved], changes, self.run)

    def solve_small(self, problem: Problem, b: Floats, start: Floats) -> tuple[Floats, float, bool]:
        """The same for rows that fit in one block. Many classes make thousands of such problems."""
        residuals, tolerance = start.copy(), self.limits.tolerance
        values = among(self.matrix, problem.rows)
        while True:
            steps, bias, violation = _improve_all(values, problem, b, residuals, tolerance / 2)
            self.steps += steps
            if violation <= tolerance or self._gives_up(problem, b, residuals):
                return residuals, bias, violation <= tolerance
            self.run.report(self.steps / (self.steps + self.size))

    def _gives_up(self, problem: Problem, b: Floats, residuals: Floats) -> bool:
        unbounded = self.limits.hard_margin and _objective(problem, b, residuals) > self.ceiling
        return unbounded or self.steps >= self.limits.steps


@kernel
def _improve_all(
    matrix: Array, problem: Problem, b: Floats, residuals: Floats, goal: float
) -> tuple[int, float, float]:
    """A round on every row: the steps, and then the bias and the largest violation."""
    everyone, rise, fall = np.arange(b.size), np.empty(b.size), np.empty(b.size)
    _, top, bottom, _ = _choose(problem, b, residuals, everyone[:0], rise, fall)
    centre = _bias(rise, fall, top, bottom)
    if top - bottom <= goal:
        return 0, centre, top - bottom
    moved, changes, steps = _improve(matrix, problem, b, residuals, everyone, centre, goal)
    for k in range(moved.size):
        line, change = matrix[moved[k]], changes[k]
        for i in range(b.size):
            residuals[i] += change * line[i]
    _, top, bottom, _ = _choose(problem, b, residuals, everyone[:0], rise, fall)
    return steps, _bias(rise, fall, top, bottom), top - bottom


@kernel
def _choose(
    problem: Problem, b: Floats, residuals: Floats, moved: Ints, rise: Floats, fall: Floats
) -> tuple[Ints, float, float, int]:
    """The next working set, the steepest rise and fall, and how many rows could pair with those.

    Rows that just moved and are still free stay, which stops zigzagging. For the rest, rows are
    dealt into hands and each hand gives its steepest: nearly the worst overall, without a sort.
    """
    for i in range(b.size):
        rise[i], fall[i] = slopes(problem, i, b[i], residuals[i])
    room = WORKING_SET if b.size > 4 * WORKING_SET else WORKING_SET // 2  # a block is not free
    chosen, taken, size = np.empty(room, np.int64), np.zeros(b.size, np.bool_), 0
    for i in moved:
        if rise[i] == fall[i] and size < room // 2:
            chosen[size], taken[i] = i, True
            size += 1
    hands = min((room - size) // 2, b.size)
    steepest, holders = np.full((2, hands), -np.inf), np.zeros((2, hands), np.int64)
    for start in range(0, b.size, hands):
        _keep_steepest(rise[start : start + hands], 1.0, start, steepest[0], holders[0])
        _keep_steepest(fall[start : start + hands], -1.0, start, steepest[1], holders[1])
    top, bottom = -np.inf, np.inf
    for hand in range(hands):
        top, bottom = max(top, steepest[0, hand]), min(bottom, -steepest[1, hand])
    for hand in range(hands):
        for i in (holders[0, hand], holders[1, hand]):
            if not taken[i] and (rise[i] > bottom or fall[i] < top):
                chosen[size], taken[i] = i, True
                size += 1
    hopeful = 0
    for i in range(b.size):
        hopeful += (rise[i] >= bottom) | (fall[i] <= top)
    return chosen[:size], top, bottom, hopeful


@kernel
def _bias(rise: Floats, fall: Floats, top: float, bottom: float) -> float:
    """The mean slope of the free multipliers; failing those, the middle of what is allowed."""
    total, free = 0.0, 0
    for i in range(rise.size):
        if rise[i] == fall[i]:
            total, free = total + rise[i], free + 1
    if free:
        return total / free
    return top if np.isinf(bottom) else bottom if np.isinf(top) else (top + bottom) / 2


@inlined
def _keep_steepest(values: Floats, sign: float, start: int, best: Floats, holders: Ints) -> None:
    for hand in range(values.size):
        value, held, holder = sign * values[hand], best[hand], holders[hand]
        best[hand] = value if value > held else held
        holders[hand] = start + hand if value > held else holder


@kernel
def _improve(
    matrix: Array,
    problem: Problem,
    b: Floats,
    residuals: Floats,
    chosen: Ints,
    centre: float,
    goal: float,
) -> tuple[Ints, Floats, int]:
    """Step on the chosen rows until none violates by `goal`: who moved, how far back, the steps.

    `matrix` is their block of K. Pairs are chosen by second-order gain: Fan, Chen and Lin (2005),
    JMLR 6, WSS 2. Slopes are float32 offsets from `centre`; their rounding ends with the round.
    """
    width, before = matrix.shape[1], np.empty(chosen.size)
    own, diagonal, up, down = aligned(width), aligned(width), aligned(width), aligned(width)
    for k in range(width):
        own[k], diagonal[k], up[k], down[k] = 0, 0, -np.inf, np.inf
        if k < chosen.size:
            own[k], diagonal[k] = residuals[chosen[k]] - centre, matrix[k, k]
            before[k] = b[chosen[k]]
            up[k], down[k] = slopes(problem, chosen[k], before[k], 0.0)

    i, steps = _shift(own, up, matrix, 0, 0, 0.0), 0
    while steps < _STEPS_A_ROUND:
        top = own[i] + up[i]
        j, violation = _partner(own, down, diagonal, matrix, i, top)
        steps += 1
        if violation < goal:
            break
        one, other = chosen[i], chosen[j]
        ceiling = 0.0 if b[one] < 0 else problem.high[one]  # the slope changes at zero
        floor = 0.0 if b[other] > 0 else problem.low[other]
        curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * matrix[i, j], 1e-12)
        length = min((top - own[j] - down[j]) / curvature, ceiling - b[one], b[other] - floor)
        b[one] = ceiling if length == ceiling - b[one] else b[one] + length
        b[other] = floor if length == b[other] - floor else b[other] - length
        up[i], down[i] = slopes(problem, one, b[one], 0.0)
        up[j], down[j] = slopes(problem, other, b[other], 0.0)
        i = _shift(own, up, matrix, i, j, length)

    moved, changes, size = np.empty_like(chosen), np.empty(chosen.size), 0
    for k in range(chosen.size):
        moved[size], changes[size] = chosen[k], before[k] - b[chosen[k]]
        size += changes[size] != 0
    return moved[:size], changes[:size], max(steps, _STEPS_FOR_BLOCK)


@inlined
def _shift(own: Array, up: Array, matrix: Array, i: int, j: int, length: float) -> int:
    """Apply a step to the residuals, and find the steepest rise."""
    best, factor = np.int32(-(2**31)), np.float32(length)
    for k in range(own.size):
        own[k] -= factor * (matrix[unsigned(i), k] - matrix[unsigned(j), k])
        best = max(best, _key(own[k] + up[k], k))
    return int(best & _PLACE)


@inlined
def _partner(
    own: Array, down: Array, diagonal: Array, matrix: Array, i: int, top: float
) -> tuple[int, float]:
    """The row that gains most by falling as `i` rises, and the largest violation against `i`."""
    best, worst, mine = np.int32(-(2**31)), np.int32(0), diagonal[i]
    for k in range(own.size):
        slope, shared = top - (own[k] + down[k]), matrix[unsigned(i), k]
        curvature = max(mine + diagonal[k] - shared - shared, np.float32(1e-12))
        best = max(best, _key(slope * abs(slope) / curvature, k))
        worst = max(worst, np.float32(slope).view(np.int32))
    return int(best & _PLACE), float(np.int32(worst).view(np.float32))


@inlined
def _key(value: float, place: int) -> np.int32:
    """An integer that sorts as the value does and ends in its place: its maximum vectorises."""
    bits = np.float32(value).view(np.int32)
    return np.int32((bits ^ (bits >> 31 & 0x7FFFFFFF)) & ~_PLACE | place)
