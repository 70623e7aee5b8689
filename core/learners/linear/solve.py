"""Penalised least squares: directly while X is narrow, by conjugate gradients when it is wide."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky

from core.arrays import Floats
from core.data.data import Data
from core.learners.linear.design import Design
from core.learners.linear.loss import DIAGONAL, WHOLE, Loss, Targets
from core.run import Run

MAX_STEPS = 1000
_WIDEST_DIRECT = 1000
_LEAST_RIDGE = 1e-11
"""Of the total weight. It decides between collinear columns, and moves little else."""


def penalties(design: Design, weights: Floats, ridge: float) -> Floats:
    """What is added to the diagonal of X'WX. The intercept is free."""
    found = np.full(design.width, max(ridge, _LEAST_RIDGE * float(weights.sum())))
    found[0] = 0.0
    return found


def factor(gram: Floats, added: Floats) -> Floats:
    """The U with U'U = the lower triangle `gram` plus `added` on its diagonal. Overwrites it."""
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += added + 1e-13 * diagonal
    return np.asarray(cholesky(gram.T, overwrite_a=True, check_finite=False))


@dataclass(frozen=True)
class Squares:
    """What one pass over the rows tells of a regression on their values or classes' indicators."""

    design: Design
    weights: Floats
    sums: Floats
    """`[output, column]`: X'W times each target less its `centre`."""
    gram: Floats
    """X'WX; for a wide X, one line that holds its diagonal."""

    @classmethod
    def of(cls, data: Data, classes: Floats, centre: float, run: Run) -> Self:
        design = Design.of(data, run)
        at = np.zeros((len(classes) or 1, design.width))
        at[:, 0] = centre
        loss = Loss(
            design, Targets(data.y, data.weights, classes, logistic=False), run, again=False
        )
        found = loss.at(at, WHOLE if design.width <= _WIDEST_DIRECT else DIAGONAL)
        return cls(design, data.weights, -found.slope, found.curvature[0])

    @property
    def diagonal(self) -> Floats:
        return self.gram.diagonal() if len(self.gram) > 1 else self.gram[0]

    def solve(self, right: Floats, ridge: float, run: Run) -> Floats:
        """The B `[output, column]` for which B (X'WX + ridge) = `right`. Uses up `gram`."""
        added = penalties(self.design, self.weights, ridge)
        if self.design.width <= _WIDEST_DIRECT:
            root = factor(self.gram, added), False
            return np.ascontiguousarray(cho_solve(root, right.T, check_finite=False).T)
        from scipy.sparse.linalg import LinearOperator, cg

        loss = Loss(self.design, Targets(np.empty(0), self.weights, np.empty(0), False), run)

        def product(flat: Floats) -> Floats:
            b = flat.reshape(right.shape)
            return (loss.at(b).slope + added * b).ravel()

        unit = float(np.abs(right).max()) or 1.0  # so that no square vanishes
        spread, size = np.tile(self.diagonal + added, len(right)), (right.size, right.size)
        steps = iter(range(1, MAX_STEPS + 1))
        found, unfinished = cg(
            LinearOperator(size, product, dtype=np.float64),
            right.ravel() / unit,
            rtol=1e-8,
            maxiter=MAX_STEPS,
            M=LinearOperator(size, lambda flat: flat / spread, dtype=np.float64),
            callback=lambda _: report_step(next(steps), run),
        )
        if unfinished:
            warn_unfinished(run)
        return np.asarray(found, np.float64).reshape(right.shape) * unit


def report_step(step: int, run: Run) -> None:
    """How many steps a solver needs is not known ahead; most need a few dozen."""
    run.report(step / (step + 20))


def warn_unfinished(run: Run) -> None:
    run.warn(
        "not_converged",
        f"The linear fit had not converged after {MAX_STEPS:,} steps. More ridge (or, for lda, "
        "shrinkage) makes it converge sooner.",
    )
