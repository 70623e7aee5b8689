"""A linear model's contributions: each input's term, less that term's mean."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel
from core.data.data import Shape
from core.learner import Link
from core.learners.linear.design import standardised, starts_of


@dataclass(frozen=True)
class LinearScores:
    shape: Shape
    moments: Floats
    coefficients: Floats
    """`[output, place]`, laid out as `starts_of` says."""

    @property
    def link(self) -> Link:
        return "softmax" if self.shape.classes else "identity"

    def scores(self, inputs: Floats) -> Floats:
        terms = (self._terms(inputs)).transpose(0, 2, 1)
        return np.asarray(np.ascontiguousarray(terms).sum(axis=2) + self.coefficients[:, 0])

    def base(self, background: Floats) -> Floats:
        return np.asarray(self.scores(background).mean(axis=0))

    def contributions(self, inputs: Floats, mix: Floats, background: Floats) -> Floats:
        gaps = self._terms(inputs) - self._terms(background).mean(axis=0)
        return np.asarray((gaps * mix[:, None]).sum(axis=2))

    def _terms(self, inputs: Floats) -> Floats:
        counts = np.array(self.shape.categories, np.int64)
        return _terms(inputs, counts, starts_of(self.shape), self.moments, self.coefficients)


@kernel
def _terms(
    inputs: Floats, counts: Ints, starts: Ints, moments: Floats, coefficients: Floats
) -> Floats:
    """`[row, input, output]`."""
    terms = np.empty((inputs.shape[1], len(inputs), len(coefficients)))
    for row in range(len(terms)):
        for j, count in enumerate(counts):
            value, place, factor = inputs[j, row], starts[j], 1.0
            if count:
                place += int(value) if 0 <= value < count else count
            elif np.isnan(value):
                place += 1
            else:
                factor = standardised(value, moments[0, j], moments[1, j])
            for output in range(len(coefficients)):
                terms[row, j, output] = factor * coefficients[output, place]
    return terms
