"""A whole search in this process, one trial after another."""

import time

from core.errors import FityardError
from core.run import Run
from core.search.conclusion import conclude
from core.search.leaderboard import Leaderboard
from core.search.schedule import next_trials
from core.search.trials import Budget, Outcome, Search, Trial, run_trial
from core.training import Trained


def run_search(search: Search, limit: float, run: Run) -> tuple[Trained, Leaderboard]:
    started = time.monotonic()
    outcomes: list[Outcome] = []

    def budget() -> Budget:
        return Budget(limit, time.monotonic() - started, workers=1)

    while trials := next_trials(search, outcomes, budget()):
        outcomes += [outcome_of(search, trial, run) for trial in trials]
    return conclude(search, outcomes, budget(), run)


def outcome_of(search: Search, trial: Trial, run: Run) -> Outcome:
    try:
        summary, saved = run_trial(search, trial, run)
    except FityardError as error:
        return Outcome(trial, error=error.detail)
    return Outcome(trial, summary, load=lambda: saved)
