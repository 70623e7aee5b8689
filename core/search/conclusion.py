"""The end of a search: the stored model, its honest figures, and the leaderboard."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter

from core.arrays import Floats
from core.assess.folds import Held
from core.errors import InvalidInput, OutOfTime
from core.learner import Learner, Model
from core.learners import AnyLearner
from core.learners.blend import Blend
from core.run import Run
from core.saved import Saved
from core.search.history import History, Record
from core.search.leaderboard import Leaderboard
from core.search.ranking import rank
from core.search.schedule import explaining_seconds
from core.search.selection import Selection
from core.search.trials import TOO_SLOW, Budget, Outcome, Search
from core.training import Trained, finish

_LEARNERS: TypeAdapter[list[Learner]] = TypeAdapter(list[AnyLearner])
_SLIGHT = 0.15
"""If more of the choice than this was never refitted, only what was counts for the figures."""


def conclude(
    search: Search, outcomes: Sequence[Outcome], budget: Budget, run: Run
) -> tuple[Trained, Leaderboard]:
    """Raises a `FityardError` with the candidates' reasons if none gave a model."""
    history, prepared = History(search, outcomes), search.prepared
    refitted = [each for each in history.screened if each.finished("refit")]
    if not refitted:
        raise _failure(history)
    entrants, finalists = history.screened, history.finalists
    chosen = history.chosen(finalists)
    if lacking := sum(weight for each, weight in chosen.items() if each not in refitted):
        entrants = refitted if lacking > _SLIGHT * sum(chosen.values()) else entrants
        chosen, finalists = history.chosen(refitted), refitted
    learner, model, seconds = _assemble(search, chosen, run)

    final = history.selection(finalists)
    held = _fair(history, entrants, final) if prepared.splits else []
    if 0 < len(held) < len(prepared.splits):
        message = f"There was time for {len(held)} of the {len(prepared.splits)} folds"
        run.warn("fewer_folds", f"{message}, so the figures rest on those. Raise time_limit.")
    importance = [e for outcome in outcomes for e in outcome.summary.importance]
    if held and not importance:
        run.warn("no_importance", "There was no time to measure importance. Raise time_limit.")
    fair: list[Held] = []
    if held and not search.blends:
        # The winner is calibrated on its own answers, but they do not give the figures unless it
        # would have won without each part of the rows.
        at = finalists.index(next(iter(chosen)))
        if not np.array_equal(np.concatenate([e.outputs for e in held]), final.calibrated[at]):
            fair = held
        held = _held(final, final.by_fold(final.raw[at]))
    trained = finish(
        prepared,
        learner,
        model,
        held,
        replace(run, stage="assessing"),
        seconds,
        fair=fair,
        importance=importance,
        dependence_seconds=explaining_seconds(budget),
    )
    return trained, rank(history, chosen)


def _assemble(
    search: Search, chosen: dict[Record, float], run: Run
) -> tuple[Learner, Model, float]:
    """The stored learner and model, and the seconds of their fits. Copies share a weight."""
    data, blends = search.prepared.data, search.blends
    learners, weights, parts, seconds = [], [], [], 0.0
    for record, weight in chosen.items():
        [outcome] = record.finished("refit")
        saved, summary = outcome.load(), outcome.summary
        learners += _LEARNERS.validate_python(saved.values["learners"])
        weights += [weight / len(saved.parts)] * len(saved.parts)
        parts += saved.parts
        seconds += summary.seconds
        for notice in [] if blends else summary.warnings:  # auto's user has no parameter to mend
            run.warn(notice.code, notice.message)
        if summary.rows < data.rows:
            run.warn(
                "subsampled",
                f"To keep the time limit, {record.name!r} learned from {summary.rows:,} of the "
                f"{data.rows:,} rows. Raise time_limit for a better model.",
            )
    if not blends:
        return learners[0], learners[0].load(parts[0], data.shape), seconds
    blend = Blend(learners=tuple(learners), weights=tuple(weights))
    return (
        blend,
        blend.load(Saved({"weights": np.array(weights)}, parts=parts), data.shape),
        seconds,
    )


def _fair(history: History, entrants: list[Record], final: Selection) -> list[Held]:
    """Held-out answers whose rows had no say in the choice.

    The first folds picked the finalists, so there the choice is made afresh among all entrants.
    """
    first = history.selection(entrants, history.search.screening)
    outputs = first.crossed()
    if len(final.folds) > len(outputs):
        outputs += final.crossed()[len(outputs) :]
    return _held(final, outputs)


def _held(selection: Selection, outputs: list[Floats]) -> list[Held]:
    search = selection.search
    return [
        Held(search.splits[fold].train, rows, own)
        for fold, rows, own in zip(selection.folds, selection.fold_rows, outputs, strict=True)
    ]


def _failure(history: History) -> InvalidInput | OutOfTime:
    errors = {each.name: each.error for each in history.by_name.values() if each.error}
    if set(errors.values()) <= {TOO_SLOW}:
        return OutOfTime("time_limit", "No candidate finished in time. Raise time_limit.")
    firsts = {error: name for name, error in reversed(errors.items())}
    reasons = " ".join(f"{name}: {error}" for error, name in list(reversed(firsts.items()))[:3])
    return InvalidInput("no_candidate", f"No candidate could be fitted. {reasons}")
