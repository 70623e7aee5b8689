"""Classification and regression metrics on weighted rows.

Each is computed on all rows, and again with each group of rows left out in turn, in one pass:
entry 0 of a result is the metric, and the rest are the replicates that give its interval.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel, signed
from core.data.data import Task, effective_rows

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

LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
"""Log loss takes a probability of zero as this, as scikit-learn does."""


def metrics_of(task: Task) -> tuple[Metric, ...]:
    """The first is what a search optimises by default."""
    names: tuple[Metric, ...] = get_args(Metric)
    return names[-3:] if task == "regression" else names[:-3]


@dataclass(frozen=True)
class Predictions:
    """A model's side of some held-out rows."""

    outputs: Floats
    decided: Ints | None = None
    """The labels, where a rule chose them."""
    ranked: Floats | None = None
    """What AUC and average precision go by, if not `outputs`."""

    @cached_property
    def labels(self) -> Ints:
        return self.outputs.argmax(axis=1) if self.decided is None else self.decided

    @property
    def ranks(self) -> Floats:
        return self.outputs if self.ranked is None else self.ranked


@dataclass(frozen=True)
class Sample:
    """The true side of some held-out rows."""

    y: Floats
    weights: Floats
    group: Ints
    groups: int
    rows: float
    """How many equal rows these are worth, were they independent."""
    units: float
    """The same, were all rows of one group or block of time alike."""

    def worth(self, values: Floats) -> float:
        """How many independent rows would give the mean of `values` as exactly as these do."""
        if self.units >= self.rows or self.groups < 2:
            return self.units
        mean, *rest = self.mean(values)
        between = float(np.var(rest)) * (self.groups - 1)
        within = float(np.average((values - mean) ** 2, weights=self.weights))
        return min(max(within / max(between, 1e-300), self.units), self.rows)

    def sums(self, values: Floats | float = 1.0, by: Ints | int = 0, kinds: int = 1) -> Floats:
        """`[replicate, kind]`: the weighted sum of `values` over each kind of row."""
        each = np.bincount(self.group * kinds + by, self.weights * values, self.groups * kinds)
        return (1 - np.eye(self.groups + 1, self.groups, -1)) @ each.reshape(self.groups, kinds)

    def mean(self, values: Floats) -> Floats:
        return _ratio(self.sums(values), self.sums())[:, 0]


def replicates(sample: Sample, predictions: Predictions, positive: int | None) -> Replicates:
    if predictions.outputs.shape[1] == 1:
        return regression_metrics(sample, predictions.outputs)
    return (
        _label_metrics(sample, predictions, positive)
        | _ranking_metrics(sample, predictions, positive)
        | _probability_metrics(sample, predictions, positive)
    )


def metric_replicates(
    name: str, sample: Sample, predictions: Predictions, positive: int | None
) -> Floats:
    """One metric, without the work of the unrelated ones."""
    if predictions.outputs.shape[1] == 1:
        return regression_metrics(sample, predictions.outputs)[name]
    if name in LOSSES:
        return _probability_metrics(sample, predictions, positive)[name]
    ranked = name in ("auc", "average_precision")
    return (_ranking_metrics if ranked else _label_metrics)(sample, predictions, positive)[name]


def metric_value(
    name: str, y: Floats, weights: Floats, outputs: Floats, positive: int | None
) -> float:
    """One metric without an interval; NaN where it is undefined."""
    rows = effective_rows(weights)
    sample = Sample(y, weights, np.zeros(len(y), np.int64), 1, rows, rows)
    return float(metric_replicates(name, sample, Predictions(outputs), positive)[0])


def regression_metrics(sample: Sample, outputs: Floats) -> Replicates:
    errors = outputs[:, 0] - sample.y
    centred = sample.y - np.average(sample.y, weights=sample.weights)
    squared, square = sample.mean(errors**2), sample.mean(centred**2)
    variance = square - sample.mean(centred) ** 2
    return {
        "rmse": np.sqrt(squared),
        "mae": sample.mean(np.abs(errors)),
        "r2": 1 - _ratio(squared, np.where(variance > 1e-12 * square, variance, 0)),
    }


def _label_metrics(sample: Sample, predictions: Predictions, positive: int | None) -> Replicates:
    """Class-wise metrics are the `positive` class's or, without one, the mean over classes."""
    classes = predictions.outputs.shape[1]
    labels, predicted = sample.y.astype(np.int64), predictions.labels
    actual = sample.sums(by=labels, kinds=classes)
    claimed = sample.sums(by=predicted, kinds=classes)
    hits = sample.sums((labels == predicted).astype(np.float64), labels, classes)
    recall = _ratio(hits, actual)
    precision = _ratio(hits, claimed)
    if positive is None:  # a class that is there and is never predicted counts as 0
        precision[(claimed == 0) & (actual > 0)] = 0.0
    chosen = list(range(classes)) if positive is None else [positive]
    return {
        "accuracy": _ratio(hits.sum(axis=1), actual.sum(axis=1)),
        "balanced_accuracy": _mean_defined(recall),
        "precision": _mean_defined(precision[:, chosen]),
        "recall": _mean_defined(recall[:, chosen]),
        "f1": _mean_defined(_ratio(2 * hits, actual + claimed)[:, chosen]),
    }


def _ranking_metrics(sample: Sample, predictions: Predictions, positive: int | None) -> Replicates:
    labels, scores = sample.y.astype(np.int64), predictions.ranks
    chosen = range(scores.shape[1]) if positive is None else [positive]
    ranked = np.stack([_ranking(sample, labels, label, scores[:, label]) for label in chosen], -1)
    return {"auc": _mean_defined(ranked[0]), "average_precision": _mean_defined(ranked[1])}


def _probability_metrics(
    sample: Sample, predictions: Predictions, positive: int | None
) -> Replicates:
    return {
        "log_loss": sample.mean(log_losses(sample.y, predictions.outputs)),
        "brier": sample.mean(squared_errors(sample.y, predictions.outputs)),
    }


def log_losses(y: Floats, outputs: Floats) -> Floats:
    truth = outputs[np.arange(len(y)), y.astype(np.int64)]
    return -np.log(np.maximum(truth, LEAST_PROBABILITY))


def squared_errors(y: Floats, outputs: Floats) -> Floats:
    """Each row's squared error; for classes its Brier score, halved for two as is usual."""
    if outputs.shape[1] == 1:
        return (outputs[:, 0] - y) ** 2
    if outputs.shape[1] == 2:
        return (outputs[:, 1] - y) ** 2
    truth = outputs[np.arange(len(y)), y.astype(np.int64)]
    summed: Floats = np.maximum(np.einsum("ij,ij->i", outputs, outputs) - 2 * truth + 1, 0)
    return summed


def confusion(sample: Sample, predictions: Predictions) -> Floats:
    """`[actual, predicted]`, by weight."""
    classes = predictions.outputs.shape[1]
    cells = sample.y.astype(np.int64) * classes + predictions.labels
    return np.bincount(cells, sample.weights, classes**2).reshape(classes, classes).astype(float)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def _mean_defined(values: Floats) -> Floats:
    return _ratio(np.nansum(values, axis=1), np.sum(~np.isnan(values), axis=1, dtype=np.float64))


def _ranking(sample: Sample, labels: Ints, label: int, scores: Floats) -> Floats:
    scores = -scores
    order = np.argsort(scores)
    return _sweep(order, scores, labels == label, sample.weights, sample.group, sample.groups)


@kernel
def _sweep(
    order: Ints, scores: Floats, is_hit: Ints, weights: Floats, group: Ints, groups: int
) -> Floats:
    """`[AUC or average precision, replicate]`, from one pass down the ranking."""
    run = np.zeros((2, groups + 1))  # tied rows' weight by group; group 0 stays empty
    hits, misses = np.zeros(groups + 1), np.zeros(groups + 1)
    areas = np.zeros((2, groups + 1))
    run_misses = run_hits = 0.0
    for at in range(order.size):
        row = order[at]
        run[signed(is_hit[row]), group[row] + 1] += weights[row]
        run_hits += weights[row] * is_hit[row]
        run_misses += weights[row] * (1 - is_hit[row])
        if at + 1 < order.size and scores[order[at + 1]] == scores[row]:
            continue
        for each in range(groups + 1):
            new_hits, new_misses = run_hits - run[1, each], run_misses - run[0, each]
            areas[0, each] += new_misses * (hits[each] + new_hits / 2)
            hits[each] += new_hits
            misses[each] += new_misses
            areas[1, each] += new_hits * hits[each] / max(hits[each] + misses[each], 1e-300)
            run[0, each] = run[1, each] = 0.0
        run_misses = run_hits = 0.0
    for each in range(groups + 1):
        areas[0, each] /= hits[each] * misses[each]
        areas[1, each] /= hits[each]
    return areas
