"""A fitted linear model: a score for each output, which for classes becomes a probability."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from core.arrays import Floats, Ints, finite
from core.compiled import kernel, step, unsigned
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

    @cached_property
    def _numbers(self) -> Ints:
        return np.flatnonzero(self._layout[0] == 0)

    def predict(self, inputs: Floats) -> Floats:
        return _answer(inputs, self._numbers, *self._layout, self.moments, self.coefficients)

    def additive(self) -> LinearScores:
        """Only differences between classes' scores mean anything, so these are centred."""
        lines = self.coefficients
        if self.shape.classes == 2:
            lines = lines[1:] - lines[:1]
        elif self.shape.classes:
            present = lines[:, :1] != _ABSENT
            lines = lines - present * lines.mean(axis=0, where=present)
        return LinearScores(
            "softmax" if self.shape.classes else "identity", *self._layout, self.moments, lines
        )

    def in_own_units(self, brief: bool) -> list[tuple[int, Floats]]:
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
        return list(zip(lines.tolist(), found, strict=True))[: _BRIEF_SUMS if brief else None]

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        def terms(each: Input, values: list[float | None]) -> dict[str, Any]:
            *known, unknown = values
            if not each.categories:
                return {"slope": known[0], "unknown": unknown}
            names = map(label_text, each.categories)
            return {"values": dict(zip(names, known, strict=True)), "unknown": unknown}

        starts, scores = self._layout[1].tolist(), []
        for output, line in self.in_own_units(brief):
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


@kernel
def _answer(
    inputs: Floats, numbers: Ints, counts: Ints, starts: Ints, moments: Floats, coefficients: Floats
) -> Floats:
    """Not by BLAS, in which a row's answer could depend on its place in the batch."""
    outputs = len(coefficients)
    size = min(inputs.shape[1], 32 * (max(48 // outputs, 4) | 1))  # the scores stay in cache
    answers = np.empty((inputs.shape[1], outputs))
    scores, z = np.empty((outputs, size)), np.zeros((4, size))
    places, unknown = np.empty(size, np.uint32), np.empty(counts.size, np.uint32)
    for first in range(0, inputs.shape[1], max(size, 1)):
        rows = min(size, inputs.shape[1] - first)
        for output in range(outputs):
            for row in range(size):
                scores[output, row] = coefficients[output, 0]
        for at in range(numbers.size):
            j = int(numbers[at])
            values, line, holes = inputs[j, first:], z[at % 4], 0
            mean, deviation = moments[0, j], moments[1, j]
            for row in range(rows):
                line[row] = standardised(values[row], mean, deviation, FARTHEST)
                holes += np.isnan(values[row])
            unknown[j] = holes
            if at % 4 == 3 or at == numbers.size - 1:
                _add_four(z, numbers[at - at % 4 : at + 1], starts, coefficients, scores)
        for j in range(counts.size):
            values, count = inputs[j, first:], counts[j]
            for row in range(rows if count else 0):
                places[row] = values[row] if 0 <= values[row] < count else count
            for output in range(outputs if count or unknown[j] else 0):
                line, own = scores[output], coefficients[output, starts[j] :]
                if count:
                    for row in range(rows):
                        line[row] += own[places[row]]
                else:
                    missing = own[1]
                    for row in range(rows):
                        line[row] += missing if np.isnan(values[row]) else 0.0
        if outputs > 1:
            softmax(scores, -np.inf)
        for row in range(rows):
            for output in range(outputs):
                answers[unsigned(first + row), output] = scores[output, row]
    return answers


@step
def _add_four(z: Floats, inputs: Ints, starts: Ints, coefficients: Floats, scores: Floats) -> None:
    """Add the terms of up to four numbers, so that a score is stored a quarter as often."""
    for output in range(len(scores)):
        a = coefficients[output, starts[inputs[0]]]
        b = coefficients[output, starts[inputs[1]]] if inputs.size > 1 else 0.0
        c = coefficients[output, starts[inputs[2]]] if inputs.size > 2 else 0.0
        d = coefficients[output, starts[inputs[3]]] if inputs.size > 3 else 0.0
        for row in range(scores.shape[1]):
            scores[output, row] += (a * z[0, row] + b * z[1, row]) + (c * z[2, row] + d * z[3, row])
