"""The whole of training: a typed table in; a predictor, and an honest account of it, out."""

import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from core.assess.cautions import large_weights, leaks, rare_classes
from core.assess.metrics import confusion
from core.assess.scores import Score, sample_of, scores
from core.assess.validation import Validation, fit_fold
from core.data.data import MAX_CLASSES, Data
from core.data.schema import Label, Schema, label_text
from core.data.splits import Split
from core.data.table import Roles, encode_table
from core.errors import InvalidInput, Notice, nearest
from core.explain.importance import permutation_importance
from core.explain.shapes import Importance
from core.learner import Learner
from core.predictor import Predictor
from core.run import Run


class Assessment(BaseModel):
    """Figures from rows that the scored models did not see. Empty without validation."""

    held_out_rows: int = 0
    metrics: dict[str, Score] = {}
    baseline: dict[str, Score] = Field(
        default={},
        description="The metrics of always answering the class frequencies, or the mean.",
    )
    confusion: list[list[float]] | None = Field(
        default=None, description="Weight by actual class (rows) and predicted class (columns)."
    )
    importance: list[Importance] = []


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    rows: int
    positive_class: Label | None
    assessment: Assessment
    warnings: list[Notice]
    fit_seconds: float
    """The final fit, from typed table to model."""


def train(
    table: pa.Table,
    roles: Roles,
    learner: Learner,
    validation: Validation,
    positive_class: Label | None,
    run: Run,
) -> Trained:
    """Fit on all rows, and assess by fitting again without some. Only the seed joins the two."""
    started = time.perf_counter()
    schema, data, warnings = encode_table(table, roles)
    encoding = time.perf_counter() - started

    require_classes(schema.target, data.shape.classes)
    validation.require_rows(data.rows)
    positive = positive_index(schema.classes, positive_class, data)
    splits = validation.splits(data, run.rng())
    fitting, assessing = run.split([1, 1.1 * len(splits)], ["fitting", "validating"])

    started = time.perf_counter()
    model = learner.fit(data, fitting)
    fit_seconds = encoding + time.perf_counter() - started

    assessment = (
        _assess(schema, data, learner, splits, positive, assessing) if splits else Assessment()
    )
    warnings += large_weights(data, roles.weight)
    warnings += rare_classes(schema, data) + leaks(schema, data, run.rng())
    warnings += run.warnings + _no_skill(assessment)
    predictor = Predictor(schema, learner.resolved(model), model)
    label = None if positive is None else schema.classes[positive]
    return Trained(predictor, data.rows, label, assessment, warnings, fit_seconds)


def require_classes(target: str, count: int) -> None:
    if count > MAX_CLASSES:
        raise InvalidInput(
            "too_many_classes",
            f"The target {target!r} has {count:,} different values; a classifier takes at most "
            f"{MAX_CLASSES:,} classes.",
        )


def find_class(classes: tuple[Label, ...], wanted: Label) -> int:
    """The position of a class that the user names, as JSON or as text."""
    if len(classes) != 2:
        raise InvalidInput(
            "invalid_positive_class", "positive_class applies only to a target with two classes."
        )
    names = [label_text(label) for label in classes]
    for index, label in enumerate(classes):
        if wanted == label or label_text(wanted) == names[index]:
            return index
    raise InvalidInput(
        "invalid_positive_class",
        f"positive_class is {wanted!r}, but the classes are {classes[0]!r} and {classes[1]!r}."
        + nearest(label_text(wanted), names),
    )


def positive_index(classes: tuple[Label, ...], wanted: Label | None, data: Data) -> int | None:
    """Of two classes: the one asked for, else the one that means yes, else the rarer."""
    if wanted is not None:
        return find_class(classes, wanted)
    if len(classes) != 2:
        return None
    names = [label_text(label).lower() for label in classes]
    for yes, no in (("true", "false"), ("yes", "no"), ("y", "n"), ("1", "0"), ("1", "-1")):
        if set(names) == {yes, no}:
            return names.index(yes)
    return int(data.class_weights().argmin())


def _assess(
    schema: Schema,
    data: Data,
    learner: Learner,
    splits: list[Split],
    positive: int | None,
    run: Run,
) -> Assessment:
    count = len(splits)
    *fits, explaining = run.split([1] * count + [0.1 * count], [run.stage] * count + ["explaining"])
    folds = run.map(lambda task: fit_fold(learner, data, *task), zip(splits, fits, strict=True))
    rows = np.concatenate([fold.rows for fold in folds])
    sample = sample_of(data.y[rows], data.weights[rows], run.rng())
    outputs = schema.clip(np.concatenate([fold.outputs for fold in folds]))
    guesses = np.concatenate([fold.baseline for fold in folds])
    metrics, baseline = run.map(
        lambda each: scores(sample, each, positive, pooled=count > 1), [outputs, guesses]
    )
    return Assessment(
        held_out_rows=len(rows),
        metrics=metrics,
        baseline=baseline,
        confusion=confusion(sample, outputs).tolist() if schema.classes else None,
        importance=permutation_importance(schema, data, folds, explaining),
    )


def _no_skill(assessment: Assessment) -> list[Notice]:
    """A warning unless some metric's whole interval beats the baseline."""
    for name in ("accuracy", "auc", "r2"):
        ours, theirs = assessment.metrics.get(name), assessment.baseline.get(name)
        if ours and theirs and ours.low is not None and theirs.value is not None:
            floor = {"auc": 0.5, "r2": 0.0}.get(name, theirs.value)
            if ours.low > max(floor, theirs.value):
                return []
    message = "On held-out rows the model is not clearly better than the do-nothing baseline."
    return [Notice(code="no_skill", message=message)] if assessment.metrics else []
