"""The requests, plans and result of `train`, `compare` and `tune`."""

from pydantic import BaseModel, Field

from core.assess.goal import Goal
from core.learner import Learner
from core.search.leaderboard import Searched
from core.search.presets import Auto, Compare, LearnerOrAuto, Tune
from service.jobs.checks.roles import RolesPlan, RolesRequest
from service.jobs.kinds.train.promotion import AliasFields, Promoted, Promotion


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


class TrainingPlan(Goal, RolesPlan):
    promotion: Promotion | None = None

    def needs(self) -> list[str]:
        return self.promotion.needs() if self.promotion else []

    def columns(self) -> list[str]:
        return super().columns() + self.validation_columns()


class _Stored(BaseModel):
    model: str = Field(description="The id of the new model: for a search, the winner or a blend.")
    promotion: Promoted | None = Field(default=None, description="With `alias`.")


class TrainResult(Searched, _Stored):
    """Of `train`, `compare` and `tune`."""


class TrainPlan(TrainingPlan):
    learner: LearnerOrAuto


class SearchPlan(TrainingPlan):
    preset: Compare | Tune
