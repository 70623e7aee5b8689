"""A fitted linear model: a score for each output, which for classes becomes a probability."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from core.arrays import Floats, Ints
from core.compiled import kernel, unsigned
from core.data.columns import standardised
from core.data.data import Shape
from core.data.schema import Input, Schema, label_text
from core.learners.linear.design import FARTHEST, Design, starts_of
from core.learners.linear.loss import softmax
from core.learners.linear.shapley import LinearScores
from core.saved import Saved, damaged, require

_ABSENT = -1e200
"""The intercept of a class that no training row has."""
_BRIEF_SUMS = 5
_ROWS_AT_ONCE = 288  # not a power of two, which would crowd the lines of scores in the cache
_FACTS = TypeAdapter(dict[str, float | list[float]], config=ConfigDict(allow_inf_nan=False))


@dataclass(frozen=True)
class LinearModel:
    shape: Shape
    moments: Floats
    """`[mean or deviation, input]`, by which numbers are standardised."""
    coefficients: Floats
    """`[output, place]`, laid out as `starts_of` says."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What the fit chose and found, as JSON: saved, and shown in the structure."""

    @classmethod
    def of(cls, design: Design, outputs: Ints, found: Floats, facts: dict[str, Any]) -> Self:
        """From `found[output, column of X]`, which may leave out some outputs."""
        coefficients = np.zeros((design.shape.outputs, starts_of(design.shape)[-1]))
        coefficients[:, 0] = _ABSENT
        coefficients[np.ix_(outputs, design.places)] = found
        return cls(design.shape, design.source.moments[:2].copy(), coefficients, facts)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        return np.array(self.shape.categories, np.int64), starts_of(self.shape)

    def predict(self, inputs: Floats) -> Floats:
        return _answer(inputs, *self._layout, self.moments, self.coefficients)

    def additive(self) -> LinearScores:
        """Only differences between classes' scores mean anything, so these are centred."""
        lines = self.coefficients
        if self.shape.classes == 2:
            lines = lines[1:] - lines[:1]
        elif self.shape.classes:
            present = lines[:, :1] != _ABSENT
            lines = lines - present * lines.mean(axis=0, where=present)
        return LinearScores(self.shape, self.moments, lines)

    def in_own_units(self) -> dict[int, Floats]:
        """By output: coefficients for numbers as they are, with unknown counting as 0.

        Of two classes only the second is given, as its log odds against the first.
        """
        counts, starts = self._layout
        lines = np.flatnonzero(self.coefficients[:, 0] != _ABSENT)
        found, slopes = self.coefficients[lines], starts[:-1][counts == 0]
        if len(lines) == 2 == self.shape.classes:
            lines, found = lines[1:], found[1:] - found[:1]
        means, deviations = self.moments[:, counts == 0]
        with np.errstate(all="ignore"):
            found[:, slopes] /= np.where(deviations > 0, deviations, np.inf)
            found[:, slopes + 1] += found[:, slopes] * means
            found[:, 0] -= found[:, slopes] @ means
        return dict(zip(lines.tolist(), found, strict=True))

    def listed_sums(self, brief: bool) -> list[tuple[int, Floats]]:
        return list(self.in_own_units().items())[: _BRIEF_SUMS if brief else None]

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        def terms(each: Input, values: list[float | None]) -> dict[str, Any]:
            *known, unknown = values
            if not each.categories:
                return {"slope": known[0], "unknown": unknown}
            names = map(label_text, each.categories)
            return {"values": dict(zip(names, known, strict=True)), "unknown": unknown}

        starts, scores = self._layout[1].tolist(), []
        for output, line in self.listed_sums(brief):
            values = finite(line)
            inputs = {
                each.name: terms(each, values[start:end])
                for each, start, end in zip(schema.inputs, starts, starts[1:], strict=False)
            }
            label = {"class": schema.classes[output]} if schema.classes else {}
            scores.append({**label, "intercept": values[0], "coefficients": inputs})
        return {**self.facts, "scores": scores}

    def save(self) -> Saved:
        return Saved({"moments": self.moments, "coefficients": self.coefficients}, self.facts)

    @classmethod
    def load(cls, saved: Saved, shape: Shape) -> Self:
        moments = saved.array("moments", np.float64, 2, shape.inputs)
        places = int(starts_of(shape)[-1])
        coefficients = saved.array("coefficients", np.float64, shape.outputs, places)
        require(
            np.isfinite(moments).all() and np.all(np.abs(coefficients) < 1e250),
            "a mean, a deviation or a coefficient is impossible",
        )
        try:
            return cls(shape, moments, coefficients, _FACTS.validate_python(saved.values))
        except ValidationError as error:
            raise damaged("its figures are not numbers") from error


def finite(values: Floats) -> list[float | None]:
    """As JSON. In units that differ by hundreds of orders, a coefficient can overflow."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


@kernel
def _answer(
    inputs: Floats, counts: Ints, starts: Ints, moments: Floats, coefficients: Floats
) -> Floats:
    outputs, size = len(coefficients), min(inputs.shape[1], _ROWS_AT_ONCE)
    answers = np.empty((inputs.shape[1], outputs))
    scores, z = np.empty((outputs, size)), np.empty(size)
    for first in range(0, inputs.shape[1], _ROWS_AT_ONCE):
        rows = min(size, inputs.shape[1] - first)
        for output in range(outputs):
            for row in range(rows):
                scores[output, row] = coefficients[output, 0]
        for j in range(len(inputs)):
            values, count = inputs[j, first:], counts[j]
            if not count:
                mean, deviation = moments[0, j], moments[1, j]
                for row in range(rows):
                    z[row] = standardised(values[row], mean, deviation, FARTHEST)
            for output in range(outputs):
                line, own = scores[output], coefficients[output, starts[j] :]
                if count:
                    for row in range(rows):
                        line[row] += own[
                            unsigned(values[row] if 0 <= values[row] < count else count)
                        ]
                else:
                    slope, unknown = own[0], own[1]
                    for row in range(rows):
                        line[row] += unknown if np.isnan(values[row]) else slope * z[row]
        if outputs > 1:
            softmax(scores, -np.inf)
        for row in range(rows):
            for output in range(outputs):
                answers[first + row, output] = scores[output, row]
    return answers
