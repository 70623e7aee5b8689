"""Making probabilities mean what they say, without changing which class is the likeliest.

A row's probabilities p become (p + floor)^power, normalised. The floor softens a pure
leaf, and the power is temperature scaling (Guo et al. 2017), with one for each likeliest class
so that a rare class's claims can be trusted less than a common one's.
"""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Array, Floats, Ints
from core.assess.kernels import likeliest
from core.assess.metrics import LEAST_PROBABILITY, log_losses
from core.assess.sample import Sample
from core.compiled import doubles, kernel, maths, unsigned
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
    before = float(sample.mean(log_losses(sample.y, outputs))[0])
    parts = sample.part % _PARTS
    zeros = not outputs.all()
    floors = _FLOORS[:-1] if certain and not zeros else _FLOORS  # no row could test the least
    fitter = _Fitter.of(sample, outputs, floors, run.rng())
    whole, gain = fitter.fit(np.ones(_PARTS, np.bool_))
    # A probability of 0 will fail on some new row, if on none of these: count half a failure.
    risk = -math.log(LEAST_PROBABILITY) / 2 / sample.rows if certain or zeros else 0.0
    bar, after = (1 - _WORTHWHILE) * before + risk, None
    if before - gain < bar and sample.parts > 1:
        crossed = np.empty(outputs.shape)

        def cross(part: int) -> None:
            own = np.flatnonzero(parts == part)
            crossed[own] = fitter.fit(np.arange(_PARTS) != part)[0](outputs.take(own, axis=0))
            run.report(0)

        run.map(cross, range(min(_PARTS, sample.parts)))
        after = float(sample.mean(log_losses(sample.y, crossed))[0])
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
    gaps: Array
    """float32 `[floor, class, row]`: how far each log probability lies below the row's greatest."""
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
        truth, top = sample.labels, likeliest(outputs)
        rows, weights = np.arange(len(top)), sample.weights / sample.weights.mean()
        if len(rows) > most:  # mistakes say the most, so they are kept in preference
            wrong = truth != top
            chance = np.minimum(most / 2 / np.maximum(np.bincount(wrong, minlength=2), 1), 1)
            chance = chance[wrong.astype(np.int64)]
            rows = np.flatnonzero(rng.random(len(rows)) < chance)
            weights = weights / chance
        own, lifts = outputs.take(rows, axis=0), np.array(floors)[:, None, None]
        greatest = own[np.arange(len(rows)), top[rows]]
        gaps = np.log((own.T.copy() + lifts) / (greatest + lifts)).astype(np.float32)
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
def _fit_powers(gaps: Array, truth: Ints, top: Ints, weights: Floats) -> tuple[Floats, float]:
    """Fisher scoring on the logs of the powers, each drawn to a common one, and that to 1.

    As in Platt's method, half a row's worth of smoothing keeps a model that made no mistake finite.
    """
    classes, rows = gaps.shape
    smoothing, aims = 0.5 / (weights.sum() + 1), np.zeros(rows)
    for each in range(classes):
        for row in range(rows):
            aims[row] += gaps[each, row] * (
                smoothing / classes + (truth[row] == each) * (1 - smoothing)
            )
    logs, powers, common = np.zeros(classes), np.ones(classes), 0.0
    for _ in range(30):
        loss, slopes, curves = _derivatives(gaps, aims, top, weights, powers)
        gain = 0.0
        for each in range(classes):
            slope = slopes[each] + _PULL * (logs[each] - common)
            step = min(max(slope / (curves[each] + max(slopes[each], 0) + _PULL), -1.0), 1.0)
            moved = min(max(logs[each] - step, math.log(LEAST_POWER)), math.log(MOST_POWER))
            gain, logs[each] = gain + slope * (logs[each] - moved), moved
        if gain < 0.02 + 1e-4 * loss:
            break
        common = logs.sum() / (classes + 1)
        for each in range(classes):
            powers[each] = math.exp(logs[each])
    return powers, loss


@kernel
def _derivatives(
    gaps: Array, aims: Floats, top: Ints, weights: Floats, powers: Floats
) -> tuple[float, Floats, Floats]:
    """The loss, and its slope and curvature in the log of each power. Rows go side by side."""
    classes, rows = gaps.shape
    own, total = np.empty(rows, np.float32), np.zeros(rows, np.float32)
    first, second = np.zeros(rows, np.float32), np.zeros(rows, np.float32)
    for row in range(rows):
        own[row] = powers[unsigned(top[row])]
    for each in range(classes):
        line = gaps[each]
        for row in range(rows):
            share = maths.exp(own[row] * line[row])
            total[row] += share
            first[row] += share * line[row]
            second[row] += share * line[row] * line[row]
    losses, slopes, curves = np.empty(rows), np.zeros(classes), np.zeros(classes)
    for row in range(rows):
        losses[row] = weights[row] * (doubles.log(np.float64(total[row])) - own[row] * aims[row])
        first[row] /= total[row]
        second[row] = second[row] / total[row] - first[row] * first[row]
    for row in range(rows):
        slopes[unsigned(top[row])] += weights[row] * own[row] * (first[row] - aims[row])
        curves[unsigned(top[row])] += weights[row] * own[row] * own[row] * second[row]
    return losses.sum(), slopes, curves


@kernel
def _sharpen(outputs: Floats, floor: float, powers: Floats) -> Floats:
    rows, classes = outputs.shape
    tops, found = likeliest(outputs), np.empty(outputs.shape)
    size = min(max(2048 // classes, 32), max(rows, 1))
    shares, exponents = np.empty(size), np.empty(size)
    for start in range(0, rows, size):  # rows side by side, so that even two classes vectorise
        block, top, into = outputs[start:], tops[start : start + size], found[start:]
        for row in range(top.size):
            into[row, unsigned(top[row])], exponents[row] = 1.0, powers[unsigned(top[row])]
        totals = np.ones(top.size)
        for other in range(classes - 1):
            for row in range(top.size):
                own, greatest = unsigned(other + (other >= top[row])), unsigned(top[row])
                shares[row] = (block[row, own] + floor) / (block[row, greatest] + floor)
            for row in range(top.size):
                raised = doubles.exp(exponents[row] * doubles.log(shares[row]))
                shares[row] = raised if shares[row] > 0 else np.nan
                totals[row] += shares[row]
            for row in range(top.size):
                into[row, unsigned(other + (other >= top[row]))] = shares[row]
        for row in range(top.size):
            for each in range(classes):
                into[row, each] /= totals[row]
    return found
