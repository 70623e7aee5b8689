"""AdaBoost: each member is fitted with more weight on the rows that the last one got wrong.

M1: Freund and Schapire (1996), Experiments with a new boosting algorithm. SAMME: Zhu, Zou,
Rosset and Hastie (2009), Multi-class AdaBoost. R2: Drucker (1997), Improving regressors using
boosting techniques.
"""

import math
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from core.arrays import Array, Floats
from core.data.data import Data, Shape, Task
from core.learner import Learner, Model
from core.learners.ensemble.committee import Committee, likeliest
from core.learners.ensemble.nesting import OverBase
from core.learners.ensemble.out_of_bag import bootstrap_counts
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.run import Run
from core.saved import Saved, damaged
from core.space import Space, between

_CELLS_PER_BLOCK = 1 << 16
_LIGHTEST = 1e-12
"""No row falls below this share of its first weight, so that none vanishes or turns subnormal."""
_LEAST_ERROR = 1e-100  # keeps a say, and the weights after it, finite
_CHANCE_MARGIN = 1e-9

_Share = Annotated[float, Field(ge=0, le=1.000001)]


class _Rounds(BaseModel):
    errors: list[_Share]
    """By round: the member's error under the weights that it was fitted with."""
    training_errors: list[_Share] | None
    """By round: the error rate of the members so far on the training rows. For classes only."""
    stopped: Literal["perfect_member", "useless_member"] | None = None


class AdaBoost(OverBase, frozen=True, title="adaboost"):
    """Fits one learner again and again, each time stressing the rows that it got wrong."""

    algorithm: Literal["adaboost"] = "adaboost"
    variant: Literal["m1", "samme", "r2"] | None = Field(
        default=None,
        description="m1 needs members that are right on half of the weight; samme, only better "
        "than chance; r2 is for regression. By default m1 for two classes and samme for more.",
    )
    resample: bool = Field(
        default=False,
        description="Fit each member on a sample drawn by the weights, not on the weights.",
    )
    learning_rate: float = Field(
        default=1.0, ge=1e-6, le=2, description="Scales each member's say, and the reweighting."
    )
    loss: Literal["linear", "square", "exponential"] = Field(
        default="linear", description="For r2: a row's loss, from its error over the largest."
    )

    def learners_for(self, task: Task) -> list[Learner]:
        return [self.base or (C45() if task == "classification" else Cart())]

    def conflict(self, task: Task) -> str | None:
        if self.variant and (self.variant == "r2") != (task == "regression"):
            able = '"r2"' if task == "regression" else '"m1" or "samme"'
            return f'adaboost\'s variant "{self.variant}" cannot do that: use {able}.'
        return None

    def fit(self, data: Data, run: Run) -> Committee:
        [base] = self.learners_for(data.shape.task)
        classes = bool(data.shape.classes)
        rivals = 1
        if self._variant(data.shape) == "samme":
            rivals = max(int(np.count_nonzero(data.class_weights())) - 1, 1)
        blocks = data.view("blocks", _blocks)
        weights, total = data.weights, float(data.weights.sum())
        floor, votes = _LIGHTEST * weights, np.zeros((data.rows, data.shape.classes))
        members: list[Model] = []
        says: list[float] = []
        rounds = _Rounds(errors=[], training_errors=[] if classes else None)

        for part in run.split([1] * self.members):
            if rounds.stopped:
                part.report(1.0)
                continue
            drawing, fitting = part.split([0, 1])
            counts = bootstrap_counts(weights, 1.0, drawing.rng()) if self.resample else weights
            member = base.fit(data.reweighted(counts), fitting)
            said = np.concatenate(run.map(partial(_said, member, classes), blocks))
            losses = self._losses(data, said)
            error = float(weights @ losses) / total

            if error >= rivals / (rivals + 1) - _CHANCE_MARGIN:
                rounds.stopped, say = "useless_member", 1.0
                if members:
                    continue
            else:
                rounds.stopped = None if error else "perfect_member"
                # Without a mistake its say would be infinite: it is charged half a row's worth.
                odds = (1 - error) / max(error, _LEAST_ERROR) if error else 2 * total + 1
                say = self.learning_rate * math.log(odds * rivals)
                weights = weights * np.exp(say * (losses - 1))
                weights *= total / weights.sum()
                np.maximum(weights, floor, out=weights)

            members.append(member)
            says.append(say)
            rounds.errors.append(error)
            if rounds.training_errors is not None:
                votes[np.arange(data.rows), said] += say
                wrong = self._losses(data, likeliest(votes))
                rounds.training_errors.append(float(data.weights @ wrong) / total)

        if rounds.stopped and len(members) < self.members:
            run.warn("boosting_stopped", _stop_message(rounds, self.members))
        learners, facts = [base] * len(members), rounds.model_dump()
        return Committee(
            data.shape, learners, members, np.array(says), "vote" if classes else "median", facts
        )

    def _variant(self, shape: Shape) -> str:
        return self.variant or (
            "r2" if not shape.classes else "samme" if shape.classes > 2 else "m1"
        )

    def _losses(self, data: Data, said: Array) -> Floats:
        """Each row's loss, from 0 to 1."""
        if data.shape.classes:
            return np.not_equal(said, data.labels).astype(np.float64)
        counted = data.weights > 0
        gaps: Floats = np.abs(said - data.y) * counted
        if gaps.max() <= 1e-9 * np.ptp(data.y[counted]):  # nothing but rounding is left
            return np.zeros(data.rows)
        gaps /= gaps.max()
        if self.loss == "exponential":
            return -np.expm1(-gaps)
        return gaps * gaps if self.loss == "square" else gaps

    def space(self) -> Space:
        return {"members": between(10, 200), "learning_rate": between(0.05, 1)}

    def load(self, saved: Saved, shape: Shape) -> Committee:
        try:
            facts = _Rounds.model_validate(saved.values).model_dump()
        except ValidationError as error:
            raise damaged("its errors by round are not valid") from error
        return self._load(saved, shape, "vote" if shape.classes else "median", facts)

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, Committee)
        return super().resolved(model).model_copy(update={"variant": self._variant(model.shape)})

    @classmethod
    def variants(cls) -> list[Self]:
        return [cls(members=2)]


def _blocks(data: Data) -> list[Floats]:
    """The rows as models take them, in pieces that threads can share and caches can hold."""
    size = max(_CELLS_PER_BLOCK // max(data.shape.inputs, data.shape.classes), 1024)
    return [
        data.dense(np.arange(at, min(at + size, data.rows))) for at in range(0, data.rows, size)
    ]


def _said(member: Model, classes: bool, inputs: Floats) -> Array:
    """Each row's class, or its value."""
    outputs = member.predict(inputs)
    return likeliest(outputs) if classes else outputs[:, 0]


def _stop_message(rounds: _Rounds, asked: int) -> str:
    cause = (
        "a member made no mistake, which leaves nothing to stress. A simpler base goes on longer"
        if rounds.stopped == "perfect_member"
        else "a member's error was too high for it to help. A stronger base goes on longer"
    )
    return f"A fit of adaboost ended with {len(rounds.errors)} of {asked} members: {cause}."
