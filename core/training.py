"""The whole of training: a typed table in; a predictor, and an honest account of it, out."""

import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, Field

from core.assess.default_validation import choose_validation
from core.assess.duplicates import copies
from core.assess.figures import Figures, assess
from core.assess.folds import Fold, Held, Pool, do_nothing, fit_fold
from core.assess.goal import Goal
from core.assess.labels import positive_index, require_classes
from core.assess.metrics import Metric, metrics_of
from core.assess.postprocess import Postprocessor
from core.assess.validation import Bootstrap, Method, NoValidation
from core.assess.warnings import large_weights, leaks, missed_class, no_skill, rare_classes, undated
from core.data.data import Data
from core.data.schema import Label, Schema
from core.data.splits import Split
from core.data.table import Roles, encode_table, usable_rows
from core.errors import Notice
from core.explain.dependence import partial_dependence
from core.explain.explainer import Explainer
from core.explain.importance import permutation_importance
from core.explain.results import Dependence, Importance
from core.learner import Learner, Model
from core.predictor import Predictor
from core.run import Run


class ValidationUsed(BaseModel, extra="allow"):
    """The method with its parameters, and why it was used."""

    method: str
    reason: str


class Assessment(Figures):
    validation: ValidationUsed
    importance: list[Importance] = Field(default=[], description="Most important first.")
    dependence: list[Dependence] = Field(
        default=[], description="How the mean prediction moves with each important feature."
    )


@dataclass(frozen=True)
class Prepared:
    """All that is settled before any fit. One table, goal and seed give the same in any process."""

    schema: Schema
    data: Data
    goal: Goal
    validation: Method
    reason: str
    splits: list[Split]
    post: Postprocessor
    """The job's bounds and decision rule, before any calibration."""
    warnings: list[Notice]
    encoding_seconds: float

    @property
    def metric(self) -> Metric:
        return self.goal.metric or metrics_of(self.data.shape.task)[0]


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    rows: int
    positive_class: Label | None
    assessment: Assessment
    warnings: list[Notice]
    fit_seconds: float
    """The final fit, from typed table to model."""


def train(table: pa.Table, roles: Roles, learner: Learner, goal: Goal, run: Run) -> Trained:
    """Fit on all rows, and assess by fitting again without some. Only the seed joins the two."""
    prepared = prepare(table, roles, goal, run)
    count = len(prepared.splits)
    fitting, validating, assessing = run.split(
        [1, count, 0.1 * count], ["fitting", "validating", "assessing"]
    )
    started = time.perf_counter()
    model = learner.fit(prepared.data, fitting)
    seconds = time.perf_counter() - started
    folds = fit_folds(prepared, learner, validating)
    return finish(prepared, learner, model, folds, assessing, seconds)


def prepare(table: pa.Table, roles: Roles, goal: Goal, run: Run) -> Prepared:
    """It leaves the run's progress alone."""
    started = time.perf_counter()
    table, _, warnings = usable_rows(table, roles)
    schema, data, _ = encode_table(table, roles)
    encoding = time.perf_counter() - started

    classes, totals = schema.classes, data.class_weights()
    require_classes(schema.target, len(classes))
    goal.require_fit(roles.task, len(classes))
    positive = positive_index(classes, goal.positive_class, totals)
    post = Postprocessor(schema, positive, goal.rule(classes, totals, positive), do_nothing(data))

    validation, reason = (
        (goal.validation, "It was asked for.")
        if goal.validation
        else choose_validation(table, roles)
    )
    validation.require_rows(data.rows)
    links = validation.links(table)
    if not links and not isinstance(validation, NoValidation) and (links := copies(data)):
        repeats = data.rows - int(links.keys.max()) - 1
        reason += f" {repeats:,} rows repeat another's features, and are held out with it."
    data = replace(data, links=links)
    splits = validation.splits(data, run.rng())
    warnings += undated(validation, data) + large_weights(data, roles.weight)
    warnings += rare_classes(schema, data)
    return Prepared(schema, data, goal, validation, reason, splits, post, warnings, encoding)


def fit_folds(prepared: Prepared, learner: Learner, run: Run) -> list[Fold]:
    tasks = zip(prepared.splits, run.split([1] * len(prepared.splits) or [1]), strict=False)
    return run.map(lambda task: fit_fold(learner, prepared.data, *task), tasks)


def finish(
    prepared: Prepared,
    learner: Learner,
    model: Model,
    held: Sequence[Held],
    run: Run,
    fit_seconds: float = 0.0,
    *,
    fair: Sequence[Held] = (),
    importance: list[Importance] | None = None,
    dependence_seconds: float = 0.5,
) -> Trained:
    """Calibrate, score and explain `model` by `held`, which may cover only some folds or rows.

    If those rows helped to choose it, a search hands in `fair` answers to give the figures. It has
    no folds' models, so it brings the `importance` too.
    """
    schema, data, positive = prepared.schema, prepared.data, prepared.post.positive
    assessing, shuffling, varying = run.split([2, 3, 1], [run.stage, "explaining", "explaining"])
    pool = Pool.of(data, held, assessing.rng()) if held else None

    def score() -> tuple[Postprocessor, Figures]:
        if not pool:
            return prepared.post, Figures(rule=prepared.post.rule)
        resampled = isinstance(prepared.validation, Bootstrap)
        post, figures = assess(
            prepared.post, model, pool, resampled, prepared.goal.calibrate, assessing
        )
        if fair:
            calibration, crossed = figures.calibration, replace(pool, held=fair)
            figures = assess(prepared.post, model, crossed, resampled, False, assessing)[1]
            figures.calibration = calibration
        return post, figures

    def explain() -> dict[str, Any]:
        found = importance or []
        if pool and importance is None:
            found = permutation_importance(schema, pool, shuffling)
        curves = partial_dependence(
            schema, data, model, found, positive, varying, dependence_seconds
        )
        return {"importance": found, "dependence": curves}

    steps: list[Callable[[], Any]] = [
        score,
        explain,
        lambda: Explainer.of(schema, data, model, run.rng()),
        lambda: leaks(schema, data, run.rng()),
    ]
    (post, figures), explanations, explainer, leaking = run.map(operator.call, steps)
    for part in (assessing, shuffling, varying):
        part.report(1)
    used = ValidationUsed(**prepared.validation.model_dump(), reason=prepared.reason)
    assessment = Assessment(**dict(figures), **explanations, validation=used)
    # Neighbours in time, or in a group, may well be alike: they are never on both sides.
    linked = getattr(prepared.validation, "column", None)
    warnings = prepared.warnings + [e for e in leaking if e.column != linked] + run.warnings
    useless = no_skill(figures.metrics, figures.baseline, data.shape.classes)
    return Trained(
        Predictor(schema, learner.resolved(model), model, post, explainer),
        data.rows,
        None if positive is None else schema.classes[positive],
        assessment,
        warnings + (useless or missed_class(schema, figures, positive)),
        prepared.encoding_seconds + fit_seconds,
    )
