"""Logistic regression by L-BFGS, started from each class's own block of the Hessian.

With two classes that block is the whole Hessian, so the first steps are Newton's. The
recursion is Nocedal and Wright (2006), Numerical Optimization, algorithm 7.4.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve

from core.arrays import Floats, Ints
from core.learners.linear.block import Block
from core.learners.linear.design import Design
from core.learners.linear.solve import MAX_STEPS, factor, report_step, warn_unfinished
from core.run import Run

_TOLERANCE = 1e-8
"""The fit ends when a step promises to lower the mean loss by less than this."""
_MOST_REMEMBERED, _REMEMBERED_CELLS = 20, 4_000_000
_MOST_HESSIAN_CELLS = 250_000
_REFRESHED_AT = (0, 2, 4, 8, 16, 32, 64, 128, 256, 512)


@dataclass(frozen=True)
class Logistic:
    """Weighted log loss, plus half of each coefficient's square times its penalty."""

    design: Design
    labels: Ints
    """From 0 to `classes`. Two classes share one line of coefficients: that of the second."""
    classes: int
    weights: Floats
    penalties: Floats
    run: Run

    def minimise(self) -> Floats:
        totals = np.log(np.bincount(self.labels, self.weights, self.classes))
        at = np.zeros((1 if self.classes == 2 else self.classes, self.design.width))
        at[:, 0] = totals[1] - totals[0] if self.classes == 2 else totals - totals.mean()
        loss, slope = self._evaluate(at)
        enough = _TOLERANCE * float(self.weights.sum())
        memory = min(max(_REMEMBERED_CELLS // at.size, 3), _MOST_REMEMBERED)
        history: deque[tuple[Floats, Floats, float]] = deque(maxlen=memory)
        for step in range(MAX_STEPS):
            report_step(step, self.run)
            if step in _REFRESHED_AT:
                inverse = self._inverse_hessian(at)
                if step <= 4:
                    history.clear()
            move = _direction(slope, history, inverse)
            while (promise := -float(np.vdot(slope, move))) > enough:
                new_loss, new_slope = self._evaluate(at + move)
                if new_loss <= loss - 1e-4 * promise:
                    break
                move /= 3
            else:
                return at + move
            change = new_slope - slope
            if (curvature := float(np.vdot(move, change))) > 0:
                history.append((move, change, curvature))
            at, loss, slope = at + move, new_loss, new_slope
        warn_unfinished(self.run)
        return at

    def _chances(self, block: Block, at: Floats) -> tuple[Floats, Floats]:
        """`[line of coefficients, row]`: the class's probability; and each row's loss."""
        scores, labels = block.times(at), self.labels[block.rows]
        if self.classes == 2:
            top = np.maximum(scores[0], 0)
            own, sums = scores[0] * labels, np.exp(-top)
        else:
            top = scores.max(axis=0)
            own, sums = scores[labels, np.arange(len(labels))], np.zeros(len(labels))
        scores -= top
        sums += np.exp(scores, out=scores).sum(axis=0)
        scores *= 1 / sums
        return scores, np.log(sums) + top - own

    def _evaluate(self, at: Floats) -> tuple[float, Floats]:
        def work(block: Block) -> Floats:
            weights, labels = self.weights[block.rows], self.labels[block.rows]
            chances, losses = self._chances(block, at)
            if self.classes == 2:
                chances -= labels
            else:
                chances[labels, np.arange(len(labels))] -= 1
            chances *= weights
            return np.append(block.sums(chances), weights @ losses)

        sums, pull = self.design.total(work, self.run, len(at), again=True), self.penalties * at
        return float(sums[-1] + np.vdot(pull, at) / 2), sums[:-1].reshape(at.shape) + pull

    def _inverse_hessian(self, at: Floats) -> Callable[[Floats], Floats]:
        """Of each class's block or, where those would be too large, of the diagonal."""
        whole = at.size * self.design.width <= _MOST_HESSIAN_CELLS

        def work(block: Block) -> Floats:
            chances = self._chances(block, at)[0]
            bends = (chances * (1 - chances) + 1e-10) * self.weights[block.rows]
            return (
                np.array([block.gram(each) for each in bends]) if whole else block.diagonal(bends)
            )

        found = self.design.total(work, self.run, len(at))
        if not whole:
            return lambda slope: slope / (found + self.penalties)
        identity = np.eye(self.design.width)
        factors = [factor(each, self.penalties) for each in found]
        inverses = np.array([cho_solve(each, identity, check_finite=False) for each in factors])
        return lambda slope: (inverses @ slope[:, :, None])[:, :, 0]


def _direction(
    slope: Floats,
    history: deque[tuple[Floats, Floats, float]],
    inverse: Callable[[Floats], Floats],
) -> Floats:
    def solved(vector: Floats) -> Floats:
        """Adding the same to every class changes no probability, so no step does that."""
        found = inverse(vector)
        return found - found.mean(axis=0) if len(found) > 1 else found

    move, shares = -slope, []
    for moved, change, curvature in reversed(history):
        shares.append(np.vdot(moved, move) / curvature)
        move -= shares[-1] * change
    move = solved(move)
    if history:
        _, change, curvature = history[-1]
        move *= curvature / np.vdot(change, solved(change))
    for moved, change, curvature in history:
        move += (shares.pop() - np.vdot(change, move) / curvature) * moved
    return move
