"""A whole search in this process, one trial after another."""

import time

from core.errors import FityardError
from core.search.conclusion import conclude
from core.search.schedule import next_trials
from core.search.trials import Budget, Outcome, run_trial


def run_search(search, limit, run):
    started = time.monotonic()
    outcomes = []

    def budget():
        return Budget(limit, time.monotonic() - started, workers=1)

    while trials := next_trials(search, outcomes, budget()):
        outcomes += [outcome_of(search, trial, run) for trial in trials]
    return conclude(search, outcomes, budget(), run)


def outcome_of(search, trial, run):
    try:
        summary, saved = run_trial(search, trial, run)
    except FityardError as error:
        return Outcome(trial, error=error.detail)
    return Outcome(trial, summary, load=lambda: saved)
