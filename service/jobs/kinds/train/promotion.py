"""A training job's `alias` and `promote_on`: a check at submission, the contest, and the move."""

import time
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.orm import Session

from core.assess.evaluation import Evaluation
from core.assess.intervals import Difference
from core.errors import FityardError, InvalidInput, TooLarge
from core.predictor import Predictor
from core.run import Run
from service.datasets.schemas import Dataset
from service.errors import Conflict, NotFound
from service.jobs.checks.columns import Columns, plan_weight
from service.jobs.checks.models import plan_exam, require_rivals, require_scorable
from service.jobs.checks.roles import RolesPlan
from service.jobs.context import Context
from service.jobs.kinds.train.schemas import AliasFields, Promoted, Promotion, TrainingPlan
from service.jobs.scoring import examine, load_predictor, rows_learned
from service.models.schemas import Model, ModelFeature
from service.models.signature import Signature, require_alike
from service.process import memory
from service.process.logs import log
from service.store import aliases
from service.store.database import Database, patiently
from service.store.tables import ModelRow
from service.wording import number

_LEAST_SECONDS = 600
_SCORING = 0.995
"""The job's progress meanwhile, which tells a later attempt that an earlier one came so far."""
_BYTES_AN_OUTPUT = 128
"""Of memory, for each row and class while two models are scored; generous."""


def plan_promotion(
    request: AliasFields, roles: RolesPlan, columns: Columns, db: Database
) -> Promotion | None:
    """Refuse a move that cannot succeed while the alias stays where it is."""
    if request.alias is None:
        return None
    promotion = Promotion(
        alias=request.alias, dataset=request.promote_on, force=request.force_alias
    )
    current = _current(db, request.alias)
    # Rows without weight are left out, and may take a class with them.
    certain = roles.task == "classification" and roles.weight is None
    classes = columns.classes(roles.target) if certain else None
    if current and not promotion.force:
        types: dict[str, str] = {name: columns[name].type for name in roles.features}
        new = Signature(roles.target, roles.task, types, classes)
        require_alike(promotion.alias, current, new, "force_alias")
    if promotion.dataset is None:
        return promotion

    found = Columns(db, promotion.dataset)
    held, learned = found.dataset, columns.dataset
    if held.is_same(learned.id, learned.digest):
        raise _not_new(held, "the new model")
    features = [ModelFeature.of(columns[name]) for name in roles.features]
    require_scorable("the new model", roles.target, roles.task, classes, features, found)
    if roles.weight is not None and roles.weight in found:
        plan_weight(found[roles.weight])
    if current:
        rival = _rival(current, held)
        require_rivals(rival, roles.target, roles.task)
        plan_exam([rival], found, None)
    return promotion


def _current(db: Database, alias: str) -> ModelRow | None:
    with db.read() as session, suppress(NotFound):
        return aliases.resolve(session, alias)
    return None


def _rival(current: ModelRow, held: Dataset) -> Model:
    model = Model.of(current)
    if model.learned_from(held):
        raise _not_new(held, f"the alias's model, {model.id},")
    return model


def _not_new(held: Dataset, who: str) -> InvalidInput:
    return InvalidInput(
        "trained_on_dataset",
        f"promote_on: {who} learns from the same table as {held.id}, which would flatter it. "
        "Use rows that neither model has seen.",
    )


@dataclass
class Contest:
    """The new model against the one that the alias pointed at a moment ago."""

    rival: str | None
    scored: Evaluation | None = None
    fault: str = ""


class Overtaken(Exception):
    """The alias has moved since the contest."""


def hold_contest(
    plan: TrainingPlan, context: Context, model: Model, predictor: Predictor
) -> Contest | None:
    """It has a clock of its own, and gives up well before the worker would stop the job."""
    promotion, job = plan.promotion, context.job
    if promotion is None or promotion.dataset is None:
        return None
    seconds = max(job.time_limit, _LEAST_SECONDS)
    context.tell({"clock": 2 * seconds})
    context.tell({"fraction": _SCORING, "stage": "promoting"})
    run = Run(context.settings.job_threads, (model.seed,), time.monotonic() + seconds)
    held = context.columns(promotion.dataset).dataset
    current = _current(context.db, promotion.alias)
    contest = Contest(current.id if current else None)
    crashes = job.attempt - job.handed_back - 1
    if job.fraction >= _SCORING and crashes >= min(2, context.settings.max_attempts - 1) > 0:
        contest.fault = "Its process died, perhaps for want of memory."  # and would lose the model
        return contest

    def score() -> Evaluation:
        rivals = [_rival(current, held)] if current else []
        exam, _ = plan_exam([model, *rivals], context.columns(held.id), plan.metric)
        for each in (model, *rivals):
            if seen := rows_learned(context, held.id, each):
                message = f"{each.id} learned from {seen:,} of its rows, which would flatter it."
                raise InvalidInput("trained_on_dataset", message)
        predictors = {each.id: load_predictor(context.db, each.id) for each in rivals}
        needed = held.rows * predictor.schema.shape.outputs * _BYTES_AN_OUTPUT
        if memory.held() + needed > context.settings.max_memory_bytes:
            raise TooLarge("out_of_memory", "It may need more than FITYARD_MAX_MEMORY_BYTES.")
        # The rival goes first, and so wins a tie.
        return examine(context, held.id, exam, predictors | {model.id: predictor}, run)[0]

    try:
        contest.scored = patiently(score)
    except FityardError as error:
        contest.fault = error.detail
    except Exception as error:
        log.exception("Scoring for a promotion failed")
        contest.fault = f"{type(error).__name__} was raised; the log has the details."
    return contest


def settle(
    session: Session, promotion: Promotion, new: ModelRow, contest: Contest | None, last: bool
) -> Promoted:
    alias = aliases.lock_alias(session, promotion.alias)
    previous = alias.model if alias else None
    found = Promoted(
        alias=promotion.alias, moved=True, reason="It was asked for.", previous=previous
    )
    if contest and contest.rival != previous:
        if not last:
            raise Overtaken
        contest = Contest(previous, fault="The alias kept moving meanwhile.")
    if contest:
        _judge(found, contest, new.id, promotion.dataset)
    if found.moved and previous and not promotion.force:
        try:
            require_alike(
                found.alias, aliases.resolve(session, previous), Signature.of(new), "force_alias"
            )
        except Conflict as error:
            found.moved, found.reason = False, error.detail
    if found.moved:
        aliases.point(session, found.alias, new.id, new.card["job"])
    return found


def _judge(found: Promoted, contest: Contest, new: str, dataset: str | None) -> None:
    found.dataset, scored = dataset, contest.scored
    if scored is None:
        found.moved = False
        found.reason = f"The alias stays, since scoring on {dataset} failed. {contest.fault}"
        return
    found.metric = metric = scored.metric
    marks = {each.model: each for each in scored.models}
    found.score = marks[new].metrics[metric]
    if contest.rival is None:
        found.reason = "The alias is new, so there was no model to beat."
        return
    found.previous_score, found.moved = marks[contest.rival].metrics[metric], scored.best == new
    behind = scored.models[1].differences[metric]
    found.difference = _negated(behind) if found.moved else behind
    outcome, beats = ("moved", "beats") if found.moved else ("stays", "does not beat")
    ours, theirs = (number(each.value) for each in (found.score, found.previous_score))
    found.reason = (
        f"The alias {outcome}: on {dataset}, the new model's {metric} of {ours} {beats} "
        f"{contest.rival}'s {theirs}."
    )


def _negated(difference: Difference) -> Difference:
    value, low, high = (
        None if each is None else -each
        for each in (difference.value, difference.high, difference.low)
    )
    return Difference(value=value, low=low, high=high, p_value=difference.p_value)
