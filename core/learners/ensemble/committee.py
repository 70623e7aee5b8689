"""A fitted ensemble: members, their weights, and the rule that joins their answers."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel, unsigned
from core.data.data import Shape
from core.data.schema import Schema
from core.learner import Learner, Model
from core.saved import Saved, require

Rule = Literal["average", "vote", "median"]

_ANSWERS_AT_ONCE = 1 << 20
_TIE = 1e-12


@dataclass(frozen=True)
class Committee:
    shape: Shape
    learners: list[Learner]
    members: list[Model]
    weights: Floats
    rule: Rule
    facts: dict[str, Any] = field(default_factory=dict)
    """What the fit found, as JSON: saved, and shown in the structure."""

    def predict(self, inputs: Floats) -> Floats:
        shares = self.weights / self.weights.sum()
        answers = np.zeros((inputs.shape[1], self.shape.outputs))
        if self.rule == "median":
            size = _ANSWERS_AT_ONCE // len(self.members)
            for start in range(0, len(answers), size):
                block = np.ascontiguousarray(inputs[:, start : start + size])
                values = np.hstack([member.predict(block) for member in self.members])
                answers[start : start + size] = _weighted_median(values, shares)
            return answers
        rows = np.arange(len(answers))
        for member, share in zip(self.members, shares.tolist(), strict=True):
            add_answers(answers, rows, member.predict(inputs), share, self.rule == "vote")
        return answers

    def averaged(self) -> list[tuple[float, Model]]:
        shares = (self.weights / self.weights.sum()).tolist()
        return list(zip(shares, self.members, strict=True)) if self.rule == "average" else []

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        """Members of one learner are many and large, so only those of different ones are shown."""
        alike = all(each is self.learners[0] for each in self.learners)
        members = [
            {"algorithm": learner.algorithm, **({} if alike else member.structure(schema, brief))}
            for learner, member in zip(self.learners, self.members, strict=True)
        ]
        weights = self.weights.tolist()
        return {"combine": self.rule, "members": members, "weights": weights, **self.facts}

    def save(self) -> Saved:
        parts = [member.save() for member in self.members]
        return Saved({"weights": self.weights}, self.facts, parts)

    @classmethod
    def load(
        cls, saved: Saved, shape: Shape, learners: list[Learner], rule: Rule, facts: dict[str, Any]
    ) -> Self:
        require(len(saved.parts) == len(learners), "it has the wrong number of members")
        weights = saved.array("weights", np.float64, len(learners))
        require(
            np.all((weights >= 0) & (weights < 1e100)) and weights.any(),
            "its members' weights are impossible",
        )
        members = [each.load(part, shape) for each, part in zip(learners, saved.parts, strict=True)]
        return cls(shape, learners, members, weights, rule, facts)


def _weighted_median(values: Floats, shares: Floats) -> Floats:
    """For each row of `[row, member]`, the least value that half of the weight does not exceed."""
    order = values.argsort(axis=1)
    middle = (shares[order].cumsum(axis=1) >= 0.5 - _TIE).argmax(axis=1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)


@kernel
def likeliest(outputs: Floats) -> Ints:
    """Each row's likeliest class. The first wins ties, and rounding noise breaks none."""
    classes = np.empty(len(outputs), np.int16)
    for row in range(len(outputs)):
        best, most = 0, outputs[row, 0]
        for label in range(1, outputs.shape[1]):
            wins = outputs[row, label] > most + _TIE
            best, most = label if wins else best, outputs[row, label] if wins else most
        classes[row] = best
    return classes


@kernel
def add_answers(sums: Floats, rows: Ints, outputs: Floats, weight: float, vote: bool) -> None:
    """Add a member's weighted answers to `sums[rows]`, or its weight to the class it votes for."""
    if vote:
        for at, label in enumerate(likeliest(outputs)):
            sums[unsigned(rows[at]), unsigned(label)] += weight
    else:
        for at in range(rows.size):
            for output in range(sums.shape[1]):
                sums[unsigned(rows[at]), output] += weight * outputs[at, output]
