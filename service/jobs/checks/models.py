"""Whether a stored model can answer a dataset, and how it is to be scored there."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from core.assess.evaluation import Exam, Independence
from core.assess.labels import positions, require_classes, unknown_labels
from core.assess.metrics import Metric, metrics_of
from core.data.cells import Unreadable, read_column
from core.data.data import Task
from core.data.schema import Feature, Label, Schema
from core.data.spelling import parse
from core.errors import InvalidInput, Notice
from service.jobs.checks.columns import Columns, can_be_time, plan_weight
from service.models.schemas import Model, ModelFeature
from service.tables.profile import ColumnProfile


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
            _require_readable(Feature(name=each.name, spelling=each.spelling), column)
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
        labels = columns.classes(truth.name)
        if classes and set(positions(labels, classes)) == {None}:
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


def require_answerable(schema: Schema, columns: Columns) -> None:
    for feature in schema.features:
        if feature.name in columns:
            _require_readable(feature, columns[feature.name])


def _require_readable(feature: Feature, column: ColumnProfile) -> None:
    """Refuse a column whose profile shows that it holds something else than the feature takes."""
    if not column.distinct:
        return
    trained, found = feature.spelling.unit, column.spelling.unit
    if trained and found not in ("", trained):
        raise InvalidInput(
            "invalid_cell",
            f"The column {column.name!r} is in {found}, and the model takes {trained} there.",
        )
    if (label := _lost_label(feature, column)) is not None:
        raise InvalidInput(
            "invalid_cell",
            f"The column {column.name!r} was uploaded as a {column.type}, which loses the spelling "
            f"of the model's labels, such as {label[:100]!r}. Upload the file again with "
            f"category={column.name}.",
        )
    known = [each.value for each in column.commonest] if column.commonest else [column.min]
    if column.type == feature.spelling.type or column.type == "number":
        return
    for cell in known:
        try:
            read_column(feature, [cell])
        except Unreadable:
            continue
        return
    raise InvalidInput(
        "invalid_cell",
        f"The column {column.name!r} holds values such as {str(known[0])[:100]!r}, and the model "
        f"takes a {feature.spelling.type} there.",
    )


def _lost_label(feature: Feature, column: ColumnProfile) -> str | None:
    """A label that the upload may have made a value of, which does not lead back to it."""
    if feature.spelling.type != "category" or column.type == "category":
        return None
    labels = [str(label) for label in feature.categories]
    values = parse(pa.array(labels, pa.string()), column.spelling).values
    lost = read_column(feature, values).values != np.arange(len(labels))
    for label, value, is_lost in zip(labels, values.to_pylist(), lost, strict=True):
        if is_lost and value is not None:
            is_code = re.fullmatch(r"0\d+", label)  # which an upload keeps as text
            if column.type != "number" or (not is_code and column.min <= value <= column.max):
                return label
    return None
