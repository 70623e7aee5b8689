"""Choosing a polynomial's degree by the margin, and an RBF's width on held-out rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from core.data.data import Data
from core.data.scaled import Scaling
from core.data.splits import folds, holdout
from core.errors import InvalidInput
from core.learners.svm.machines import FOLDS, fit_machines
from core.learners.svm.settings import MAX_DEGREE, MAX_GAMMA, Settings
from core.run import Run

Steps = list[dict[str, Any]]
T = TypeVar("T")

_WIDER = 1.01
_FACTORS = [2 ** (half / 2) for half in (0, 1, -1, 2, -2, 3, -3, 4, -4, -5, -6)]  # ties: the first
_MOST_ROWS, _ENOUGH_HELD_OUT = 20_000, 2000


def choose_degree(settings: Settings, data: Data, run: Run) -> tuple[Settings, Steps]:
    """Raise the degree until two steps in a row fail to widen the margin by 1%.

    So that margins compare, each kernel is divided by its mean diagonal. The division is folded
    into gamma and coef0, so the chosen settings give the same machine without a search.
    """
    rows, steps = Scaling.of(data, run).rows(data, run=run), []
    best, widest, failures = None, 0.0, 0
    for degree, part in enumerate(run.split([0.6**step for step in range(MAX_DEGREE)]), 1):
        if failures < 2:
            function = settings.changed(degree=degree).function
            size = float(np.average(function.diagonal(rows), weights=data.weights) or 1)
            root = size ** (1 / degree)
            gamma, coef0 = min(function.gamma / root, MAX_GAMMA), function.coef0 / root
            tried = settings.changed(degree=degree, gamma=gamma, coef0=coef0)
            plain = tried.changed(probability=False)
            model = _if_separable(partial(fit_machines, plain, data, part))
            margin = model.margin if model else None
            steps.append({"degree": degree, "margin": margin})
            if model and (best is None or (margin or 0) >= _WIDER * widest > 0):
                best, widest, failures = tried, margin or 0, 0
            elif best:
                failures += 1
        part.report(1)
    return best or tried, steps


def choose_sigma(settings: Settings, data: Data, run: Run) -> tuple[Settings, Steps]:
    """Try widths from an eighth of the default to four times it, all on the same held-out rows."""
    rng = run.rng()
    if data.rows > _MOST_ROWS:
        data = data.subset(holdout(data, _MOST_ROWS / data.rows, rng).test)
    splits = folds(data, FOLDS, rng)[: -(-_ENOUGH_HELD_OUT * FOLDS // data.rows)]
    splits = [split for split in splits if len(split.train) and len(split.test)]
    scaling, default = Scaling.of(data, run), (2 * settings.function.gamma) ** -0.5
    widths = [settings.changed(sigma=default * by, gamma=None).filled(0, 1) for by in _FACTORS]

    def loss(tried: Settings, run: Run) -> float:
        """The error rate, or the RMSE in deviations of the target."""
        total = weight = 0.0
        for (train, test), part in zip(splits, run.split([1] * len(splits) or [1]), strict=False):
            model = fit_machines(tried.changed(probability=False), data.subset(train), part)
            answers, y = model.predict(data.dense(test), part), data.y[test]
            if data.shape.classes:
                errors = answers.argmax(axis=1) != y
            else:
                errors = (scaling.scale_target(answers[:, 0]) - scaling.scale_target(y)) ** 2
            total, weight = total + data.weights[test] @ errors, weight + data.weights[test].sum()
        return float(total / (weight or 1)) ** (1 if data.shape.classes else 0.5)

    parts = run.split([1] * len(widths))
    losses = run.map(
        lambda place: _if_separable(partial(loss, widths[place], parts[place])), range(len(widths))
    )
    name = "error" if data.shape.classes else "relative_rmse"
    steps = [{"sigma": tried.sigma, name: own} for tried, own in zip(widths, losses, strict=True)]
    best = np.argmin([np.inf if own is None else own for own in losses])
    return widths[best], sorted(steps, key=lambda step: step["sigma"] or 0)


def _if_separable(work: Callable[[], T]) -> T | None:
    try:
        return work()
    except InvalidInput as error:
        if error.code != "not_separable":
            raise
        return None
