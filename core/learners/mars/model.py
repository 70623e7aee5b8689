"""A fitted MARS model: a linear model over its terms, and the formula that they spell."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from core.arrays import Floats, finite
from core.data.data import Shape
from core.data.schema import Schema, label_text
from core.learners.linear.model import LinearModel
from core.learners.mars.grid import no_limits
from core.learners.mars.terms import EQUAL, Terms
from core.saved import Saved, require

MAX_DEGREE = 5
MAX_TERMS = 501
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Spline:
    shape: Shape
    terms: Terms
    linear: LinearModel
    scores: Floats
    """GCV and R² on the training rows; for classes, those of least squares on their indicators."""
    limits: Floats
    """`[low or high, input]`: a number beyond one counts as that limit."""

    def predict(self, inputs: Floats) -> Floats:
        answers = np.empty((inputs.shape[1], self.shape.outputs))
        if np.isfinite(self.limits).any():
            inputs = inputs.clip(*self.limits[:, :, None])
        for start in range(0, len(answers), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            basis = self.terms.of_inputs(np.ascontiguousarray(inputs[:, part]))
            answers[part] = self.linear.predict(basis)
        return answers

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        terms, (means, halves) = self.terms.listed(), self.terms.scales.tolist()
        names = [" * ".join(each.text(schema.inputs[each.input]) for each in t) for t in terms]
        numbers = [[each.input for each in term if each.kind < EQUAL] for term in terms]
        units = [math.prod(2 * halves[j] for j in inputs) for inputs in numbers]
        formulas, scores = [], []
        for output, line in self.linear.in_own_units(brief):
            with np.errstate(all="ignore"):
                found = np.append(line[0], line[1::2] / units)
            label = {"class": schema.classes[output]} if schema.classes else {}
            intercept, *rest = finite(found)
            coefficients = dict(zip(names, rest, strict=True))
            scores.append({**label, "intercept": intercept, "coefficients": coefficients})
            parts = (
                f"\n  {'-' if value < 0 else '+'} {abs(value):.7g} * {name}"
                for value, name in zip(found[1:], names, strict=True)
            )
            formulas.append(f"{_subject(schema, output)} = {found[0]:.7g}{''.join(parts)}")
        used = sorted({j for inputs in numbers for j in inputs})
        gcv, r2 = finite(self.scores)
        return {
            "terms": len(terms) + 1,
            "formula": "\n".join(formulas),
            "gcv": gcv,
            "r2": r2,
            "inputs": [schema.inputs[j].name for j in np.unique(self.terms.factors[:, 1])],
            "unknown_counts_as": {
                schema.inputs[j].name: schema.inputs[j].show(means[j]) for j in used
            },
            "held_within": {
                schema.inputs[j].name: [
                    schema.inputs[j].show(limit) if math.isfinite(limit) else None
                    for limit in self.limits[:, j].tolist()
                ]
                for j in used
                if np.isfinite(self.limits[:, j]).any()
            },
            "scores": scores,
        }

    def save(self) -> Saved:
        own = {"scores": self.scores, "limits": self.limits}
        return Saved(vars(self.terms) | own, parts=[self.linear.save()])

    @classmethod
    def load(cls, saved: Saved, shape: Shape) -> Self:
        terms = Terms.load(saved, shape)
        require(len(saved.parts) == 1, "it has no coefficients")
        linear = LinearModel.load(saved.parts[0], terms.shape(shape))
        limits = no_limits(shape.inputs)
        if "limits" in saved.arrays:
            limits = saved.array("limits", np.float64, 2, shape.inputs)
        require(np.all(limits[0] < limits[1]), "an input's limits leave it no value")
        return cls(shape, terms, linear, saved.array("scores", np.float64, 2), limits)


def _subject(schema: Schema, output: int) -> str:
    if not schema.classes:
        return schema.target
    scale = "log_odds" if len(schema.classes) == 2 else "score"
    return f"{scale}({schema.target} = {label_text(schema.classes[output])})"
