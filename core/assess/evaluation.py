"""Finished models, scored side by side on the same new rows."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, model_validator

from core.arrays import Floats, Ints
from core.assess.charts import Charts, charts
from core.assess.intervals import Difference, Score, Verdict, differences, scores, verdict
from core.assess.labels import listed, positions, unknown_labels
from core.assess.metrics import LOSSES, Metric, Predictions, as_loss
from core.assess.sample import Sample
from core.assess.warnings import no_skill
from core.data.data import Task, as_counts
from core.data.schema import Label, plain_number
from core.data.table import Roles, group_links, time_links, usable_rows
from core.errors import InvalidInput, Notice
from core.options import Options
from core.run import Run

_FEWEST_PARTS = 6
"""With fewer, even winning in every part is no rarer than one in twenty."""


class Independence(Options, frozen=True):
    """What the intervals take to be independent: rows, groups, or blocks of time."""

    by: Literal["rows", "group", "time"] = Field(
        default="rows", description="Rows of one group, or close in time, tend to err alike."
    )
    column: str | None = Field(default=None, description="The groups, or the dates or numbers.")

    @model_validator(mode="after")
    def _require_column(self) -> Self:
        if (self.by == "rows") != (self.column is None):
            raise ValueError('column goes with "by": "group" or "time", and only with those')
        return self


class Exam(BaseModel):
    """What the models are scored on, and by what."""

    target: str
    task: Task
    weight: str | None
    positive_class: Label | None
    metric: Metric = Field(description="What the models are ranked by.")
    intervals: Independence

    def columns(self) -> list[str]:
        named = (self.target, self.weight, self.intervals.column)
        return [name for name in named if name is not None]


class Entry(NamedTuple):
    """One model's answers to every row, in its own order of classes."""

    classes: tuple[Label, ...]
    outputs: Floats
    chosen: Ints | None


class _Marks(BaseModel):
    model: str
    metrics: dict[str, Score]
    differences: dict[str, Difference] = Field(
        default={}, description="Each metric less the best model's, row by row. Empty for the best."
    )


class Evaluated(Charts, _Marks):
    pass


class Evaluation(Exam):
    classes: list[Label] | None = Field(
        description="The models' classes, then any that only the rows have. `confusion` follows it."
    )
    rows: int = Field(description="How many rows were scored.")
    higher_is_better: bool
    verdict: Verdict
    best: str = Field(description="The model with the best score, be it by chance.")
    tied: list[str] = Field(description="The others that are not clearly worse, at the 5% level.")
    baseline: dict[str, Score] = Field(
        description="The metrics of always answering these rows' class frequencies, or their mean."
    )
    models: Sequence[Evaluated] = Field(description="Best first.")


@np.errstate(over="ignore", invalid="ignore")  # a figure that overflows is null
def evaluate(
    table: pa.Table, exam: Exam, entries: Mapping[str, Entry], run: Run
) -> tuple[Evaluation, list[Notice]]:
    """`table` has the exam's columns. Of models with equal scores, the earlier is the better."""
    rows, sample, classes, warnings = _truth(table, exam, list(entries.values()), run)
    wanted = exam.positive_class
    positive = None if wanted is None else positions([wanted], classes)[0]
    predictions = {key: _aligned(entry, classes, rows, positive) for key, entry in entries.items()}
    baseline = scores(sample, Predictions(_do_nothing(sample, len(classes)), positive))

    scoring, pairing = run.split([1, 2])
    marked: list[Evaluated] = []
    for key, guess in predictions.items():
        drawn = charts(sample, guess)
        marked.append(Evaluated(model=key, metrics=scores(sample, guess), **dict(drawn)))
        scoring.report(len(marked) / len(predictions))
    best, *others = marked = sorted(
        marked, key=lambda each: as_loss(exam.metric, each.metrics[exam.metric].value)
    )
    for done, each in enumerate(others, 1):
        each.differences = differences(sample, predictions[each.model], predictions[best.model])
        pairing.report(done / len(others))
    enough = sample.parts >= _FEWEST_PARTS
    tied = [
        each.model for each in others if not (enough and each.differences[exam.metric].is_clear)
    ]
    evaluation = Evaluation(
        **dict(exam),
        classes=classes or None,
        rows=len(rows),
        higher_is_better=exam.metric not in LOSSES,
        verdict=verdict(others, tied),
        best=best.model,
        tied=tied,
        baseline=baseline,
        models=marked,
    )
    if not enough:
        return evaluation, [*warnings, _too_few(sample.parts, exam.intervals)]
    return evaluation, warnings + no_skill(best.metrics, baseline, len(classes))


def _too_few(parts: int, intervals: Independence) -> Notice:
    unit = {"rows": "rows", "group": "groups", "time": "periods"}[intervals.by]
    message = (
        f"Telling skill from chance takes {_FEWEST_PARTS} {unit}, and the dataset has {parts}."
    )
    if intervals.column is not None:
        message += (
            f' For figures that speak only of its own {unit}, send "intervals": {{"by": "rows"}}.'
        )
    return Notice(code="too_few_parts", column=intervals.column, message=message)


def _truth(
    table: pa.Table, exam: Exam, entries: list[Entry], run: Run
) -> tuple[Ints, Sample, list[Label], list[Notice]]:
    """The rows that count, their true side, and the classes that it is coded by."""
    numbered = pa.table(
        {"": np.arange(len(table))} | {name: table[name] for name in exam.columns()}
    )
    table, weights, warnings = usable_rows(numbered, Roles(exam.target, exam.task, {}, exam.weight))
    if not table.num_rows:
        raise InvalidInput("too_few_rows", f"No row has both a weight and a {exam.target!r}.")
    classes: list[Label] = []
    if exam.task == "regression":
        y = table[exam.target].to_numpy().copy()
    else:
        for entry in entries:
            _place(entry.classes, classes)
        y = _coded(table[exam.target], exam.target, classes, warnings)
    links = None
    if (column := exam.intervals.column) is not None:
        links = (time_links if exam.intervals.by == "time" else group_links)(table[column])
    sample = Sample.of(y, as_counts(weights), run.rng(), links)
    return table[""].to_numpy(), sample, classes, warnings


def _place(labels: Sequence[Label], classes: list[Label]) -> list[int]:
    """Each label's position in `classes`, which gains those that it lacks."""
    places = []
    for label, place in zip(labels, positions(labels, classes), strict=True):
        places.append(len(classes) if place is None else place)
        if place is None:
            classes.append(label)
    return places


def _coded(
    column: pa.ChunkedArray, name: str, classes: list[Label], warnings: list[Notice]
) -> Floats:
    known = len(classes)
    plain = column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
    distinct = plain.combine_chunks().dictionary_encode()
    labels = [plain_number(x) if type(x) is float else x for x in distinct.dictionary.to_pylist()]
    y: Floats = np.array(_place(labels, classes), np.float64)[distinct.indices.to_numpy()]
    if (unseen := int(np.count_nonzero(y >= known))) == len(y):
        raise unknown_labels(name, labels, classes[:known])
    if unseen:
        message = (
            f"{unseen:,} of {len(y):,} rows have a label that no model knows "
            f"({listed(classes[known:])}). They count as wrong, and weigh heavily in the log loss."
        )
        warnings.append(Notice(code="unseen_labels", column=name, message=message))
    return y


def _aligned(entry: Entry, classes: list[Label], rows: Ints, positive: int | None) -> Predictions:
    """A class that the model does not know has no probability."""
    if entry.chosen is None:
        return Predictions(entry.outputs[rows])
    places = np.array(positions(entry.classes, classes))
    outputs = np.zeros((len(rows), len(classes)))
    np.add.at(outputs.T, places, entry.outputs[rows].T)
    return Predictions(outputs, positive, places[entry.chosen[rows]])


def _do_nothing(sample: Sample, classes: int) -> Floats:
    shares = sample.weights / sample.weights.sum()
    answer = np.bincount(sample.labels, shares, classes) if classes else sample.y @ shares
    return np.tile(answer, (len(shares), 1))
