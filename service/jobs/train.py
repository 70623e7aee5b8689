"""The `train` job."""

from typing import Any

from pydantic import BaseModel, Field

from core.assess.goal import Goal
from core.data.schema import Feature, plain_number
from core.learners import LEARNERS, AnyLearner
from core.training import train
from service.jobs.goal import plan_goal
from service.jobs.kind import Kind
from service.jobs.promotion import AliasFields, Promoted, Promotion, end_with_model, plan_promotion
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
from service.store.tables import new_id, now
from service.tables import ColumnProfile

_EXAMPLE: dict[str, Any] = {"dataset": "ds_...", "target": "species"}


class TrainRequest(
    AliasFields, Goal, RolesRequest, frozen=True, json_schema_extra={"examples": [_EXAMPLE]}
):
    """Train a model in the background. Once accepted, the job survives any crash."""

    learner: AnyLearner | None = Field(
        default=None, description="By default `c45` or, for regression, the first that can do it."
    )


class TrainPlan(Goal, RolesPlan):
    learner: AnyLearner
    promotion: Promotion | None = None

    def needs(self) -> list[str]:
        return self.promotion.needs() if self.promotion else []


class TrainResult(BaseModel):
    model: str
    promotion: Promoted | None = Field(default=None, description="With `alias`.")


def _prepare(request: TrainRequest, db: Database) -> TrainPlan:
    columns = Columns(db, request.dataset)
    roles = plan_roles(request, columns)
    goal = plan_goal(request, roles, columns)
    default = next(kind for kind in LEARNERS if roles.task in kind.tasks)
    learner = request.learner or default.model_validate({})
    require_able(learner, roles)
    promotion = plan_promotion(request, roles, request.dataset, db)
    return TrainPlan(**dict(roles), **dict(goal), learner=learner, promotion=promotion)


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
        dataset_digest=dataset.digest,
        job=work.job.id,
        task=plan.task,
        task_reason=plan.task_reason,
        target=plan.target,
        classes=list(schema.classes) or None,
        positive_class=trained.positive_class,
        features=[ModelFeature.of(columns[name]) for name in plan.features],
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
    end_with_model(
        work,
        model,
        trained.predictor,
        plan.promotion,
        plan.metric,
        lambda promoted: TrainResult(model=model.id, promotion=promoted),
        fit=round(trained.fit_seconds, 6),
    )


def _typical(column: ColumnProfile, feature: Feature) -> Any:
    """The commonest value that training saw, or the median."""
    if column.commonest:
        return next((each.value for each in column.commonest if each.value in feature.codes), None)
    median = column.quantiles["p50"] if column.quantiles else None
    return plain_number(float(f"{median:.12g}")) if isinstance(median, float) else median


TRAIN = Kind("train", TrainRequest, TrainPlan, TrainResult, _prepare, _perform)
