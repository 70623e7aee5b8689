"""The last step of training: the model with its card, its alias and the job's result."""

from contextlib import suppress
from functools import partial
from typing import IO, Any

from sqlalchemy.orm import Session

from core.data.schema import Feature, plain_number
from core.errors import Notice
from core.saved import write
from core.search.leaderboard import Searched
from core.training import Trained
from service.jobs.context import Context, outcome_of
from service.jobs.kinds.train.promotion import Contest, Overtaken, hold_contest, settle
from service.jobs.kinds.train.schemas import TrainingPlan, TrainResult
from service.models.schemas import Model, ModelFeature
from service.store.blobs import scratch
from service.store.database import patiently
from service.store.tables import Json, ModelRow, new_id, now
from service.tables.profile import ColumnProfile

_CONTESTS = 3
"""How often the new model is scored, if the alias moves meanwhile."""


def end_training(
    plan: TrainingPlan, context: Context, trained: Trained, searched: Searched
) -> None:
    """Store the model, move the alias and end the job, in one transaction.

    Whatever keeps the alias from moving is a warning: the model is stored all the same.
    """
    model = _card(plan, context, trained, searched)
    card = model.card()

    def add(contest: Contest | None, last: bool, session: Session, blob: str) -> Json:
        row = ModelRow(id=model.id, dataset=model.dataset, blob=blob, card=card)
        session.add(row)
        promoted = settle(session, plan.promotion, row, contest, last) if plan.promotion else None
        warnings = list(model.warnings)
        if promoted and not promoted.moved:
            warnings.append(Notice(code="alias_not_moved", message=promoted.reason))
        result = TrainResult(model=model.id, promotion=promoted, **dict(searched))
        return outcome_of(result, warnings) | {"timings": {"fit": round(trained.fit_seconds, 6)}}

    def save() -> IO[bytes]:
        write(trained.predictor.save(), file := scratch(context.settings.home))
        return file

    with patiently(save, fault=OSError) as file:  # a full disk may be given room
        for tried in range(1, _CONTESTS + 1):
            contest = hold_contest(plan, context, model, trained.predictor)
            with suppress(Overtaken):
                context.end_storing(file, partial(add, contest, tried == _CONTESTS))
                return


def _card(plan: TrainingPlan, context: Context, trained: Trained, searched: Searched) -> Model:
    columns, schema = context.columns(), trained.predictor.schema
    return Model(
        id=new_id("mdl"),
        created_at=now(),
        dataset=columns.dataset.id,
        dataset_digest=columns.dataset.digest,
        job=context.job.id,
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


def _typical(column: ColumnProfile, feature: Feature) -> Any:
    """The commonest value that training saw, or the median."""
    if column.commonest:
        return next((each.value for each in column.commonest if each.value in feature.codes), None)
    median = column.quantiles["p50"] if column.quantiles else None
    return plain_number(float(f"{median:.12g}")) if isinstance(median, float) else median
