"""The figures behind a report's charts. Each has a bounded size, and holds no row."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats, Ints
from core.assess.kernels import digitize, likeliest
from core.assess.metrics import Predictions
from core.assess.sample import Sample

_ROC_POINTS, _LIFT_POINTS, _BINS, _HISTOGRAM_BINS = 100, 20, 10, 30
_THRESHOLDS = np.r_[0.01, 0.02, np.arange(1, 20) / 20, 0.98, 0.99]
_FEWEST_IN_BIN = 5
_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class Roc(BaseModel):
    """From (0, 0) to (1, 1)."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Lift(BaseModel):
    """Taking rows in order of their probability of the positive class."""

    share: list[float] = Field(description="The share of all rows that is taken.")
    captured: list[float] = Field(description="The share of the positive rows among those taken.")
    lift: list[float] = Field(description="`captured` over `share`.")


class AtThreshold(BaseModel):
    """If the answer were the positive class from this probability up."""

    threshold: float
    flagged: float = Field(description="The share of rows that get the positive class.")
    precision: float | None
    recall: float
    false_positive_rate: float
    f1: float
    accuracy: float


class Reliability(BaseModel):
    """By tenth of probability: of the positive class or, without one, of the likeliest class."""

    predicted: list[float] = Field(description="The mean probability.")
    observed: list[float] = Field(description="How often it was that class.")
    share: list[float] = Field(description="The share of all rows.")


class ResidualBand(BaseModel):
    """Quantiles of the residuals of rows with similar predictions."""

    predicted: float = Field(description="The mean prediction.")
    actual: float = Field(description="The mean true value.")
    share: float = Field(description="The share of all rows.")
    p05: float
    p25: float
    p50: float
    p75: float
    p95: float


class Residuals(BaseModel):
    """True value less prediction."""

    mean: float
    edges: list[float] = Field(description="Of a histogram, whose outer bins take in the extremes.")
    shares: list[float] = Field(description="The share of rows in each of its bins.")
    by_prediction: list[ResidualBand]


class Charts(BaseModel):
    confusion: list[list[float]] | None = Field(
        default=None, description="Weight by actual class (rows) and predicted class (columns)."
    )
    roc: Roc | None = Field(default=None, description="For two classes.")
    lift: Lift | None = Field(default=None, description="For two classes.")
    thresholds: list[AtThreshold] | None = Field(default=None, description="For two classes.")
    reliability: Reliability | None = None
    residuals: Residuals | None = None


def charts(sample: Sample, predictions: Predictions) -> Charts:
    y, weights, outputs = sample.y, sample.weights, predictions.outputs
    classes, positive = outputs.shape[1], predictions.positive
    if classes == 1:
        return Charts(residuals=residuals(y, weights, outputs[:, 0]))
    cells = np.bincount(sample.labels * classes + predictions.labels, weights, classes**2)
    found = Charts(confusion=cells.reshape(classes, classes).tolist())
    claimed = likeliest(outputs) if positive is None else positive
    hits: Floats = (y == claimed).astype(np.float64)
    probabilities = outputs[np.arange(len(y)), claimed]
    found.reliability = reliability(hits, weights, probabilities)
    if positive is not None and 0 < hits.sum() < len(y):
        found.roc, found.lift = roc_and_lift(hits, weights, predictions.ranks[:, positive])
        found.thresholds = by_threshold(hits, weights, probabilities)
    return found


def roc_and_lift(hits: Floats, weights: Floats, scores: Floats) -> tuple[Roc, Lift]:
    """`hits` is 1 for the positive class, and both classes occur."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=np.inf))
    true, false = (
        np.append(0, each[order].cumsum()[ends]) for each in (weights * hits, weights * (1 - hits))
    )
    taken = (true + false) / (true[-1] + false[-1])
    true, false = true / true[-1], false / false[-1]
    kept = np.unique(np.searchsorted(true + false, np.linspace(0, 2, _ROC_POINTS + 1)))
    shares = np.arange(1, _LIFT_POINTS + 1) / _LIFT_POINTS
    captured = np.interp(shares, taken, true)
    return (
        Roc(false_positive_rate=_short(false[kept]), true_positive_rate=_short(true[kept])),
        Lift(share=_short(shares), captured=_short(captured), lift=_short(captured / shares)),
    )


def by_threshold(hits: Floats, weights: Floats, probabilities: Floats) -> list[AtThreshold]:
    passed = digitize(probabilities, _THRESHOLDS)
    shares, size = weights / weights.sum(), len(_THRESHOLDS) + 1
    (positive, *trues), (negative, *falses) = (
        np.cumsum(np.bincount(passed, shares * each, size)[::-1])[::-1].tolist()
        for each in (hits, 1 - hits)
    )
    return [
        AtThreshold(
            threshold=threshold,
            flagged=true + false,
            precision=true / (true + false) if true + false else None,
            recall=true / positive,
            false_positive_rate=false / negative,
            f1=2 * true / (true + false + positive),
            accuracy=true + negative - false,
        )
        for threshold, true, false in zip(_THRESHOLDS.tolist(), trues, falses, strict=True)
    ]


def reliability(hits: Floats, weights: Floats, probabilities: Floats) -> Reliability:
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(np.int64)
    totals = np.bincount(bins, weights)
    used = totals > 0
    predicted, observed = (
        _short(np.bincount(bins, weights * each)[used] / totals[used])
        for each in (probabilities, hits)
    )
    return Reliability(
        predicted=predicted, observed=observed, share=_short(totals[used] / totals.sum())
    )


def residuals(y: Floats, weights: Floats, predicted: Floats) -> Residuals:
    order = np.argsort(y - predicted)
    predicted, weights = predicted[order], weights[order] / weights.sum()
    errors = y[order] - predicted
    low, high = errors[len(y) // 200], errors[-1 - len(y) // 200]
    margin = max(abs(low) * 1e-6, 1e-12) if high - low <= 1e-9 * abs(low) else 0
    edges = np.linspace(low - margin, high + margin, min(_HISTOGRAM_BINS, len(y) // 3 + 1) + 1)
    starts = [0, *errors.searchsorted(edges[1:-1]).tolist(), len(y)]
    return Residuals(
        mean=weights @ errors,
        edges=edges.tolist(),
        shares=_short(np.array([weights[a:b].sum() for a, b in pairwise(starts)])),
        by_prediction=[
            _band(predicted[rows], errors[rows], weights[rows]) for rows in _bands(predicted)
        ],
    )


def _bands(values: Floats) -> list[Ints]:
    """About equal bands of rows, from the least values up. Equal values stay together."""
    count, ordered = min(_BINS, len(values) // _FEWEST_IN_BIN), np.sort(values)
    if not count:
        return []
    starts = np.unique(ordered.searchsorted(ordered[np.arange(count) * len(values) // count]))
    starts = starts[1:][np.diff(starts) >= _FEWEST_IN_BIN]
    return np.split(digitize(values, ordered[starts]).argsort(kind="stable"), starts)


def _band(predicted: Floats, ascending_errors: Floats, weights: Floats) -> ResidualBand:
    passed = weights.cumsum()
    share, quantiles = passed[-1], ascending_errors[passed.searchsorted(_SHARES * passed[-1])]
    mean = weights @ predicted / share
    return ResidualBand(
        predicted=mean,
        actual=mean + weights @ ascending_errors / share,
        share=share,
        **dict(zip(("p05", "p25", "p50", "p75", "p95"), quantiles.tolist(), strict=True)),
    )


def _short(values: Floats) -> list[float]:
    return list(values.round(6).tolist())
