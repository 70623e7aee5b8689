"""What in a training set would make its figures mislead."""

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.assess.figures import Figures
from core.assess.intervals import Score
from core.assess.kernels import ranks
from core.assess.labels import listed
from core.assess.validation import Method, Time
from core.data.data import Data
from core.data.schema import Schema
from core.data.splits import some_rows
from core.errors import Notice

_RARE = 5
_LARGE_WEIGHT = 10
_SAMPLE, _GLANCE = 4000, 300
_GIVEN_AWAY = 0.01
"""A feature gives the target away if it leaves less than this share of its variation."""


def rare_classes(schema: Schema, data: Data) -> list[Notice]:
    counts = np.bincount(data.labels, minlength=data.shape.classes)
    rare = [label for label, rows in zip(schema.classes, counts, strict=False) if rows < _RARE]
    if not rare:
        return []
    message = (
        f"Classes with fewer than {_RARE} rows: {listed(rare)}. They are hard to learn, "
        "some folds lack them, and their figures say little."
    )
    return [Notice(code="rare_class", column=schema.target, message=message)]


def large_weights(data: Data, column: str | None) -> list[Notice]:
    """Whole weights may be counts of repeated rows, or only say which rows matter more."""
    mean = float(data.weights.mean())
    if mean < _LARGE_WEIGHT:
        return []
    message = (
        f"The weights are whole numbers, so they are taken as counts: a row stands for {mean:,.0f} "
        "identical rows on average, and the learner trusts it as much. If they only say how much "
        "each row matters, as a survey's do, divide them by their mean, or the model will overfit."
    )
    return [Notice(code="large_weights", column=column, message=message)]


def leaks(schema: Schema, data: Data, rng: np.random.Generator) -> list[Notice]:
    """Features by which the target can be read off a row's neighbour."""
    most = max(_SAMPLE // data.shape.outputs, 10)  # of each class, so that rare ones count
    by_class = np.split(data.labels.argsort(kind="stable"), np.bincount(data.labels).cumsum()[:-1])
    taken = np.concatenate([own[some_rows(len(own), most, rng)] for own in by_class])
    rows = rng.permutation(taken)[:_SAMPLE]
    y = data.y[rows]
    if len(rows) < 10 * max(data.shape.classes, 3) or y.min() == y.max():
        return []
    if not data.shape.classes:  # by rank, or the gap below one outlier would hide a leak
        y = ranks(y)
    columns = [data.columns[span.start] for span in schema.spans]
    suspects = _suspects(columns, rows[:_GLANCE], y[:_GLANCE], data.shape.classes)
    return [
        Notice(
            code="target_leak",
            column=feature.name,
            message=f"{feature.name!r} alone gives {schema.target!r} away. If it is not known "
            "when a prediction is needed, add it to ignore, or the figures will flatter."
            + (" If it names who a row is about, validate by group." if feature.categories else ""),
        )
        for feature, column, suspect in zip(schema.features, columns, suspects, strict=True)
        if (suspect or feature.categories)
        and _gives_away(column[rows], bool(feature.categories), y, data.shape.classes)
    ]


def _suspects(columns: list[Floats], rows: Ints, y: Floats, classes: int) -> Bools:
    """A glance at a few rows, which clears the numbers that are far from giving `y` away."""
    steps = np.diff(y[np.argsort([column[rows] for column in columns])])
    if classes:
        changes = np.count_nonzero(steps, axis=1) - classes
        return np.asarray(changes <= np.count_nonzero(np.diff(y)) / 4)
    return np.asarray(np.median(np.abs(steps), axis=1) <= np.abs(np.diff(y)).mean() / 2)


def _gives_away(x: Floats, is_category: bool, y: Floats, classes: int) -> bool:
    """Compare rows that are next to each other in `x` with rows paired at random.

    Missing counts as a value: a date that only the customers who left have is such a feature.
    """
    x = np.where(np.isnan(x), np.inf, x)
    order = np.argsort(x)
    x, steps = x[order], np.diff(y[order])
    if is_category:
        steps = steps[x[1:] == x[:-1]]
    if len(steps) < len(y) / 2:
        return False
    if not classes:
        return bool(np.mean(steps**2) < _GIVEN_AWAY * 2 * y.var())
    shares = np.bincount(y.astype(np.int64)) / len(y)
    by_chance = len(steps) * (1 - shares @ shares)
    unavoidable = 0 if is_category else classes - 1
    return bool(by_chance >= 10 and np.count_nonzero(steps) - unavoidable < _GIVEN_AWAY * by_chance)


def undated(validation: Method, data: Data) -> list[Notice]:
    count = np.count_nonzero(np.isnan(data.links.keys)) if data.links else 0
    if not count or not isinstance(validation, Time):
        return []
    message = (
        f"{count:,} of {data.rows:,} rows have no value for {validation.column!r}. The stored "
        "model learned from them, but they have no place in time, so the figures leave them out."
    )
    return [Notice(code="missing_time", column=validation.column, message=message)]


def missed_class(schema: Schema, figures: Figures, positive: int | None) -> list[Notice]:
    """A rare class may be well ranked and still never be the likeliest."""
    recall = figures.metrics.get("recall")
    if positive is None or recall is None or recall.value != 0:
        return []
    message = (
        f"No held-out row of {schema.classes[positive]!r} was given that label, so the accuracy "
        'says little. Use the probabilities, or set threshold or "class_weight": "balanced".'
    )
    return [Notice(code="class_missed", column=schema.target, message=message)]


def no_skill(metrics: dict[str, Score], baseline: dict[str, Score], classes: int) -> list[Notice]:
    """A warning unless some metric's whole interval beats the baseline."""
    for name in ("accuracy", "auc", "r2"):
        ours, theirs = metrics.get(name), baseline.get(name)
        if ours and theirs and ours.low is not None and theirs.value is not None:
            # Under a trend, the past's mean scores an R² far below 0; and the commonest of many
            # tiny classes is seldom held out, so it scores less than a throw of dice.
            floor = {"auc": 0.5, "r2": min(theirs.high or 0, 0)}.get(name, 1 / max(classes, 1))
            if ours.low > max(floor, theirs.value):
                return []
    message = "On held-out rows the model is not clearly better than the do-nothing baseline."
    return [Notice(code="no_skill", message=message)] if metrics else []
