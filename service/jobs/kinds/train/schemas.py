"""The requests, plan and result of `train`, `compare` and `tune`."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from core.assess.goal import Goal
from core.assess.intervals import Difference, Score
from core.learner import Learner
from core.options import Options
from core.search.leaderboard import Searched
from core.search.presets import Auto, Compare, LearnerOrAuto, Tune
from service.jobs.checks.roles import RolesPlan, RolesRequest
from service.models.schemas import AliasName


class AliasFields(Options, frozen=True):
    alias: AliasName | None = Field(
        default=None, description="An alias to point at the new model. It is made if need be."
    )
    promote_on: str | None = Field(
        default=None,
        description="A dataset that neither model was trained on. The alias then moves only if "
        "the new model has the better `metric` there.",
    )
    force_alias: bool = Field(
        default=False,
        description="Move the alias even if its model has another target, features or classes.",
    )

    @model_validator(mode="after")
    def _require_alias(self) -> Self:
        if self.alias is None and self.promote_on is not None:
            raise ValueError("promote_on needs alias, the name that is to move")
        return self


class TrainingRequest(AliasFields, Goal, RolesRequest, frozen=True):
    pass


class TrainRequest(TrainingRequest, frozen=True):
    """Train a model in the background. Once accepted, the job survives any crash."""

    learner: LearnerOrAuto | None = Field(default=None, description="By default `auto`.")

    def seconds(self) -> float:
        named = isinstance(self.learner, Learner)
        return super().seconds() if named else self.time_limit or Auto.default_seconds


class CompareRequest(Compare, TrainingRequest, frozen=True):
    """Score several learners on the same folds, say whether one clearly wins, and keep the best."""


class TuneRequest(Tune, TrainingRequest, frozen=True):
    """Try settings of one learner on the same folds within `time_limit`, and keep the best."""

    def seconds(self) -> float:
        return self.time_limit or Tune.default_seconds


class Promotion(BaseModel):
    alias: str
    dataset: str | None
    force: bool


class TrainingPlan(Goal, RolesPlan):
    learner: LearnerOrAuto | None = None
    preset: Compare | Tune | None = None
    """Of `compare` and `tune`, in place of the `learner` of `train`."""
    promotion: Promotion | None = None

    def needs(self) -> list[str]:
        return [self.promotion.dataset] if self.promotion and self.promotion.dataset else []

    def columns(self) -> list[str]:
        return super().columns() + self.validation_columns()


class Promoted(BaseModel):
    """What became of the alias. The scores are those on `promote_on`."""

    alias: str
    moved: bool
    reason: str
    previous: str | None = Field(description="The model that it pointed at when the job ended.")
    dataset: str | None = None
    metric: str | None = None
    score: Score | None = None
    previous_score: Score | None = None
    difference: Difference | None = Field(default=None, description="The new less the previous.")


class _Stored(BaseModel):
    model: str = Field(description="The id of the new model: for a search, the winner or a blend.")
    promotion: Promoted | None = Field(default=None, description="With `alias`.")


class TrainResult(Searched, _Stored):
    """Of `train`, `compare` and `tune`."""
