"""A linear model's contributions: each input's term, less that term's mean."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel
from core.data.columns import standardised
from core.learner import Link
from core.learners.linear.design import FARTHEST


@dataclass(frozen=True)
class LinearScores:
    link: Link
    counts: Ints
    starts: Ints
    moments: Floats
    coefficients: Floats
    """`[output, place]`, laid out as `starts` says."""

    def scores(self, inputs: Floats) -> Floats:
        terms = np.ascontiguousarray(self._terms(inputs).transpose(0, 2, 1))
        return np.asarray(terms.sum(axis=2) + self.coefficients[:, 0])

    def base(self, background: Floats) -> Floats:
        return np.asarray(self._mean_terms(background).sum(axis=0) + self.coefficients[:, 0])

    def contributions(self, inputs: Floats, mix: Floats, background: Floats) -> Floats:
        gaps = self._terms(inputs) - self._mean_terms(background)
        return np.asarray(np.ascontiguousarray(gaps * mix[:, None]).sum(axis=2))

    def _terms(self, inputs: Floats) -> Floats:
        """`[row, input, output]`."""
        places, factors = _coded(inputs, self.counts, self.starts, self.moments)
        return np.asarray(self.coefficients.T[places] * factors[:, :, None])

    def _mean_terms(self, background: Floats) -> Floats:
        """`[input, output]`."""
        places, factors = _coded(background, self.counts, self.starts, self.moments)
        means = np.bincount(places.ravel(), factors.ravel(), self.starts[-1]) / len(places)
        return np.asarray(np.add.reduceat(self.coefficients * means, self.starts[:-1], axis=1).T)


@kernel
def _coded(inputs: Floats, counts: Ints, starts: Ints, moments: Floats) -> tuple[Ints, Floats]:
    """`[row, input]`: the place of each cell's coefficient, and what that is multiplied by."""
    places = np.empty((inputs.shape[1], len(inputs)), np.int64)
    factors = np.ones(places.shape)
    for j, count in enumerate(counts):
        for row, value in enumerate(inputs[j]):
            if count:
                places[row, j] = starts[j] + (int(value) if 0 <= value < count else count)
            elif np.isnan(value):
                places[row, j] = starts[j] + 1
            else:
                places[row, j] = starts[j]
                factors[row, j] = standardised(value, moments[0, j], moments[1, j], FARTHEST)
    return places, factors
