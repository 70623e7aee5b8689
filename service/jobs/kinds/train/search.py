"""A search as a job: each step plans a round of trials, which are the job's parts."""

import time
from collections.abc import Sequence
from functools import cache, partial

from pydantic import BaseModel

from core.run import Run
from core.saved import pack, unpack
from core.search.conclusion import conclude
from core.search.leaderboard import Leaderboard
from core.search.presets import Preset
from core.search.schedule import next_trials, progress
from core.search.trials import TOO_SLOW, Budget, Outcome, Search, Summary, Trial, run_trial
from core.training import Trained, prepare
from service.engine.parts import free_slots, parts_of, seconds_spent
from service.jobs.context import Context
from service.jobs.kinds.train.schemas import TrainingPlan
from service.process import memory
from service.store.blobs import open_blob
from service.store.database import Database, patiently
from service.store.tables import JobRow

_PATIENCE = 600
"""Seconds past the time limit for reading the table and for concluding. The search leaves room for
both; if it has misjudged, a late model is better than none."""
_STAGES = {"screen": "trying", "score": "validating", "refit": "fitting", "explain": "measuring"}


class _Part(BaseModel):
    trial: Trial
    fraction: float
    """The job's progress when the trial begins."""
    closes: float
    """When the round is over, in seconds of the job, should workers be fewer than expected."""


def advance_search(
    preset: Preset, plan: TrainingPlan, context: Context
) -> tuple[Trained, Leaderboard] | None:
    """Do one trial, or plan the next round, or conclude and give what the search found."""
    run = context.begin(
        preset.fits(plan.task), plan.seed, context.job.time_limit + _PATIENCE, timed=True
    )
    started = time.monotonic()
    if context.job.id not in memory.kept:
        prepared = prepare(context.table(plan.columns()), plan.roles(context.columns()), plan, run)
        memory.kept[context.job.id] = Search(preset, prepared, plan.seed)
    search: Search = memory.kept[context.job.id]
    with context.db.read() as session:  # a trial needs only those of its own round
        parts = parts_of(session, context.job.id, context.job.divided_at if context.part else None)
    if context.part:
        _try(search, _Part.model_validate(context.part.plan), parts, context, run, started)
        return None

    def spent() -> float:
        return context.job.spent + time.monotonic() - started

    outcomes = [_outcome(context.db, part) for part in parts]
    slots = free_slots(context.db, context.job.id, context.settings.workers)
    budget = Budget(context.job.time_limit, spent(), slots)
    if trials := next_trials(search, outcomes, budget):
        seconds = [trial.seconds for trial in trials]
        closes = spent() + sum(seconds) / slots + max(seconds)
        planned = []
        for trial in trials:
            part = _Part(trial=trial, fraction=progress(search, outcomes, budget), closes=closes)
            planned.append((part.model_dump(mode="json", by_alias=True), 1.1 * trial.seconds + 1))
            outcomes.append(Outcome(trial))
        patiently(partial(context.attempt.divide, context.db, planned, spent()))
        return None
    context.tell({"fraction": 0.96, "stage": "assessing"})
    memory.kept.clear()
    return conclude(search, outcomes, budget, run)


def _try(
    search: Search, part: _Part, parts: Sequence[JobRow], context: Context, run: Run, started: float
) -> None:
    assert context.part
    trial, spent = part.trial, seconds_spent(context.job, parts)
    if trial.kind != "refit":
        trial = trial.model_copy(update={"seconds": min(trial.seconds, part.closes - spent)})
    fraction = min(max(part.fraction, spent / context.job.time_limit), 0.95)
    context.tell({"fraction": round(fraction, 4), "stage": f"{_STAGES[trial.kind]} {trial.name}"})
    context.tell({"clock": context.part.time_limit})
    summary, saved = run_trial(search, trial, Run(run.threads))
    packed = pack(saved)
    outcome = {"result": summary.model_dump(mode="json"), "seconds": time.monotonic() - started}
    context.tell({"clock": _PATIENCE})
    context.end_storing(packed, lambda _session, _blob: outcome)


def _outcome(db: Database, part: JobRow) -> Outcome:
    trial = _Part.model_validate(part.plan).trial
    if (blob := part.blob) is None:
        error = part.outcome["error"]
        return Outcome(trial, error=TOO_SLOW if error["code"] == "time_limit" else error["detail"])
    summary = Summary.model_validate(part.outcome["result"])
    return Outcome(trial, summary, load=cache(lambda: unpack(open_blob(db, blob).read())))
