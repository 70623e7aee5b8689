"""Bias, variance and the BCa interval: Efron and Tibshirani (1993), chapters 6, 10 and 14.

Our departure: BCa is too narrow for few units, so it is stretched as Student's interval is.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from core.arrays import Floats
from core.data.units import Units
from core.run import Run


class Replicated(NamedTuple):
    estimate: float
    replicates: Floats
    jackknife: Floats
    """The statistic with each unit, or bundle of units, left out."""

    def moments(self, units: Units) -> Floats:
        """Bias and variance. Drawing n from n gives (n - 1) / n of the variance of new units."""
        with np.errstate(all="ignore"):
            gaps = self.replicates - self.estimate
            return np.array([gaps.mean(), gaps.var(ddof=1) * units.count / (units.count - 1)])

    def bca(self, level: float, most_shift: float = 8) -> Floats:
        """The textbook's. `most_shift` bounds its correction for bias, in standard deviations."""
        gaps, pulls = self.replicates / 2 - self.estimate / 2, self._pulls()
        tied = np.abs(gaps) <= 1e-9 * np.quantile(np.abs(gaps), 0.9, method="lower")
        shift = ndtri(np.mean((gaps < 0) & ~tied) + tied.mean() / 2).clip(-most_shift, most_shift)
        ends = shift + ndtri(_tails(level))
        # Past its pole, the formula would send an end to the wrong side.
        shares = ndtr(shift + ends / np.maximum(1 - np.sum(pulls**3) / 6 * ends, 1e-9))
        return np.asarray(np.quantile(self.replicates, shares))

    def interval(self, units: Units, level: float, run: Run, most_shift: float = 8) -> Floats:
        """NaN for so few units that even the range of their values would miss too often."""
        worth = units.worth
        if 2 ** (1 - worth) > 1 - level:
            run.warn(
                "too_few_units",
                f"There are in effect only {worth:.3g} independent rows, groups or blocks of time: "
                f"too few for an interval at the level {level:g}.",
            )
            return np.full(2, np.nan)
        with np.errstate(all="ignore"):
            ends, freedom = self.bca(level, most_shift) - self.estimate, worth - 1
            if units.count < len(units.of_row):
                # From a few uneven groups, BCa's corrections and the spread are themselves unsure.
                plain = np.abs(np.quantile(self.replicates, _tails(level)) - self.estimate).max()
                ends = np.array([min(ends[0], -plain), max(ends[1], plain)])
                kurtosis = len(self.jackknife) * np.sum(self._pulls() ** 4)
                freedom = min(freedom, 2 * units.count / max(kurtosis - 1, 1))
            upper = _tails(level)[1]
            stretch = stdtrit(freedom, upper) / ndtri(upper) * math.sqrt(worth / (worth - 1))
            return np.asarray(self.estimate + stretch * ends)

    def _pulls(self) -> Floats:
        """Each unit's influence, scaled so that the squares add up to 1."""
        with np.errstate(all="ignore"):
            scaled = self.jackknife / np.abs(self.jackknife).max(initial=0)
            pulls = scaled.sum() / len(scaled) - scaled
            return np.asarray(np.nan_to_num(pulls / np.sqrt(np.sum(pulls**2))))


def _tails(level: float) -> Floats:
    return np.array([(1 - level) / 2, (1 + level) / 2])
