"""The `train`, `compare` and `tune` jobs."""

from core.learner import Learner
from core.search.leaderboard import Searched
from core.search.presets import Auto, Compare, Tune
from core.training import train
from service.jobs.base import Kind
from service.jobs.checks.columns import Columns
from service.jobs.checks.goal import plan_goal
from service.jobs.checks.roles import plan_roles, require_able
from service.jobs.context import Context
from service.jobs.kinds.train.ending import end_training
from service.jobs.kinds.train.promotion import plan_promotion
from service.jobs.kinds.train.schemas import (
    CompareRequest,
    TrainingPlan,
    TrainRequest,
    TrainResult,
    TuneRequest,
)
from service.jobs.kinds.train.search import advance_search
from service.store.database import Database


def _prepare(request: TrainRequest | CompareRequest | TuneRequest, db: Database) -> TrainingPlan:
    method: Learner | Auto | Compare | Tune
    if isinstance(request, TrainRequest):
        field, method = "learner", request.learner or Auto()
    else:
        kind = Compare if isinstance(request, Compare) else Tune
        given = {name: getattr(request, name) for name in kind.model_fields}
        field, method = "preset", kind.model_validate(given)
    columns = Columns(db, request.dataset)
    roles = plan_roles(request, columns)
    goal = plan_goal(request, roles, columns)
    for learner in [method] if isinstance(method, Learner) else method.fits(roles.task):
        require_able(learner, roles)
    promotion = plan_promotion(request, roles, columns, db)
    return TrainingPlan(**dict(roles) | dict(goal) | {field: method}, promotion=promotion)


def _perform(plan: TrainingPlan, context: Context) -> None:
    method = plan.learner or plan.preset
    assert method
    if isinstance(method, Learner):
        run = context.begin(method.nested(plan.task), plan.seed)
        table, roles = context.table(plan.columns()), plan.roles(context.columns())
        end_training(plan, context, train(table, roles, method, plan, run), Searched())
    elif concluded := advance_search(method, plan, context):
        trained, leaderboard = concluded
        end_training(plan, context, trained, Searched.showing(leaderboard))


TRAIN = Kind("train", TrainRequest, TrainingPlan, TrainResult, _prepare, _perform)
COMPARE = Kind("compare", CompareRequest, TrainingPlan, TrainResult, _prepare, _perform)
TUNE = Kind("tune", TuneRequest, TrainingPlan, TrainResult, _prepare, _perform)
