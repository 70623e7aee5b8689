"""What `train`, `compare` and `tune` share: the request, its plan, and the stored model."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, Field

from core.assess.goal import Goal
from core.data.data import Task
from core.data.schema import Feature, plain_number
from core.learner import Learner
from core.search.leaderboard import Searched
from core.training import Trained
from service.jobs.goal import plan_goal
from service.jobs.promotion import AliasFields, Promoted, Promotion, end_with_model, plan_promotion
from service.jobs.roles import Columns, RolesPlan, RolesRequest, plan_roles, require_able
from service.jobs.work import Work
from service.models.schemas import Model, ModelFeature
from service.store.database import Database
from service.store.tables import new_id, now
from service.tables import ColumnProfile


class TrainingRequest(AliasFields, Goal, RolesRequest, frozen=True):
    pass


class TrainingPlan(Goal, RolesPlan):
    promotion: Promotion | None = None

    def needs(self) -> list[str]:
        return self.promotion.needs() if self.promotion else []

    def table(self, work: Work) -> pa.Table:
        return work.table(self.columns() + self.validation_columns())


class _Stored(BaseModel):
    model: str = Field(description="The id of the new model: for a search, the winner or a blend.")
    promotion: Promoted | None = Field(default=None, description="With `alias`.")


class TrainResult(Searched, _Stored):
    """Of `train`, `compare` and `tune`."""


def plan_training(
    request: TrainingRequest, db: Database, fits: Callable[[Task], Iterable[Learner]]
) -> dict[str, Any]:
    """The fields of a `TrainingPlan`, for a job that may fit the learners that `fits` gives."""
    columns = Columns(db, request.dataset)
    roles = plan_roles(request, columns)
    goal = plan_goal(request, roles, columns)
    for learner in fits(roles.task):
        require_able(learner, roles)
    promotion = plan_promotion(request, roles, request.dataset, db)
    return {**dict(roles), **dict(goal), "promotion": promotion}


def end_training(plan: TrainingPlan, work: Work, trained: Trained, searched: Searched) -> None:
    dataset, schema = work.dataset(), trained.predictor.schema
    columns = {column.name: column for column in dataset.columns}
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
        **dict(searched),
    )
    end_with_model(
        work,
        model,
        trained.predictor,
        plan.promotion,
        plan.metric,
        lambda promoted: TrainResult(model=model.id, promotion=promoted, **dict(searched)),
        fit=round(trained.fit_seconds, 6),
    )


def _typical(column: ColumnProfile, feature: Feature) -> Any:
    """The commonest value that training saw, or the median."""
    if column.commonest:
        return next((each.value for each in column.commonest if each.value in feature.codes), None)
    median = column.quantiles["p50"] if column.quantiles else None
    return plain_number(float(f"{median:.12g}")) if isinstance(median, float) else median
