"""Filling in the leaderboard: each candidate's score, and its paired difference from the best."""

import math

import numpy as np

from core.arrays import Floats
from core.assess.intervals import Difference, Widening, difference, intervals, t_test
from core.assess.metrics import LOSSES
from core.search.history import History, Record
from core.search.leaderboard import Candidate, Leaderboard, Stopped
from core.search.presets import Auto
from core.search.proposals import proposals
from core.search.selection import Selection
from core.search.trials import TOO_SLOW

_LEVEL = 0.05
_FEWEST_FOLDS = 3
_FEWEST_BY_FOLD, _FEWEST_BY_ROW = 20, 100
"""On fewer held-out rows, a bold model that has not yet erred seems surely the better."""
_POOLED = Widening(variance=1.44)
"""Folds' models share training rows, so their pooled errors vary more than independent ones."""
_STATUSES = ["scored", "dropped", "failed", "not_tried"]


def rank(history: History, chosen: dict[Record, float]) -> Leaderboard:
    search, finalists = history.search, history.finalists
    final = history.selection(finalists)
    blends = isinstance(search.preset, Auto)
    best = finalists[int(final.losses().argmin())] if blends else next(iter(chosen))
    metric, total = search.prepared.metric, sum(chosen.values())
    candidates = []
    for each in history.by_name.values():
        found = Candidate(
            name=each.name,
            learner=each.learner,
            status="failed" if each.error else "scored" if each in finalists else "dropped",
            error=each.error,
            seconds=round(each.seconds, 3),
            weight=chosen.get(each, 0) / total,
        )
        if not each.error:
            pair = history.selection([each, best], [f for f in final.folds if f in each.folds])
            replicates = {str(metric): pair.replicates(pair.sample, pair.calibrated[0])}
            found.score = intervals(pair.sample, replicates, _POOLED)[metric]
            found.folds, found.rows = len(pair.folds), each.latest.rows
            found.difference = None if each is best else _difference(pair)
        candidates.append(found)

    untried, spared = proposals(history)
    candidates += [Candidate(name=e.name, learner=e.learner, status="not_tried") for e in untried]
    sign = 1 if metric in LOSSES else -1

    def place(each: Candidate) -> tuple[bool, int, float]:
        value = each.score.value if each.score else None
        record = math.inf if value is None else sign * value
        return each.name != best.name, _STATUSES.index(each.status), record

    candidates.sort(key=place)
    rivals = {each.name: each.difference for each in candidates if each.difference}
    tied = [name for name, gap in rivals.items() if gap.p_value is None or gap.p_value >= _LEVEL]
    short = len(final.folds) < len(search.splits) or best.latest.rows < search.fold_rows
    short |= any(each.error == TOO_SLOW for each in candidates)
    stopped: Stopped = "time_limit" if untried or short else "no_gain" if spared else "done"
    return Leaderboard(
        metric=metric,
        higher_is_better=sign < 0,
        verdict="no_clear_winner" if tied else "winner" if rivals else "only_one",
        best=best.name,
        tied=tied,
        stopped=stopped,
        folds=len(final.folds),
        candidates=candidates,
    )


def corrected_t(value: float, gaps: Floats, test_to_train: float) -> Difference:
    """Nadeau and Bengio (2003), Inference for the generalization error, section 3.1.

    Folds share training rows, so the variance of their `gaps` is multiplied by more than 1/folds.
    """
    error = math.sqrt(float(gaps.var(ddof=1)) * (1 / len(gaps) + test_to_train))
    return t_test(value, error, len(gaps) - 1)


def _difference(pair: Selection) -> Difference:
    """By fold or, with too few folds to show a variance, by a jackknife over the rows."""
    own, best = pair.calibrated
    places = pair.by_fold(pair.everywhere)
    gaps = np.array([pair.value(own[at], at) - pair.value(best[at], at) for at in places])
    gaps = gaps[np.isfinite(gaps)]
    value = pair.value(own, pair.everywhere) - pair.value(best, pair.everywhere)
    by_fold = len(gaps) >= _FEWEST_FOLDS
    if len(np.unique(pair.rows)) < (_FEWEST_BY_FOLD if by_fold else _FEWEST_BY_ROW):
        return Difference(value=value if math.isfinite(value) else None)
    if by_fold:
        return corrected_t(value, gaps, _test_to_train(pair))
    return difference(
        pair.sample, pair.replicates(pair.sample, own) - pair.replicates(pair.sample, best)
    )


def _test_to_train(pair: Selection) -> float:
    splits = [pair.search.splits[fold] for fold in pair.folds]
    return sum(len(each.test) for each in splits) / sum(len(each.train) for each in splits)
