"""Penalised least squares: directly while X is narrow, by conjugate gradients when it is wide."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from core.arrays import Floats
from core.learners.linear.block import Block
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


def solve(
    design: Design, weights: Floats, ridge: float, right: Callable[[Block], Floats], run: Run
) -> Floats:
    """The B `[output, column]` for which B (X'WX + ridge) is the total of `right`."""
    added = penalties(design, weights, ridge)
    if design.width > _WIDEST_DIRECT:
        return _iterate(design, weights, added, design.total(right, run), run)
    both = design.total(lambda x: np.concatenate([x.gram(weights[x.rows]), right(x)]), run)
    gram, sums = both[: design.width], both[design.width :]
    return np.ascontiguousarray(cho_solve(factor(gram, added), sums.T, check_finite=False).T)


def _iterate(design: Design, weights: Floats, added: Floats, sums: Floats, run: Run) -> Floats:
    from scipy.sparse.linalg import LinearOperator, cg

    outputs, unit = len(sums), float(np.abs(sums).max()) or 1.0  # so that no square vanishes

    def product(flat: Floats) -> Floats:
        b = flat.reshape(sums.shape)
        found = design.total(
            lambda x: x.sums(x.times(b) * weights[x.rows]), run, outputs, again=True
        )
        return (found + added * b).ravel()

    diagonal = design.total(lambda block: block.diagonal(weights[None, block.rows]), run) + added
    spread, size = np.tile(diagonal[0], outputs), (sums.size, sums.size)
    steps = iter(range(1, MAX_STEPS + 1))
    found, unfinished = cg(
        LinearOperator(size, product, dtype=np.float64),
        sums.ravel() / unit,
        rtol=1e-8,
        maxiter=MAX_STEPS,
        M=LinearOperator(size, lambda flat: flat / spread, dtype=np.float64),
        callback=lambda _: report_step(next(steps), run),
    )
    if unfinished:
        warn_unfinished(run)
    return np.asarray(found, np.float64).reshape(sums.shape) * unit


def report_step(step: int, run: Run) -> None:
    """How many steps a solver needs is not known ahead; most need a few dozen."""
    run.report(step / (step + 20))


def warn_unfinished(run: Run) -> None:
    run.warn(
        "not_converged",
        f"The linear fit had not converged after {MAX_STEPS:,} steps. More ridge (or, for lda, "
        "shrinkage) makes it converge sooner.",
    )
