"""The features under a linear machine: the numbers as they are, their products, or splines."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, groupby
from typing import Any, Literal

import numpy as np

from core.arrays import Array, Floats, Ints, finite
from core.compiled import kernel
from core.data.scaled import Scaled, Scaling
from core.data.schema import Schema, label_text

MAX_TERMS = 5000

_LARGEST = 1e12  # of a product, so that sums of squares stay within float32


@dataclass(frozen=True)
class Basis:
    """Only numbers are expanded. Categories stay codes, with a weight for each value."""

    kind: Literal["polynomial", "spline"] | None
    degree: int
    knots: Floats
    """`[number, knot]`, ascending from the least training value to the greatest, for splines."""
    scaling: Scaling

    @property
    def terms(self) -> int:
        numbers, knots = map(int, self.knots.shape)
        if self.kind == "polynomial":
            return math.comb(numbers + self.degree, self.degree) - 1
        return numbers * (knots + self.degree - 1) if self.kind else numbers

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([self.terms, *self.scaling.counts + 1])

    def expand(self, rows: Scaled) -> Scaled:
        if self.kind == "polynomial":
            return Scaled(_multiply(rows.numbers, self._recipe), rows.codes)
        if self.kind == "spline":
            clamped = np.pad(self.knots, [(0, 0), (self.degree, self.degree)], "edge")
            return Scaled(_splines(rows.numbers, clamped, self.degree), rows.codes)
        return rows

    def coefficients(self, weights: Floats, bias: float, schema: Schema) -> dict[str, Any]:
        """The intercept and the terms that add up to the decision value, or to the prediction.

        A plain number's coefficient is in its own units; a basis is of standardised numbers.
        """
        names = self._names([each.name for each in schema.inputs if not each.categories])
        for each in schema.inputs:
            names += [f"{each.name} = {label_text(label)}" for label in each.categories]
            names += [f"{each.name} is unknown"] if each.categories else []
        (means, deviations), (centre, unit) = self.scaling.moments, self.scaling.target
        with np.errstate(over="ignore", invalid="ignore"):
            values, intercept = weights * unit, bias * unit + centre
            if self.kind is None:
                values[: len(means)] /= np.where(deviations > 0, deviations, np.inf)
                intercept -= values[: len(means)] @ means
        first, *rest = finite(np.append(intercept, values))
        terms = [{"term": name, "value": value} for name, value in zip(names, rest, strict=True)]
        return {"intercept": first, "coefficients": terms}

    def _names(self, numbers: list[str]) -> list[str]:
        if self.kind == "spline":
            each = range(1, self.knots.shape[1] + self.degree)
            return [f"{name} (spline {place})" for name in numbers for place in each]
        if self.kind is None:
            return numbers
        powers = ([(i, len(list(same))) for i, same in groupby(term)] for term in self._monomials)
        return [
            " * ".join(numbers[i] + f"^{power}" * (power > 1) for i, power in term)
            for term in powers
        ]

    @cached_property
    def _monomials(self) -> list[tuple[int, ...]]:
        numbers, degrees = range(len(self.knots)), range(1, self.degree + 1)
        return [term for size in degrees for term in combinations_with_replacement(numbers, size)]

    @cached_property
    def _recipe(self) -> Ints:
        """Each monomial as an earlier one (-1 for none) times a number."""
        places = {term: place for place, term in enumerate(self._monomials)}
        pairs = [(places.get(term[:-1], -1), term[-1]) for term in self._monomials]
        return np.array(pairs, np.int64).reshape(-1, 2)


@kernel
def _multiply(numbers: Array, recipe: Ints) -> Array:
    terms = np.empty((len(numbers), len(recipe)), np.float32)
    for row in range(len(numbers)):
        for term in range(len(recipe)):
            earlier = terms[row, recipe[term, 0]] if recipe[term, 0] >= 0 else 1.0
            value = earlier * numbers[row, recipe[term, 1]]
            terms[row, term] = min(max(value, -_LARGEST), _LARGEST)
    return terms


@kernel
def _splines(numbers: Array, knots: Floats, degree: int) -> Array:
    """B-splines by de Boor's recurrence. Beyond the end knots they keep their last values."""
    each = knots.shape[1] - degree - 1
    terms = np.zeros((len(numbers), len(knots) * each), np.float32)
    for column in range(len(knots)):
        t = knots[column]
        for row in range(len(numbers) if t[0] < t[-1] else 0):
            x, span = min(max(numbers[row, column], t[0]), t[-1]), degree
            while t[span + 1] <= x and t[span + 1] < t[-1]:
                span += 1
            first = column * each + span - degree
            terms[row, first] = 1
            for order in range(1, degree + 1):
                carried = 0.0
                for k in range(order):
                    left, right = t[span + 1 + k - order], t[span + 1 + k]
                    share = terms[row, first + k] / (right - left)
                    terms[row, first + k] = carried + (right - x) * share
                    carried = (x - left) * share
                terms[row, first + order] = carried
    return terms
