"""Making probabilities mean what they say, without changing which class is the likeliest.

A row's probabilities p become (p + floor)^power, normalised. The floor gives a pure leaf some
doubt, and the power is temperature scaling (Guo et al. 2017), with one for each likeliest class
so that a rare class's claims can be trusted less than a common one's.
"""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats, Ints
from core.assess.metrics import LEAST_PROBABILITY, log_losses
from core.assess.sample import Sample
from core.compiled import kernel
from core.compiled.maths import exp
from core.run import Run

LEAST_POWER, MOST_POWER = 0.01, 1000.0
_FLOORS = (1e-3, 0.05, 1e-7)
_PARTS = 5
_CELLS, _FEWEST_ROWS = 10_000, 1200
"""So few parameters need no more probabilities, or rows, than this to be fitted."""
_PULL = 0.5
"""How strongly the log of each class's power is drawn to the common one."""
_WORTHWHILE = 0.005
"""The share by which log loss must fall."""


class Calibration(BaseModel):
    applied: bool
    reason: str
    log_loss_before: float = Field(description="On held-out rows, of the learner's own answers.")
    log_loss_after: float | None = Field(
        default=None, description="The same, each row calibrated by a fit to other rows."
    )


@dataclass(frozen=True)
class Calibrator:
    floor: float
    powers: Floats

    def __call__(self, outputs: Floats) -> Floats:
        return _sharpen(np.ascontiguousarray(outputs), self.floor, self.powers)


def calibrate(
    sample: Sample, outputs: Floats, run: Run, certain: bool = False
) -> tuple[Calibrator | None, Floats, Calibration]:
    """A calibrator if it helps; the outputs to score, none calibrated by its own row; and why.

    `certain` says that the stored model gives probabilities of 0, as `outputs` may too.
    """
    before = float(np.average(log_losses(sample.y, outputs), weights=sample.weights))
    parts = sample.part % _PARTS
    floors = _FLOORS[:-1] if certain and outputs.all() else _FLOORS  # no row could test the least
    fitter = _Fitter.of(sample, outputs, floors, run.rng())
    whole, gain = fitter.fit(np.ones(_PARTS, np.bool_))
    # A probability of 0 will fail on some new row, if on none of these: count half a failure.
    risk = -math.log(LEAST_PROBABILITY) / 2 / sample.rows if certain or not outputs.all() else 0.0
    bar, after = (1 - _WORTHWHILE) * before + risk, None
    if before - gain < bar and sample.parts > 1:
        crossed = np.empty(outputs.shape)

        def cross(part: int) -> None:
            own = np.flatnonzero(parts == part)
            crossed[own] = fitter.fit(np.arange(_PARTS) != part)[0](outputs[own])
            run.report(0)

        run.map(cross, range(min(_PARTS, sample.parts)))
        after = float(np.average(log_losses(sample.y, crossed), weights=sample.weights))
    if after is None or after >= bar:
        reason = "It did not lower the log loss on held-out rows."
    elif after < before:
        reason = f"It lowered the log loss on held-out rows from {before:.3g} to {after:.3g}."
    else:
        reason = (
            "The learner gave probabilities of 0, which no number of held-out rows can support."
        )
    applied = after is not None and after < bar
    found = Calibration(
        applied=applied, reason=reason, log_loss_before=before, log_loss_after=after
    )
    return (whole, crossed, found) if applied else (None, outputs, found)


@dataclass(frozen=True)
class _Fitter:
    gaps: Floats
    """`[floor, row, class]`: how far each log probability lies below the row's greatest."""
    truth: Ints
    top: Ints
    weights: Floats
    parts: Ints
    raw: Floats
    """Each row's log loss as it is."""

    @classmethod
    def of(
        cls, sample: Sample, outputs: Floats, floors: tuple[float, ...], rng: np.random.Generator
    ) -> "_Fitter":
        most = max(_CELLS // outputs.shape[1], _FEWEST_ROWS)
        truth, top = sample.y.astype(np.int64), outputs.argmax(axis=1)
        rows, weights = np.arange(len(top)), sample.weights / sample.weights.mean()
        if len(rows) > most:  # mistakes say the most, so they are kept in preference
            wrong = truth != top
            chance = np.minimum(most / 2 / np.maximum(np.bincount(wrong, minlength=2), 1), 1)
            chance = chance[wrong.astype(np.int64)]
            rows = np.flatnonzero(rng.random(len(rows)) < chance)
            weights = weights / chance
        own, lifts = outputs[rows], np.array(floors)[:, None, None]
        greatest = own[np.arange(len(rows)), top[rows], None]
        gaps = np.log((own + lifts) / (greatest + lifts))
        raw = log_losses(sample.y[rows], own)
        return cls(gaps, truth[rows], top[rows], weights[rows], sample.part[rows] % _PARTS, raw)

    def fit(self, used: Ints) -> tuple[Calibrator, float]:
        """The best calibrator for some parts' rows, and by how much it lowers their log loss."""
        weights = self.weights * used[self.parts]
        fits = [_fit_powers(gaps, self.truth, self.top, weights) for gaps in self.gaps]
        best = int(np.argmin([loss for _, loss in fits]))
        gain = (weights @ self.raw - fits[best][1]) / max(weights.sum(), 1e-300)
        return Calibrator(_FLOORS[best], fits[best][0]), float(gain)


@kernel
def _fit_powers(gaps: Floats, truth: Ints, top: Ints, weights: Floats) -> tuple[Floats, float]:
    """Fisher scoring on the logs of the powers, each drawn to a common one, and that to 1.

    As in Platt's method, half a row's worth of doubt keeps a model that made no mistake finite.
    """
    rows, classes = gaps.shape
    logs, common = np.zeros(classes), 0.0
    doubt = 0.5 / (weights.sum() + 1)
    for _ in range(30):
        powers, slope, curve, loss = np.exp(logs), np.zeros(classes), np.zeros(classes), 0.0
        for row in range(rows):
            if weights[row] > 0:
                power = powers[top[row]]
                total = first = second = plain = 0.0
                for gap in gaps[row]:
                    share = exp(np.float32(power * gap))
                    total += share
                    first += share * gap
                    second += share * gap * gap
                    plain += gap
                mean, own = first / total, gaps[row, truth[row]]
                aim = own + doubt * (plain / classes - own)
                loss += weights[row] * (math.log(total) - power * aim)
                slope[top[row]] += weights[row] * power * (mean - aim)
                curve[top[row]] += weights[row] * power**2 * (second / total - mean**2)
        curve += np.maximum(slope, 0) + 1e-9
        slope += _PULL * (logs - common)
        steps = np.minimum(np.maximum(slope / (curve + _PULL), -1.0), 1.0)
        moved = np.minimum(np.maximum(logs - steps, math.log(LEAST_POWER)), math.log(MOST_POWER))
        if (slope * (logs - moved)).sum() < 0.02 + 1e-4 * loss:
            break
        logs, common = moved, moved.sum() / (classes + 1)
    return powers, loss


@kernel
def _sharpen(outputs: Floats, floor: float, powers: Floats) -> Floats:
    shares = np.empty(outputs.shape)
    for row in range(len(outputs)):
        top, total = 0, 0.0
        for each in range(powers.size):
            top = each if outputs[row, each] > outputs[row, top] else top
        last, share = -1.0, 0.0
        for each in range(powers.size):
            if outputs[row, each] != last:  # a tree's answer is mostly zeros
                last = outputs[row, each]
                ratio = (last + floor) / (outputs[row, top] + floor)
                share = ratio ** powers[top] if each != top else 1.0
            shares[row, each] = share
            total += share
        for each in range(powers.size):
            shares[row, each] /= total
    return shares
