"""Classification and regression metrics on weighted rows.

Each is computed on all rows, and again with each group of rows left out in turn, in one pass:
entry 0 of a result is the metric, and the rest are the replicates that give its interval.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.assess.kernels import likeliest
from core.assess.sample import Sample
from core.compiled import inlined, kernel, signed
from core.data.data import Task

Metric = Literal[
    "log_loss",
    "brier",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "auc",
    "average_precision",
    "rmse",
    "mae",
    "r2",
]
Replicates = dict[str, Floats]

LOSSES = ("log_loss", "brier", "rmse", "mae")
"""Lower is better for these, and higher for the rest."""
_BY_RANK = ("auc", "average_precision")

LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
"""Log loss takes a probability of zero as this, as scikit-learn does."""


def metrics_of(task: Task) -> tuple[Metric, ...]:
    """The first is what a search optimises by default."""
    names: tuple[Metric, ...] = get_args(Metric)
    return names[-3:] if task == "regression" else names[:-3]


def as_loss(metric: str, value: float | None) -> float:
    """A metric turned so that 0 is perfect and lower is better. Undefined is worst."""
    if value is None or math.isnan(value):
        return math.inf
    return value if metric in LOSSES else 1 - value


@dataclass(frozen=True)
class Predictions:
    """A model's side of some held-out rows."""

    outputs: Floats
    positive: int | None = None
    """The class that class-wise metrics are about. Without one, they are means over classes."""
    decided: Ints | None = None
    """The labels, where a rule chose them."""
    ranked: Floats | None = None
    """What AUC and average precision go by, if not `outputs`."""

    @cached_property
    def labels(self) -> Ints:
        return likeliest(self.outputs) if self.decided is None else self.decided

    @property
    def ranks(self) -> Floats:
        return self.outputs if self.ranked is None else self.ranked


@np.errstate(divide="ignore", invalid="ignore")  # an undefined metric is NaN
def replicates(sample: Sample, predictions: Predictions, only: str | None = None) -> Replicates:
    """Every metric or, to spare work, `only` one and those that come with it."""
    outputs = predictions.outputs
    if outputs.shape[1] == 1:
        return _regression_metrics(sample, outputs[:, 0])
    found: Replicates = {}
    if only not in (*LOSSES, *_BY_RANK):
        found |= _label_metrics(sample, predictions)
    if only in (None, *_BY_RANK):
        found |= _ranking_metrics(sample, predictions)
    if only in (None, *LOSSES):
        found["log_loss"] = sample.mean(log_losses(sample.y, outputs))
        found["brier"] = sample.mean(squared_errors(sample.y, outputs))
    return found


def log_losses(y: Floats, outputs: Floats) -> Floats:
    return -np.log(np.maximum(of_truth(y, outputs), LEAST_PROBABILITY))


def squared_errors(y: Floats, outputs: Floats) -> Floats:
    """Each row's squared error; for classes its Brier score, halved for two as is usual.

    `outputs` is `[row, output]`, or several of those.
    """
    if outputs.shape[-1] <= 2:
        return (outputs[..., -1] - y) ** 2
    squares = np.einsum("...j,...j->...", outputs, outputs)
    return np.asarray(np.maximum(squares - 2 * of_truth(y, outputs) + 1, 0))


def of_truth(y: Floats, outputs: Floats) -> Floats:
    """The probability of each row's own class."""
    *several, rows, classes = outputs.shape
    cells = np.arange(0, rows * classes, classes) + y.astype(np.int64)
    return np.asarray(outputs.reshape(*several, rows * classes).take(cells, axis=-1))


def _regression_metrics(sample: Sample, predicted: Floats) -> Replicates:
    errors = predicted - sample.y
    centred = sample.y - sample.weights @ sample.y / sample.weights.sum()
    squared, square = sample.mean(errors**2), sample.mean(centred**2)
    variance = square - sample.mean(centred) ** 2
    return {
        "rmse": np.sqrt(squared),
        "mae": sample.mean(np.abs(errors)),
        "r2": 1 - squared / np.where(variance > 1e-12 * square, variance, np.nan),
    }


def _label_metrics(sample: Sample, predictions: Predictions) -> Replicates:
    classes, positive = predictions.outputs.shape[1], predictions.positive
    weights, labels = sample.weights, predictions.labels
    actual = sample.by_class(sample.labels, classes, weights)
    claimed = sample.by_class(labels, classes, weights)
    hits = sample.by_class(labels, classes, weights * (labels == sample.labels))
    recall, precision = hits / actual, hits / claimed
    if positive is None:  # a class that is there and is never predicted counts as 0
        precision[(claimed == 0) & (actual > 0)] = 0.0
    by_class = {"precision": precision, "recall": recall, "f1": 2 * hits / (actual + claimed)}
    return {
        "accuracy": hits.sum(axis=1) / actual.sum(axis=1),
        "balanced_accuracy": _mean_defined(recall),
    } | {
        name: _mean_defined(values) if positive is None else values[:, positive]
        for name, values in by_class.items()
    }


def _mean_defined(values: Floats) -> Floats:
    """Over the last axis, of values that are not negative."""
    return np.asarray(np.fmax(values, 0).sum(axis=-1) / (values == values).sum(axis=-1))


def _ranking_metrics(sample: Sample, predictions: Predictions) -> Replicates:
    ranks, positive = predictions.ranks, predictions.positive
    actual = sample.by_class(sample.labels, ranks.shape[1], sample.weights)
    others = actual.sum(axis=1, keepdims=True) - actual

    def areas(label: int) -> Floats:
        scores, is_hit = np.ascontiguousarray(ranks[:, label]), sample.labels == label
        # The last rows need no sorting if they all tie, or if none of them is a hit.
        below_hits = np.nextafter(scores[is_hit].min(initial=np.inf), -np.inf)
        rows = np.flatnonzero(scores > max(scores.min(), below_hits))
        order = rows[scores[rows].argsort()]
        totals = np.array([actual[:, label], others[:, label]])
        return _sweep(order, scores, is_hit, sample.weights, sample.part, totals)

    chosen = range(ranks.shape[1]) if positive is None else [positive]
    return dict(zip(_BY_RANK, _mean_defined(np.dstack(list(map(areas, chosen)))), strict=True))


@kernel
def _sweep(
    order: Ints, scores: Floats, is_hit: Bools, weights: Floats, part: Ints, totals: Floats
) -> Floats:
    """`[AUC or average precision, replicate]`, from one pass down the rows of ascending `order`.

    `totals[hit or miss, replicate]` also hold the rows below those, which count as tied.
    """
    size = totals.shape[1]
    passed = np.zeros((2, size))  # `[hit or miss, 1 + part]`
    sums = np.zeros(2)
    before, areas = np.zeros((2, size)), np.zeros((2, size))
    new_hits = False
    for at in range(order.size - 1, -1, -1):
        row = order[at]
        kind = 1 - signed(is_hit[row])
        passed[kind, part[row] + 1] += weights[row]
        sums[kind] += weights[row]
        new_hits |= is_hit[row]
        if at and scores[order[at - 1]] == scores[row]:
            continue
        # Misses alone make a level stretch of the curves, which ends only before a hit or a tie.
        next_tied = at < 2 or scores[order[at - 1]] == scores[order[at - 2]]
        if new_hits or next_tied or is_hit[order[at - 1]]:
            for each in range(size):
                _step(areas, before, each, sums[0] - passed[0, each], sums[1] - passed[1, each])
            new_hits = False
    for each in range(size):
        _step(areas, before, each, totals[0, each], totals[1, each])
        areas[0, each] = 1 - areas[0, each] / (totals[0, each] * totals[1, each])
        areas[1, each] /= totals[0, each]
    return areas


@inlined
def _step(areas: Floats, before: Floats, each: int, hits: float, misses: float) -> None:
    """Extend a replicate's curves to a point. The first area is that above the ROC curve."""
    new_hits = hits - before[0, each]
    areas[0, each] += new_hits * (misses + before[1, each]) / 2
    areas[1, each] += new_hits * hits / max(hits + misses, 1e-300)
    before[0, each], before[1, each] = hits, misses
