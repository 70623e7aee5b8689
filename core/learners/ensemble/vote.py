"""A weighted average of different learners."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from core.data.data import Data, Shape, Task
from core.learner import Learner, Model
from core.learners.ensemble.committee import Committee
from core.learners.ensemble.nesting import MAX_DEPTH, MAX_TOTAL, Ensemble
from core.learners.linear.regression import Linear
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt
from core.run import Run
from core.saved import Saved
from core.space import Space

if TYPE_CHECKING:
    from core.learners import AnyLearner

MAX_LEARNERS = 100


class Vote(Ensemble, frozen=True, title="vote"):
    """Fits different learners on the same rows, and averages their values or probabilities."""

    algorithm: Literal["vote"] = "vote"
    learners: "tuple[AnyLearner, ...] | None" = Field(
        default=None,
        min_length=1,
        max_length=MAX_LEARNERS,
        description=f"Ensembles nest at most {MAX_DEPTH} deep, with at most {MAX_TOTAL:,} members "
        "in all. By default, gbdt, forest and linear.",
    )
    weights: tuple[Annotated[float, Field(ge=0, le=1e9)], ...] | None = Field(
        default=None,
        max_length=MAX_LEARNERS,
        description="Each learner's say; only the proportions matter. Equal by default.",
    )

    @model_validator(mode="after")
    def _match_weights(self) -> Self:
        count = len(self.learners_for(self.tasks[0]))
        if self.weights is not None and (len(self.weights) != count or not any(self.weights)):
            raise ValueError(
                f"weights needs one number for each of the {count} in learners, not all zero"
            )
        return self

    def learners_for(self, task: Task) -> list[Learner]:
        return list(self.learners or [Gbdt(), Forest(), Linear()])

    def fit(self, data: Data, run: Run) -> Committee:
        learners = self.learners_for(data.shape.task)
        tasks = zip(learners, run.split([1] * len(learners)), strict=True)
        members = run.map(lambda task: task[0].fit(data, task[1]), tasks)
        weights = np.array(self.weights or [1.0] * len(learners))
        return Committee(data.shape, learners, members, weights, "average")

    def space(self) -> Space:
        """Each learner in turn gets a third of the others' say, or three times it."""
        places = range(len(self.learners_for(self.tasks[0])))
        tilted = [[by if at == own else 1 for at in places] for own in places for by in (3, 1 / 3)]
        return {"weights": list(tilted[:100])}

    def load(self, saved: Saved, shape: Shape) -> Committee:
        return Committee.load(saved, shape, self.learners_for(shape.task), "average", {})

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, Committee)
        pairs = zip(model.learners, model.members, strict=True)
        learners = tuple(learner.resolved(member) for learner, member in pairs)
        weights = tuple(model.weights.tolist())
        return self._completed(learners=learners, weights=weights)
