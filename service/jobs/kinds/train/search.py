"""A search as a job: each step plans a round of trials, which are the job's parts."""

import time
from collections.abc import Sequence
from functools import cache, partial

from pydantic import BaseModel

from core.run import Run
from core.saved import Saved, pack, unpack
from core.search.conclusion import conclude
from core.search.leaderboard import Leaderboard
from core.search.presets import Preset
from core.search.schedule import next_trials, progress
from core.search.trials import TOO_SLOW, Budget, Outcome, Search, Summary, Trial, run_trial
from core.training import Trained, prepare
from service.engine.parts import free_slots, parts_of, seconds_spent
from service.jobs.context import Context
from service.jobs.kinds.train.schemas import TrainingPlan
from service.store.blobs import open_blob, storing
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
    preset: Preset, plan: TrainingPlan, work: Context
) -> tuple[Trained, Leaderboard] | None:
    """Do one trial, or plan the next round, or conclude and give what the search found."""
    kinds = map(type, preset.fits(plan.task))
    run = work.begin(kinds, plan.seed, work.job.time_limit + _PATIENCE)
    started = time.monotonic()
    if not work.memo:
        prepared = prepare(work.table(plan.columns()), plan.roles(work.dataset()), plan, run)
        work.memo["search"] = Search(preset, prepared, plan.seed)
    search: Search = work.memo["search"]
    parts = patiently(lambda: _parts(work))
    if work.part:
        _try(search, _Part.model_validate(work.part.plan), parts, work, run, started)
        return None

    def spent() -> float:
        return work.job.spent + time.monotonic() - started

    outcomes = [_outcome(work.db, part) for part in parts]
    slots = patiently(lambda: free_slots(work.db, work.job.id, work.settings.workers))
    budget = Budget(work.job.time_limit, spent(), slots)
    if trials := next_trials(search, outcomes, budget):
        seconds = [trial.seconds for trial in trials]
        closes = spent() + sum(seconds) / slots + max(seconds)
        planned = []
        for trial in trials:
            part = _Part(trial=trial, fraction=progress(search, outcomes, budget), closes=closes)
            planned.append((part.model_dump(mode="json", by_alias=True), 1.1 * trial.seconds + 1))
            outcomes.append(Outcome(trial))
        patiently(partial(work.attempt.divide, work.db, planned, spent()))
        return None
    work.tell({"fraction": 0.96, "stage": "assessing"})
    work.memo.clear()
    return conclude(search, outcomes, budget, run)


def _parts(work: Context) -> Sequence[JobRow]:
    with work.db.read() as session:
        return parts_of(session, work.job.id)


def _try(
    search: Search, part: _Part, parts: Sequence[JobRow], work: Context, run: Run, started: float
) -> None:
    assert work.part
    trial, spent = part.trial, seconds_spent(work.job, parts)
    if trial.kind != "refit":
        trial = trial.model_copy(update={"seconds": min(trial.seconds, part.closes - spent)})
    fraction = min(max(part.fraction, spent / work.job.time_limit), 0.95)
    work.tell({"fraction": round(fraction, 4), "stage": f"{_STAGES[trial.kind]} {trial.name}"})
    work.tell({"clock": work.part.time_limit})
    summary, saved = run_trial(search, trial, Run(run.threads))
    packed = pack(saved)
    outcome = {"result": summary.model_dump(mode="json"), "seconds": time.monotonic() - started}

    def write() -> None:
        with storing(work.db, packed) as (session, blob):
            work.attempt.succeed(session, outcome, blob)

    work.tell({"clock": _PATIENCE})
    patiently(write)


def _outcome(db: Database, part: JobRow) -> Outcome:
    trial = _Part.model_validate(part.plan).trial
    if part.blob is None:
        error = part.outcome["error"]
        return Outcome(trial, error=TOO_SLOW if error["code"] == "time_limit" else error["detail"])
    summary = Summary.model_validate(part.outcome["result"])
    return Outcome(trial, summary, load=cache(partial(_load, db, part.blob)))


def _load(db: Database, blob: str) -> Saved:
    return unpack(patiently(lambda: open_blob(db, blob).read()))
