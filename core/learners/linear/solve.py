"""Penalised least squares: directly while X is narrow, by conjugate gradients when it is wide."""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from core.arrays import Floats
from core.learners.linear.design import Design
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


def factor(gram: Floats, added: Floats) -> Any:
    """For `cho_solve`: the upper triangle `gram` with `added` on its diagonal. Overwrites it."""
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += added + 1e-13 * diagonal
    return cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)


def solve(design: Design, weights: Floats, ridge: float, sums: Floats, run: Run) -> Floats:
    """The B `[output, column]` for which B (X'WX + ridge) = `sums`."""
    added, outputs = penalties(design, weights, ridge), len(sums)
    if design.width <= _WIDEST_DIRECT:
        gram = design.total(lambda block: block.gram(weights[block.rows]), run)
        return np.ascontiguousarray(cho_solve(factor(gram, added), sums.T, check_finite=False).T)

    from scipy.sparse.linalg import LinearOperator, cg

    def product(flat: Floats) -> Floats:
        b = flat.reshape(sums.shape)
        found = design.total(lambda x: x.sums(x.times(b) * weights[x.rows]), run, outputs)
        return (found + added * b).ravel()

    diagonal = design.total(lambda block: block.diagonal(weights[None, block.rows]), run) + added
    spread, size = np.tile(diagonal[0], outputs), (sums.size, sums.size)
    steps = iter(range(1, MAX_STEPS + 1))
    found, unfinished = cg(
        LinearOperator(size, product, dtype=np.float64),
        sums.ravel(),
        rtol=1e-8,
        maxiter=MAX_STEPS,
        M=LinearOperator(size, lambda flat: flat / spread, dtype=np.float64),
        callback=lambda _: report_step(next(steps), run),
    )
    if unfinished:
        warn_unfinished(run)
    return np.asarray(found, np.float64).reshape(sums.shape)


def report_step(step: int, run: Run) -> None:
    """How many steps a solver needs is not known ahead; most need a few dozen."""
    run.report(step / (step + 20))


def warn_unfinished(run: Run) -> None:
    run.warn(
        "not_converged",
        f"The linear fit had not converged after {MAX_STEPS:,} steps. More ridge (or, for lda, "
        "shrinkage) makes it converge sooner.",
    )
