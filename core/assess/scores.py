"""Metrics with their 95% intervals, by a jackknife that leaves out random groups of rows."""

import math

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit

from core.arrays import Floats
from core.assess.metrics import Sample, classification_metrics, regression_metrics
from core.data.data import effective_rows

_GROUPS = 31
_FOLD_WIDENING = 1.2
"""Folds' models share training rows, so their pooled errors vary more than independent ones."""
_LOSSES = ("log_loss", "brier", "rmse", "mae")


class Score(BaseModel, frozen=True):
    """A metric and its 95% interval; null where it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None


def sample_of(y: Floats, weights: Floats, rng: np.random.Generator) -> Sample:
    groups = min(_GROUPS, len(y))
    return Sample(y, weights, rng.permutation(len(y)) % groups, groups)


def scores(sample: Sample, outputs: Floats, positive: int | None, pooled: bool) -> dict[str, Score]:
    """`pooled` says that `outputs` come from several folds' models."""
    rows = rarest = effective_rows(sample.weights)
    if outputs.shape[1] > 1:
        replicates = classification_metrics(sample, outputs, positive)
        counts = np.bincount(sample.y.astype(np.int64), sample.weights)
        rarest *= counts[counts > 0].min() / counts.sum()
    else:
        replicates = regression_metrics(sample, outputs)
    reach = float(stdtrit(max(sample.groups - 1, 1), 0.975)) * (_FOLD_WIDENING if pooled else 1)
    return {
        name: _score(name, values, reach, rows if name == "accuracy" else rarest)
        for name, values in replicates.items()
    }


def _score(name: str, replicates: Floats, reach: float, rows: float) -> Score:
    value, rest = float(replicates[0]), replicates[1:]
    if not math.isfinite(value):
        return Score(value=None)
    if len(rest) < 2 or not np.isfinite(rest).all():
        return Score(value=value)
    error = float(rest.std()) * math.sqrt(len(rest) - 1)
    if name in _LOSSES:
        low, high = _loss_interval(value, reach * error)
    elif name == "r2":
        high, low = (1 - bound for bound in _loss_interval(1 - value, reach * error))
    else:
        value = min(max(value, 0.0), 1.0)
        low, high = _share_interval(value, error, reach, rows)
    return Score(value=value, low=low, high=high)


def _loss_interval(value: float, half_width: float) -> tuple[float, float]:
    """Even on the log scale, since a loss is positive and skewed."""
    factor = math.exp(min(half_width / value, 20)) if value > 0 else 1.0
    return value / factor, value * factor


def _share_interval(value: float, error: float, reach: float, rows: float) -> tuple[float, float]:
    """Wilson's interval, for as many rows as would give this standard error.

    A perfect or a constant score has no error to go by, and takes `rows` instead.
    """
    if error > 1e-12 and 0 < value < 1:
        rows = value * (1 - value) / error**2
    pull = reach**2 / rows
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return max(min(centre - half, value), 0.0), min(max(centre + half, value), 1.0)
