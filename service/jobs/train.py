"""The `train`, `compare` and `tune` jobs."""

from pydantic import Field

from core.data.data import Task
from core.learner import Learner
from core.search.leaderboard import Searched
from core.search.presets import Auto, Compare, LearnerOrAuto, Tune
from core.training import train
from service.jobs.kind import Kind
from service.jobs.search import advance_search
from service.jobs.training import (
    TrainingPlan,
    TrainingRequest,
    TrainResult,
    end_training,
    plan_training,
)
from service.jobs.work import Work
from service.store.database import Database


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


class TrainPlan(TrainingPlan):
    learner: LearnerOrAuto


class SearchPlan(TrainingPlan):
    preset: Compare | Tune


def _plan_train(request: TrainRequest, db: Database) -> TrainPlan:
    learner = request.learner or Auto()

    def fits(task: Task) -> list[Learner]:
        return learner.fits(task) if isinstance(learner, Auto) else [learner]

    return TrainPlan(**plan_training(request, db, fits), learner=learner)


def _plan_search(request: CompareRequest | TuneRequest, db: Database) -> SearchPlan:
    kind = Compare if isinstance(request, Compare) else Tune
    preset = kind.model_validate({name: getattr(request, name) for name in kind.model_fields})
    return SearchPlan(**plan_training(request, db, preset.fits), preset=preset)


def _train(plan: TrainPlan, work: Work) -> None:
    if isinstance(plan.learner, Auto):
        advance_search(plan.learner, plan, work)
        return
    run = work.begin(map(type, plan.learner.nested(plan.task)), plan.seed)
    trained = train(plan.table(work), plan.roles(work.dataset()), plan.learner, plan, run)
    end_training(plan, work, trained, Searched())


def _search(plan: SearchPlan, work: Work) -> None:
    advance_search(plan.preset, plan, work)


TRAIN = Kind("train", TrainRequest, TrainPlan, TrainResult, _plan_train, _train)
COMPARE = Kind[CompareRequest, SearchPlan](
    "compare", CompareRequest, SearchPlan, TrainResult, _plan_search, _search
)
TUNE = Kind[TuneRequest, SearchPlan](
    "tune", TuneRequest, SearchPlan, TrainResult, _plan_search, _search
)
