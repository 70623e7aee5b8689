"""Different learners, joined by multiplying their probabilities: a logarithmic opinion pool.

Genest and Zidek (1986), Combining probability distributions. Our weights need not add up to 1,
so that they also set how sure the blend is.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import softmax

from core.arrays import Floats
from core.data.data import Data, Shape, Task
from core.data.schema import Schema
from core.learner import Learner, Model
from core.learners.ensemble.committee import Committee
from core.learners.ensemble.nesting import Ensemble
from core.learners.ensemble.vote import MAX_LEARNERS, Vote
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.run import Run
from core.saved import Saved
from core.space import Space

if TYPE_CHECKING:
    from core.learners import AnyLearner

_FLOOR = 1e-5
"""Added to each probability, so that no member can rule a class out alone."""


def evidence(outputs: Floats) -> Floats:
    """What a blend adds up: a regression's values, or the logarithms of probabilities."""
    return outputs if outputs.shape[-1] == 1 else np.log(outputs + _FLOOR)


def pooled(evidences: Iterable[Floats], weights: Floats) -> Floats:
    """A blend's outputs, from the `evidence` of each member."""
    parts = iter(evidences)
    first = next(parts)
    if first.shape[1] == 1:
        weights = weights / weights.sum()
    total = first * weights[0]
    for part, weight in zip(parts, weights[1:], strict=True):
        total += part * weight
    return total if total.shape[1] == 1 else np.asarray(softmax(total, axis=1))


@dataclass(frozen=True)
class Blended:
    committee: Committee

    def predict(self, inputs: Floats) -> Floats:
        members = self.committee.members
        return pooled((evidence(each.predict(inputs)) for each in members), self.committee.weights)

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        combine = "product" if schema.classes else "average"
        return self.committee.structure(schema, brief) | {"combine": combine}

    def averaged(self) -> list[tuple[float, Model]]:
        return [] if self.committee.shape.classes else self.committee.averaged()

    def save(self) -> Saved:
        return self.committee.save()


class Blend(Ensemble, frozen=True, title="blend"):
    """Joins different learners: values by a weighted mean, probabilities by a weighted product."""

    algorithm: Literal["blend"] = "blend"
    learners: "tuple[AnyLearner, ...] | None" = Field(
        default=None, min_length=1, max_length=MAX_LEARNERS, description="By default, mlp and svm."
    )
    weights: tuple[Annotated[float, Field(ge=0, le=1000)], ...] | None = Field(
        default=None,
        max_length=MAX_LEARNERS,
        description="The power to which each learner's probabilities are raised; a sum above 1 "
        "makes the blend surer. For regression only the proportions matter. By default equal, "
        "with a sum of 1.",
    )

    @model_validator(mode="after")
    def _match_weights(self) -> Self:
        self._as_vote()
        return self

    def learners_for(self, task: Task) -> list[Learner]:
        return list(self.learners or [Mlp(), Svm()])

    def fit(self, data: Data, run: Run) -> Blended:
        return Blended(self._as_vote().fit(data, run))

    def space(self) -> Space:
        """As for `vote`, with weights that add up to 1."""
        choices = self._as_vote().space()["weights"]
        assert isinstance(choices, list)
        return {"weights": [[round(each / sum(own), 3) for each in own] for own in choices]}

    def load(self, saved: Saved, shape: Shape) -> Blended:
        return Blended(self._as_vote().load(saved, shape))

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, Blended)
        vote = self._as_vote().resolved(model.committee)
        return self.model_copy(update={"learners": vote.learners, "weights": vote.weights})

    def _as_vote(self) -> Vote:
        """What fits the same members. Only the joining of their answers differs."""
        learners = tuple(self.learners_for(self.tasks[0]))
        equal = (1 / len(learners),) * len(learners)
        return Vote(learners=learners, weights=equal if self.weights is None else self.weights)
