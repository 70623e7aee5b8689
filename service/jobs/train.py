"""The `train` job."""

from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from core.assess.goal import Goal
from core.data.schema import Feature, plain_number
from core.learners import LEARNERS, AnyLearner
from core.training import train
from service.jobs.goal import plan_goal
from service.jobs.kind import Kind
from service.jobs.roles import (
    Columns,
    RolesPlan,
    RolesRequest,
    plan_roles,
    require_able,
)
from service.jobs.work import Work
from service.models.schemas import Model, ModelFeature
from service.store.database import Database
from service.store.tables import ModelRow, new_id, now
from service.tables import ColumnProfile

_EXAMPLE: dict[str, Any] = {"dataset": "ds_...", "target": "species"}


class TrainRequest(Goal, RolesRequest, frozen=True, json_schema_extra={"examples": [_EXAMPLE]}):
    """Train a model in the background. Once accepted, the job survives any crash."""

    learner: AnyLearner | None = Field(
        default=None, description="By default `c45` or, for regression, the first that can do it."
    )


class TrainPlan(Goal, RolesPlan):
    learner: AnyLearner


class TrainResult(BaseModel):
    model: str


def _prepare(request: TrainRequest, db: Database) -> TrainPlan:
    columns = Columns(db, request.dataset)
    roles = plan_roles(request, columns)
    goal = plan_goal(request, roles, columns)
    default = next(kind for kind in LEARNERS if roles.task in kind.tasks)
    learner = request.learner or default.model_validate({})
    require_able(learner, roles)
    return TrainPlan(**dict(roles), **dict(goal), learner=learner)


def _perform(plan: TrainPlan, work: Work) -> None:
    run = work.begin(map(type, plan.learner.nested(plan.task)), plan.seed)
    dataset = work.dataset()
    columns = {column.name: column for column in dataset.columns}
    table, roles = work.table(plan.columns() + plan.validation_columns()), plan.roles(dataset)

    trained = train(table, roles, plan.learner, plan, run)

    schema = trained.predictor.schema
    model = Model(
        id=new_id("mdl"),
        created_at=now(),
        dataset=dataset.id,
        job=work.job.id,
        task=plan.task,
        task_reason=plan.task_reason,
        target=plan.target,
        classes=list(schema.classes) or None,
        positive_class=trained.positive_class,
        features=[
            ModelFeature(name=each.name, type=each.type)
            for each in map(columns.__getitem__, plan.features)
        ],
        ignored=plan.ignored,
        weight=plan.weight,
        bounds=plan.bounds,
        rows=trained.rows,
        learner=trained.predictor.learner,
        seed=plan.seed,
        warnings=trained.warnings,
        example_request={"rows": [{f.name: _typical(columns[f.name], f) for f in schema.features}]},
        **dict(trained.assessment),
    )
    card = model.model_dump(mode="json", by_alias=True)

    def add(session: Session, blob: str) -> TrainResult:
        session.add(ModelRow(id=model.id, dataset=dataset.id, blob=blob, card=card))
        return TrainResult(model=model.id)

    packed = trained.predictor.to_bytes()
    work.end_storing(packed, add, trained.warnings, fit=round(trained.fit_seconds, 6))


def _typical(column: ColumnProfile, feature: Feature) -> Any:
    """The commonest value that training saw, or the median."""
    if column.commonest:
        return next((each.value for each in column.commonest if each.value in feature.codes), None)
    median = column.quantiles["p50"] if column.quantiles else None
    return plain_number(float(f"{median:.12g}")) if isinstance(median, float) else median


TRAIN = Kind("train", TrainRequest, TrainPlan, TrainResult, _prepare, _perform)
