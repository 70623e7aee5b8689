"""Fitting the machines of one model: one for regression, or one for each pair of classes."""

import math
from dataclasses import dataclass

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.data.data import Data
from core.data.scaled import Scaled, Scaling
from core.data.splits import folds
from core.errors import InvalidInput, TooLarge
from core.learners.svm.basis import MAX_TERMS, Basis
from core.learners.svm.descent import CHUNK
from core.learners.svm.kernels import LARGEST
from core.learners.svm.matrix import Matrix
from core.learners.svm.model import Machines, Summary
from core.learners.svm.probability import fit_sigmoid
from core.learners.svm.problem import Limits, Problem, Solution
from core.learners.svm.settings import Settings
from core.learners.svm.spaces import KernelSpace, LinearSpace, LowRankSpace, Space
from core.run import Run

MAX_COEFFICIENTS = 50_000_000
FOLDS = 5

_ENOUGH_HELD_OUT = 500  # rows of a pair's rarer class, after which no further fold is fitted
_MOST_CALIBRATED = 1000  # pairs; among more, all take the median slope of a quarter as many


def fit_machines(settings: Settings, data: Data, run: Run) -> Machines:
    """Fit with filled settings, on rows whose weights are all positive."""
    scaling = Scaling.of(data, run)
    order = np.argsort(data.labels, kind="stable")  # so that what a machine uses lies together
    weights = data.weights[order]
    space = _space(settings, scaling, scaling.rows(data, order, run), weights, run)
    present = np.flatnonzero(data.class_weights()) if data.shape.classes else np.empty(0, np.int64)
    _require_room(space, len(present), data.rows)

    calibrated = settings.probability and len(present) > 1
    splits = folds(data, FOLDS, run.rng()) if calibrated else []
    masks = [(np.isin(order, train), np.isin(order, test)) for train, test in splits]
    fitter = _Fitter(settings, weights, space, masks)
    if data.shape.classes:
        ends = np.cumsum(np.bincount(data.labels))[present]
        fitted = fitter.pairs(np.split(np.arange(data.rows), ends[:-1]), run)
    else:
        fitted = [(fitter.regression(scaling.scale_target(data.y), run), np.array([1.0, 0.0]))]

    solutions = [solution for solution, _ in fitted]
    used = np.zeros(data.rows, np.bool_)
    for solution in solutions:
        used[solution.support] = True
    summary = Summary(
        support_vectors=int(used.sum()),
        converged=all(each.converged for each in solutions),
        steps=sum(each.steps for each in solutions),
        solvers=sorted({each.solver for each in solutions}),
    )
    figures = [(s.bias, *sigmoid, max(s.objective, 0), len(s.support)) for s, sigmoid in fitted]
    table = np.array(figures).reshape(-1, 5).T.copy()
    return Machines(settings, summary, scaling, present, space.form(solutions), table)


def _space(settings: Settings, scaling: Scaling, rows: Scaled, weights: Floats, run: Run) -> Space:
    run.report(0)
    if settings.kernel == "linear":
        return LinearSpace(rows, _basis(settings, scaling, rows, weights, run))
    function = settings.function
    if function.degree and function.diagonal(rows).max() > LARGEST:
        raise InvalidInput(
            "kernel_overflow",
            f"The polynomial kernel of degree {function.degree} exceeds {LARGEST:g} on some row. "
            "Lower degree, gamma or coef0, or use the kernel 'rbf'.",
        )
    if settings.approximation == "none":
        return KernelSpace(Matrix.of(function, rows, run))
    chances = np.maximum(weights / weights.sum(), 1e-300)
    count = min(settings.landmarks, len(weights))
    landmarks = run.rng().choice(len(weights), count, replace=False, p=chances)
    return LowRankSpace.of(rows, function, landmarks)


def _basis(settings: Settings, scaling: Scaling, rows: Scaled, weights: Floats, run: Run) -> Basis:
    levels = np.linspace(0, 1, settings.knots_in_use)
    knots = np.empty((rows.numbers.shape[1], len(levels)))
    basis = Basis(settings.basis, settings.power, knots, scaling)
    most = min(MAX_TERMS, 4 * CHUNK // len(weights)) if settings.hard_margin else MAX_TERMS
    if basis.kind and basis.terms > most:
        raise TooLarge(
            "too_many_terms",
            f"This basis has {basis.terms:,} terms, and the limit is {most:,}. Lower degree or "
            "knots, name fewer features, or use the kernel 'poly' or 'rbf'.",
        )
    for own, column in zip(knots, rows.numbers.T, strict=True):
        if basis.kind == "spline":
            own[:] = np.quantile(column, levels, method="inverted_cdf", weights=weights)
            run.report(0)
    return basis


def _require_room(space: Space, classes: int, rows: int) -> None:
    each = 0 if isinstance(space, KernelSpace) else int(space.starts[-1])
    most = max(rows * (classes - 1), each * classes * (classes - 1) // 2)
    if classes > 2 and most > MAX_COEFFICIENTS:
        raise TooLarge(
            "too_many_machines",
            f"A machine for each pair of {classes:,} classes may need {most:,} coefficients here, "
            f"and the limit is {MAX_COEFFICIENTS:,}. Merge rare classes, or use another algorithm.",
        )


@dataclass(frozen=True)
class _Fitter:
    settings: Settings
    weights: Floats
    space: Space
    splits: list[tuple[Bools, Bools]]
    """For calibration: the rows that each fold trains on, and those that it holds out."""

    def regression(self, y: Floats, run: Run) -> Solution:
        costs = (self.settings.C or 1.0) * self.weights
        return self._solve(Problem(np.arange(len(y)), y, -costs, costs, self.settings.epsilon), run)

    def pairs(self, classes: list[Ints], run: Run) -> list[tuple[Solution, Floats]]:
        """Each class against every later one."""
        parts = run.split([*range(len(classes) - 1, 0, -1)] or [1])

        pairs = math.comb(len(classes), 2)
        stride = 4 * pairs // _MOST_CALIBRATED if pairs > _MOST_CALIBRATED else 1

        def against_later(first: int) -> list[tuple[Solution, Floats | None]]:
            later = classes[first + 1 :]
            sampled = [(2 * first + at) % stride == 0 for at in range(len(later))]
            tasks = zip(later, sampled, parts[first].split([1] * len(later)), strict=True)
            return run.map(lambda task: self._pair(classes[first], *task), tasks)

        fitted = [pair for own in run.map(against_later, range(len(classes) - 1)) for pair in own]
        parts[0].report(1)
        slopes = [sigmoid[0] for _, sigmoid in fitted if sigmoid is not None]
        usual = np.array([np.median(slopes or [1.0]), 0.0])
        return [(found, usual if own is None or stride > 1 else own) for found, own in fitted]

    def _pair(
        self, first: Ints, second: Ints, calibrated: bool, run: Run
    ) -> tuple[Solution, Floats | None]:
        """A machine that is positive for the second class's rows, and its sigmoid if asked."""
        rows = np.concatenate([first, second])
        signs = np.where(rows < second[0], -1.0, 1.0)
        costs = (self.settings.C or 1.0) * self.weights[rows] * signs
        problem = Problem(rows, signs, np.minimum(costs, 0), np.maximum(costs, 0), 0.0)
        splits = self.splits[: -(-_ENOUGH_HELD_OUT * FOLDS // min(len(first), len(second)))]
        if not (splits and calibrated):
            return self._solve(problem, run), None

        whole, *parts = run.split([1] * (1 + len(splits)))
        solution = self._solve(problem, whole)
        decisions = np.full(len(rows), np.nan)
        for (train, test), part in zip(splits, parts, strict=True):
            own, held = problem.part(train[rows]), test[rows]
            if held.any() and len(np.unique(own.y)) == 2:
                found = self._solve(own, part)
                decisions[held] = self.space.decide(found, rows[held], part) + found.bias
            part.report(1)
        known, centred = ~np.isnan(decisions), self.settings.hard_margin
        weights = self.weights[rows[known]]
        return solution, fit_sigmoid(decisions[known], signs[known], weights, centred)

    def _solve(self, problem: Problem, run: Run) -> Solution:
        settings = self.settings
        steps = settings.max_passes * max(len(problem.rows), 10_000)
        limits = Limits(settings.tolerance, steps, settings.hard_margin)
        solution = self.space.solve(problem, limits, run)
        run.report(1)
        return solution
