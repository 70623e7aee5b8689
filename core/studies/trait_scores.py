"""From held-out answers, times and sizes to a trait: a figure, its interval, and a plain word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Floats
from core.assess.folds import Held, Pool
from core.assess.intervals import (
    EXACT,
    Difference,
    Score,
    Widening,
    differences,
    scores,
    t_test,
)
from core.assess.metrics import LOSSES, Predictions
from core.data.data import Data
from core.data.schema import Schema
from core.run import Run
from core.studies.perturbations import PERTURBATIONS, Perturbation
from core.studies.results import Rating, Trait, TraitName

GROWTH = 4
"""Fits are timed on the training rows, and on one in so many of them."""

MEASURES: dict[TraitName, str] = {
    **{name: f"{each.doing}: the change in the metric." for name, each in PERTURBATIONS.items()},
    "scalability": "The power of the number of rows that the time to fit grows with: 1 is in "
    "proportion, and 2 with the square.",
    "interpretability": "The model's size: a tree's nodes, or another model's stored numbers.",
    "predictive_power": "The metric on the table as it is.",
}

_SHARED = Widening(variance=2.0)
"""The folds' models share rows, and each fit has chances of its own."""


def _rating(value: float, good: float, fair: float) -> Rating:
    return "good" if value <= good else "fair" if value <= fair else "poor"


@dataclass(frozen=True)
class Scoring:
    """A change is rated as a share of the learner's lead over the do-nothing baseline."""

    schema: Schema
    data: Data
    metric: str
    positive: int | None
    rivals: Sequence[Sequence[Held]]
    """Every learner's answers on the untreated table."""
    run: Run

    @cached_property
    def baseline(self) -> float | None:
        return self._score(self._pool.baselines).value

    def power(self, plain: Sequence[Held]) -> Trait:
        outputs = self._outputs(plain)
        score, lead = self._score(outputs), self._lead(outputs)
        if score.value is None:
            return self._undefined
        said = f"Its {self.metric} on held-out rows is {score.value:.3g}"
        if lead is None:
            summary = f"{said}, not clearly better than the do-nothing baseline's."
            return Trait(**dict(score), rating="poor", summary=summary)
        best = max(map(self._outputs, self.rivals), key=lambda each: self._lead(each) or 0)
        most = self._lead(best) or lead
        gap = self._difference(outputs, best)
        rating, clear = self._rated(gap, most, 0.03, 0.15), gap.is_clear
        behind = f"{1 - lead / most:.0%} less of a lead over the baseline than the best has"
        place = (
            "the best here" if lead >= most else behind if clear else "not clearly below the best"
        )
        return Trait(**dict(score), rating=rating, summary=f"{said}: {place}.")

    def change(
        self, perturbation: Perturbation, plain: Sequence[Held], perturbed: Sequence[Held]
    ) -> Trait:
        before = self._outputs(plain)
        change, lead = self._difference(self._outputs(perturbed), before), self._lead(before)
        if change.value is None:
            return self._undefined
        if lead is None:
            summary = "Not rated: even untreated, it is not clearly better than the baseline."
            return Trait(**dict(change), summary=summary)
        rating = self._rated(change, lead, perturbation.good, perturbation.fair)
        share = self._sign * change.value / lead
        if abs(share) < 0.005:
            effect = "changes next to nothing"
        else:
            effect = f"{'adds' if share > 0 else 'costs'} {abs(share):.0%} "
            effect += f"{'to' if share > 0 else 'of'} its lead over the baseline"
            effect += "" if change.is_clear else ", which may be chance"
        return Trait(**dict(change), rating=rating, summary=f"{perturbation.doing} {effect}.")

    def _rated(self, change: Difference, lead: float, good: float, fair: float) -> Rating:
        """Only a loss that is more than chance is poor."""
        lost = -self._sign * (change.value or 0) / lead
        return _rating(lost, good, fair if change.is_clear else math.inf)

    @property
    def _undefined(self) -> Trait:
        return Trait(summary=f"{self.metric} is undefined on these held-out rows.")

    @property
    def _sign(self) -> int:
        return -1 if self.metric in LOSSES else 1

    @cached_property
    def _pool(self) -> Pool:
        return Pool.of(self.data, self.rivals[0], self.run.rng())

    def _outputs(self, held: Sequence[Held]) -> Floats:
        return self.schema.clip(np.concatenate([each.outputs for each in held]))

    @np.errstate(all="ignore")
    def _score(self, outputs: Floats) -> Score:
        predictions = Predictions(outputs, self.positive)
        return scores(self._pool.sample, predictions, _SHARED, self.metric)[self.metric]

    @np.errstate(all="ignore")
    def _difference(self, first: Floats, second: Floats, by: Widening = _SHARED) -> Difference:
        ours, theirs = (Predictions(each, self.positive) for each in (first, second))
        return differences(self._pool.sample, ours, theirs, by, self.metric)[self.metric]

    def _lead(self, outputs: Floats) -> float | None:
        """How much better than the baseline; None unless it clearly is."""
        gap = self._difference(outputs, self._pool.baselines, EXACT)
        lead = self._sign * (gap.value or 0)
        return lead if gap.is_clear and lead > 0 else None


def scalability(fewer: list[float], full: list[float]) -> Trait:
    """From each fold's seconds on fewer rows, and on all of its own."""
    shortest = 1e-6
    powers = np.log(np.maximum(full, shortest) / np.maximum(fewer, shortest)) / math.log(GROWTH)
    power = _mean(powers)
    summary = (
        f"A fit took {np.mean(full):.2g} s, which is {GROWTH ** powers.mean():.1f} times as long "
        f"as on {1 / GROWTH:.0%} of its rows."
    )
    clear = power.low is None or power.low > 1
    rating = _rating(powers.mean(), 1.25, 1.6 if clear else math.inf)
    return Trait(**dict(power), rating=rating, summary=summary)


def interpretability(sizes: list[int]) -> Trait:
    size = _mean(np.array(sizes, np.float64))
    low = None if size.low is None else max(size.low, 0)
    rating = _rating(sum(sizes) / len(sizes), 200, 1000)
    reading = {"good": "few enough to read", "fair": "a lot to read", "poor": "too many to read"}
    summary = f"The model has about {size.value:,.0f} nodes or numbers: {reading[rating]}."
    return Trait(value=size.value, low=low, high=size.high, rating=rating, summary=summary)


def _mean(values: Floats) -> Score:
    """Over folds, with Student's interval."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Score(value=mean)
    return t_test(mean, values.std(ddof=1) * math.sqrt(_SHARED.variance / count), count - 1)
