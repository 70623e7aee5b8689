"""Metrics with their 95% intervals, by a jackknife that leaves out part of the rows at a time."""

import math
from collections.abc import Callable, Mapping, Sized
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtr, stdtrit

from core.arrays import Floats
from core.assess.metrics import LOSSES, Predictions, Replicates, replicates
from core.assess.sample import Sample

_RARER = 30
"""The unseen error is one that occurs once in so many samples."""

Verdict = Literal["winner", "no_clear_winner", "only_one"]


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

    @property
    def is_clear(self) -> bool:
        return self.p_value is not None and self.p_value < 0.05


class Widening(NamedTuple):
    """What an interval must allow for when the scored models stand in for the stored one."""

    variance: float = 1.0
    """What the jackknife's variance is multiplied by."""
    gain: float = 0.0
    """The share of its loss that the stored model may have shed by learning from more rows."""
    drifts: Mapping[str, float] = {}
    """By metric: a further margin, for the stored model's being another model."""


EXACT = Widening()


def scores(
    sample: Sample, predictions: Predictions, widening: Widening = EXACT, only: str | None = None
) -> dict[str, Score]:
    return intervals(sample, predictions, replicates(sample, predictions, only), widening)


def intervals(
    sample: Sample, predictions: Predictions, found: Replicates, widening: Widening
) -> dict[str, Score]:
    reach = float(stdtrit(max(sample.parts - 1, 1), 0.975)) * math.sqrt(widening.variance)

    def rows(name: str) -> float:
        """How many independent rows a share is about."""
        if name == "accuracy":
            return sample.units
        counts = np.bincount(sample.labels, sample.weights)
        weight = counts[counts > 0].min()
        if name == "precision" and predictions.positive is not None:
            weight = min(weight, sample.weights @ (predictions.labels == predictions.positive))
        return float(sample.units * weight / counts.sum())

    scored = {name: _score(name, values, reach, widening, rows) for name, values in found.items()}
    if (rmse := scored.get("rmse")) and rmse.value and rmse.high:
        shares = sample.weights / sample.weights.sum()
        errors = np.sqrt(shares) * np.abs(predictions.outputs[:, 0] - sample.y) / rmse.value
        ratio = min(rmse.high / rmse.value, 1e100)
        above = math.hypot(ratio**2 - 1, _unseen_tail(errors))
        scored["rmse"] = rmse.model_copy(update={"high": rmse.value * math.sqrt(1 + above)})
    return scored


def differences(
    sample: Sample,
    first: Predictions,
    second: Predictions,
    widening: Widening = EXACT,
    only: str | None = None,
) -> dict[str, Difference]:
    """Each metric of `first` less that of `second`. What the rows do to both cancels."""
    theirs, found = replicates(sample, second, only), {}
    for name, ours in replicates(sample, first, only).items():
        value, error = estimate(ours - theirs[name])
        if value is None or error is None:
            found[name] = Difference(value=value)
        else:
            found[name] = t_test(value, error * math.sqrt(widening.variance), sample.parts - 1)
    return found


def verdict(rivals: Sized, tied: Sized) -> Verdict:
    """`tied` are those of the best one's `rivals` that are not clearly worse."""
    return "no_clear_winner" if tied else "winner" if rivals else "only_one"


def t_test(value: float, error: float, freedom: int) -> Difference:
    half = float(stdtrit(freedom, 0.975)) * error
    chance = 2 * float(stdtr(freedom, -abs(value) / max(error, 1e-150)))
    return Difference(value=value, low=value - half, high=value + half, p_value=chance)


def estimate(values: Floats) -> tuple[float | None, float | None]:
    """A metric and its standard error, as far as they are defined."""
    value, *rest = values.tolist()
    if not math.isfinite(value):
        return None, None
    if len(rest) < 2 or not math.isfinite(total := sum(rest)):
        return value, None
    error = math.dist(rest, [total / len(rest)] * len(rest)) * math.sqrt(1 - 1 / len(rest))
    return value, error if math.isfinite(error) else None


def _score(
    name: str, values: Floats, reach: float, widening: Widening, rows: Callable[[str], float]
) -> Score:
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
            # As many rows as would give this error. A perfect or constant score has none to go by.
            informative = error > 1e-12 and 1e-12 < value < 1 - 1e-12
            worth = value * (1 - value) / error**2 if informative else rows(name)
            low, high = _wilson(value, reach, worth)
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
    value, *rest = values.tolist()
    if value <= 0 or not error:
        return value, value
    mean = sum(rest) / len(rest)
    skew = sum(((mean - each) / error) ** 3 for each in rest) * (1 - 1 / len(rest)) ** 1.5
    longer = reach + max(skew, 0) * (2 * 1.96**2 + 1) / 6
    down, up = (math.exp(min(each * error / value, 20)) for each in (reach, longer))
    return value / down, value * up


def _unseen_tail(errors: Floats) -> float:
    """What one error too rare to be among these may add to the sum of their squares.

    The largest errors are extrapolated as a power law (Hill 1975) and as an exponential tail, for
    which the interval already allows. So light tails add nothing.
    """
    count = int(math.sqrt(len(errors)))
    if count < 5:
        return 0.0
    least, *largest = np.partition(errors, -count - 1)[-count - 1 :].tolist()
    if not least:
        return 0.0
    power = min(sum(math.log(each / least) for each in largest) / count, 0.5)
    rarity = _RARER * count
    light = least + (sum(largest) / count - least) * math.log(rarity)
    return float(max((least * rarity**power) ** 2 - light**2, 0))


def _wilson(value: float, reach: float, rows: float) -> tuple[float, float]:
    pull = reach**2 / rows
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return max(min(centre - half, value), 0.0), min(max(centre + half, value), 1.0)
