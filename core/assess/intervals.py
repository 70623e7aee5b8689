"""Metrics with their 95% intervals, by a jackknife that leaves out part of the rows at a time."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtr, stdtrit

from core.arrays import Floats, Ints
from core.assess.metrics import LOSSES, Predictions, Replicates, Sample, replicates
from core.data.data import Links, effective_rows

_PARTS, _BLOCKS = 31, 8


class Score(BaseModel, frozen=True):
    """A metric and its 95% interval; null where it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def spanning(self, other: "Score") -> "Score":
        """This value, with an interval that takes in the other's too."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return self
        return Score(
            value=self.value, low=min(self.low, other.low), high=max(self.high, other.high)
        )


class Difference(Score, frozen=True):
    """One model's metric less another's, on the same rows."""

    p_value: float | None = Field(default=None, description="Two-sided, for no difference.")


class Widening(NamedTuple):
    """What an interval must allow for when the scored models stand in for the stored one."""

    variance: float = 1.0
    """What the jackknife's variance is multiplied by."""
    gain: float = 0.0
    """The share of its loss that the stored model may have shed by learning from more rows."""
    drifts: Mapping[str, float] = {}
    """By metric: a further margin, for the stored model's being another model."""


EXACT = Widening()


def sample_of(
    y: Floats, weights: Floats, rng: np.random.Generator, links: Links | None = None
) -> Sample:
    """Rows in parts that are independent of each other: at random, by group, or by time."""
    rows = effective_rows(weights)
    if links is None:
        parts = min(_PARTS, len(y))
        return Sample(y, weights, rng.permutation(len(y)) % parts, parts, rows, rows)
    unit = links.units()
    sizes = np.bincount(unit)
    part: Ints
    if links.in_time:
        middles = (np.cumsum(sizes) - sizes / 2) * _BLOCKS // len(y)
        unit = part = np.unique(middles, return_inverse=True)[1][unit]
    else:
        part = (rng.permutation(len(sizes)) % _PARTS)[unit]
    units = min(effective_rows(np.bincount(unit, weights).astype(np.float64)), rows)
    return Sample(y, weights, part, int(part.max()) + 1, rows, units)


def scores(sample: Sample, predictions: Predictions, positive: int | None) -> dict[str, Score]:
    """For the very model that made the predictions."""
    found = replicates(sample, predictions, positive)
    return intervals(sample, found, claimed=claimed_share(sample, predictions, positive))


def claimed_share(sample: Sample, predictions: Predictions, positive: int | None) -> float:
    """The share of rows that precision is about."""
    if positive is None:
        return 1.0
    return float(np.average(predictions.labels == positive, weights=sample.weights))


def intervals(
    sample: Sample, found: Replicates, widening: Widening = EXACT, claimed: float = 1.0
) -> dict[str, Score]:
    rarest = 1.0
    if any(name not in (*LOSSES, "r2") for name in found):
        counts = np.bincount(sample.y.astype(np.int64), sample.weights)
        rarest = counts[counts > 0].min() / counts.sum()
    shares = {"accuracy": 1.0, "precision": min(claimed, rarest)}
    reach = _reach(sample) * math.sqrt(widening.variance)
    return {
        name: _score(name, values, reach, widening, sample.units * shares.get(name, rarest))
        for name, values in found.items()
    }


def differences(
    sample: Sample, first: Predictions, second: Predictions, positive: int | None
) -> dict[str, Difference]:
    """Each metric of `first` less that of `second`. What the rows do to both cancels."""
    ours, theirs = replicates(sample, first, positive), replicates(sample, second, positive)
    return {name: difference(sample, values - theirs[name]) for name, values in ours.items()}


def difference(sample: Sample, gaps: Floats) -> Difference:
    """From the differences between two models' replicates of one metric."""
    value, error = estimate(gaps)
    if value is None or error is None:
        return Difference(value=value)
    return t_test(value, error, sample.groups - 1)


def t_test(value: float, error: float, freedom: int) -> Difference:
    half = float(stdtrit(freedom, 0.975)) * error
    chance = 2 * float(stdtr(freedom, -abs(value) / max(error, 1e-150)))
    return Difference(value=value, low=value - half, high=value + half, p_value=chance)


def _reach(sample: Sample) -> float:
    return float(stdtrit(max(sample.groups - 1, 1), 0.975))


def estimate(values: Floats) -> tuple[float | None, float | None]:
    """A metric and its standard error, as far as they are defined."""
    value, rest = float(values[0]), values[1:]
    if not math.isfinite(value):
        return None, None
    if len(rest) < 2 or not np.isfinite(rest).all():
        return value, None
    return value, float(rest.std()) * math.sqrt(len(rest) - 1)


def _score(name: str, values: Floats, reach: float, widening: Widening, rows: float) -> Score:
    value, error = estimate(values)
    if value is None or error is None:
        return Score(value=value)
    if name in LOSSES:
        low, high = _loss_interval(values, error, reach)
        low *= (1 - widening.gain) ** (0.5 if name in ("rmse", "mae") else 1)
    else:
        if name == "r2":
            high, low = (1 - bound for bound in _loss_interval(1 - values, error, reach))
        else:
            value = min(max(value, 0.0), 1.0)
            low, high = _share_interval(value, error, reach, rows)
        high += widening.gain * (1 - high)
    drift = widening.drifts.get(name, 0)
    low, high = value - math.hypot(value - low, drift), value + math.hypot(high - value, drift)
    return Score(
        value=value,
        low=low if name == "r2" else max(low, 0),
        high=high if name in LOSSES else min(high, 1),
    )


def _loss_interval(values: Floats, error: float, reach: float) -> tuple[float, float]:
    """Even on the log scale, since a loss is positive; and longer above if a few rows dominate.

    A sample that missed the rare large errors looks both better and surer than it is. The
    allowance is the skewness term of the t statistic's Edgeworth expansion (Hall 1992).
    """
    value, pulls = float(values[0]), values[1:].mean() - values[1:]
    if value <= 0 or not error:
        return value, value
    skew = max(float(np.mean((pulls / error * math.sqrt(len(pulls) - 1)) ** 3)), 0) / math.sqrt(
        len(pulls)
    )
    longer = reach + skew * (2 * 1.96**2 + 1) / 6
    return value / math.exp(min(reach * error / value, 20)), value * math.exp(
        min(longer * error / value, 20)
    )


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
