"""The `train`, `compare` and `tune` jobs."""

from collections.abc import Callable, Iterable
from typing import Any

from core.data.data import Task
from core.data.schema import Feature, plain_number
from core.learner import Learner
from core.search.leaderboard import Searched
from core.search.presets import Auto, Compare, Preset, Tune
from core.training import Trained, train
from service.jobs.base import Kind
from service.jobs.checks.columns import Columns
from service.jobs.checks.goal import plan_goal
from service.jobs.checks.roles import plan_roles, require_able
from service.jobs.context import Context
from service.jobs.kinds.train.promotion import end_with_model, plan_promotion
from service.jobs.kinds.train.schemas import (
    CompareRequest,
    SearchPlan,
    TrainingPlan,
    TrainingRequest,
    TrainPlan,
    TrainRequest,
    TrainResult,
    TuneRequest,
)
from service.jobs.kinds.train.search import advance_search
from service.models.schemas import Model, ModelFeature
from service.store.database import Database
from service.store.tables import new_id, now
from service.tables.profile import ColumnProfile


def _plan(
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


def _plan_train(request: TrainRequest, db: Database) -> TrainPlan:
    learner = request.learner or Auto()

    def fits(task: Task) -> list[Learner]:
        return learner.fits(task) if isinstance(learner, Auto) else [learner]

    return TrainPlan(**_plan(request, db, fits), learner=learner)


def _plan_search(request: CompareRequest | TuneRequest, db: Database) -> SearchPlan:
    kind = Compare if isinstance(request, Compare) else Tune
    preset = kind.model_validate({name: getattr(request, name) for name in kind.model_fields})
    return SearchPlan(**_plan(request, db, preset.fits), preset=preset)


def _train(plan: TrainPlan, work: Context) -> None:
    if isinstance(plan.learner, Auto):
        _advance(plan.learner, plan, work)
        return
    run = work.begin(map(type, plan.learner.nested(plan.task)), plan.seed)
    trained = train(work.table(plan.columns()), plan.roles(work.dataset()), plan.learner, plan, run)
    _end(plan, work, trained, Searched())


def _search(plan: SearchPlan, work: Context) -> None:
    _advance(plan.preset, plan, work)


def _advance(preset: Preset, plan: TrainingPlan, work: Context) -> None:
    if concluded := advance_search(preset, plan, work):
        trained, leaderboard = concluded
        _end(plan, work, trained, Searched.showing(leaderboard))


def _end(plan: TrainingPlan, work: Context, trained: Trained, searched: Searched) -> None:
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


TRAIN = Kind("train", TrainRequest, TrainPlan, TrainResult, _plan_train, _train)
COMPARE = Kind[CompareRequest, SearchPlan](
    "compare", CompareRequest, SearchPlan, TrainResult, _plan_search, _search
)
TUNE = Kind[TuneRequest, SearchPlan](
    "tune", TuneRequest, SearchPlan, TrainResult, _plan_search, _search
)
