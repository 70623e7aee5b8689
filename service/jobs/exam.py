"""Scoring stored models on a stored dataset, for `evaluate` and for promotion."""

from collections.abc import Mapping, Sequence

import numpy as np

from core.answers import Asking
from core.assess.evaluation import (
    Entry,
    Evaluation,
    Exam,
    Independence,
    evaluate,
    position_of,
    unknown_labels,
)
from core.assess.goal import require_classes
from core.assess.metrics import Metric, metrics_of
from core.data.data import Task
from core.data.schema import Feature, Label
from core.errors import InvalidInput, Notice
from core.predictor import Predictor
from core.run import Run
from service.jobs.answering import Answering, require_readable
from service.jobs.goal import known_classes
from service.jobs.roles import Columns, can_be_time, plan_weight
from service.jobs.work import Work
from service.models.schemas import Model, ModelFeature


def require_scorable(
    who: str,
    target: str,
    task: Task,
    classes: Sequence[Label] | None,
    features: Sequence[ModelFeature],
    columns: Columns,
) -> None:
    """Refuse a dataset whose profile shows that the model called `who` cannot be scored on it."""
    for each in features:
        column = columns.named(f"A feature of {who}", each.name)
        if each.spelling:
            require_readable(Feature(name=each.name, spelling=each.spelling), column)
    truth = columns.named(f"The target of {who}", target)
    if (
        not truth.distinct
        or truth.type == "date"
        or (task == "regression" and truth.type != "number")
    ):
        fault = f"is a {truth.type} column" if truth.distinct else "has no values"
        raise InvalidInput(
            "invalid_target", f"The dataset's {target!r} {fault}, so it cannot score a {task}."
        )
    if task == "classification":
        require_classes(target, truth.distinct)
        labels = known_classes(truth)
        if classes and labels and all(position_of(each, classes) is None for each in labels):
            raise unknown_labels(target, labels, classes)


def require_rivals(model: Model, target: str, task: Task) -> None:
    if (model.target, model.task) != (target, task):
        raise InvalidInput(
            "incomparable_models",
            f"{model.id} is a {model.task} of {model.target!r}, and cannot be compared with a "
            f"{task} of {target!r}.",
        )


def plan_exam(
    models: Sequence[Model],
    columns: Columns,
    metric: Metric | None,
    intervals: Independence | None = None,
) -> tuple[Exam, list[Notice]]:
    """Score as the models were assessed; where they differ, as the first that has a say."""
    first, warnings = models[0], []
    for model in models:
        require_rivals(model, first.target, first.task)
        require_scorable(model.id, model.target, model.task, model.classes, model.features, columns)
    able = metrics_of(first.task)
    if metric and metric not in able:
        raise InvalidInput(
            "invalid_metric",
            f"metric: {metric!r} does not suit {first.task}. Use one of {', '.join(able)}.",
        )
    weight = next((each.weight for each in models if each.weight is not None), None)
    if weight is not None and weight not in columns:
        message = f"The dataset lacks the weights, {weight!r}, so every row counts once."
        warnings.append(Notice(code="unweighted", column=weight, message=message))
        weight = None
    two_classes = all(each.positive_class is not None for each in models)
    exam = Exam(
        target=first.target,
        task=first.task,
        weight=plan_weight(columns[weight]) if weight is not None else None,
        positive_class=first.positive_class if two_classes else None,
        metric=metric or able[0],
        intervals=intervals or _independence(models, columns, warnings),
    )
    return exam, warnings


def _independence(
    models: Sequence[Model], columns: Columns, warnings: list[Notice]
) -> Independence:
    linked = (each.validation for each in models if each.validation.method in ("time", "group"))
    if (used := next(linked, None)) is None:
        return Independence()
    name = str((used.model_extra or {}).get("column"))
    if name in columns and (used.method == "group" or can_be_time(columns[name])):
        return Independence(by="time" if used.method == "time" else "group", column=name)
    message = (
        f"Training was validated by {name!r}, which the dataset lacks or holds as text. The "
        "intervals take the rows as independent, and may be too narrow."
    )
    warnings.append(Notice(code="independent_rows", column=name, message=message))
    return Independence()


def examine(
    work: Work, dataset: str, exam: Exam, predictors: Mapping[str, Predictor], run: Run
) -> tuple[Evaluation, list[Notice]]:
    """Each model answers as `/predict` would, by its own calibration and rule."""
    count = len(predictors)
    *parts, scoring = run.split([1] * count + [count], ["predicting"] * count + ["scoring"])
    entries: dict[str, Entry] = {}
    flagged: dict[tuple[str, str | None], Notice] = {}
    for (key, predictor), part in zip(predictors.items(), parts, strict=True):
        answering, outputs, chosen = Answering(work, dataset, predictor, Asking(), part), [], []
        for _, answers in answering:
            outputs += [each.outputs for each in answers]
            chosen += [each.chosen for each in answers if each.chosen is not None]
        labels = np.concatenate(chosen) if chosen else None
        entries[key] = Entry(predictor.schema.classes, np.concatenate(outputs), labels)
        for notice in answering.warnings():
            flagged.setdefault((notice.code, notice.column), notice)
    evaluation, warnings = evaluate(work.table(exam.columns(), dataset), exam, entries, scoring)
    return evaluation, [*warnings, *flagged.values()]
