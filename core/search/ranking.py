"""Filling in the leaderboard: each candidate's score, and its paired difference from the best."""

import math

import numpy as np

from core.assess.intervals import Difference, Widening, differences, scores, t_test, verdict
from core.assess.metrics import LOSSES, as_loss
from core.search.history import History, Record
from core.search.leaderboard import Candidate, Leaderboard, Stopped
from core.search.proposals import proposals
from core.search.selection import Selection
from core.search.trials import TOO_SLOW

_FEWEST_FOLDS = 3
_FEWEST_BY_FOLD, _FEWEST_BY_ROW = 20, 100
"""On fewer held-out rows, a bold model that has not yet erred seems surely the better."""
_POOLED = Widening(variance=1.44)
"""Folds' models share training rows, so their pooled errors vary more than independent ones."""
_STATUSES = ["scored", "dropped", "failed", "not_tried"]


def rank(history: History, chosen: dict[Record, float]) -> Leaderboard:
    search, finalists = history.search, history.finalists
    final = history.selection(finalists)
    best = finalists[int(final.losses().argmin())] if search.blends else next(iter(chosen))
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
            own = pair.predictions(pair.calibrated[0])
            found.score = scores(pair.sample, own, _POOLED, metric)[metric]
            found.folds, found.rows = len(pair.folds), each.latest.rows
            found.difference = None if each is best else _difference(pair)
        candidates.append(found)

    untried, spared = proposals(history)
    candidates += [Candidate(name=e.name, learner=e.learner, status="not_tried") for e in untried]

    def place(each: Candidate) -> tuple[bool, int, float]:
        loss = as_loss(metric, each.score.value if each.score else None)
        return each.name != best.name, _STATUSES.index(each.status), loss

    candidates.sort(key=place)
    rivals = {each.name: each.difference for each in candidates if each.difference}
    tied = [name for name, gap in rivals.items() if not gap.is_clear]
    short = len(final.folds) < len(search.splits) or best.latest.rows < search.fold_rows
    short |= any(each.error == TOO_SLOW for each in candidates)
    stopped: Stopped = "time_limit" if untried or short else "no_gain" if spared else "done"
    return Leaderboard(
        metric=metric,
        higher_is_better=metric not in LOSSES,
        verdict=verdict(rivals, tied),
        best=best.name,
        tied=tied,
        stopped=stopped,
        folds=len(final.folds),
        candidates=candidates,
    )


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
    if not by_fold:
        metric = pair.search.prepared.metric
        ours, theirs = map(pair.predictions, pair.calibrated)
        return differences(pair.sample, ours, theirs, only=metric)[metric]
    # Folds share training rows, so the variance of their gaps is multiplied by more than 1/folds:
    # Nadeau and Bengio (2003), Inference for the generalization error, section 3.1.
    splits = [pair.search.splits[fold] for fold in pair.folds]
    ratio = sum(len(each.test) for each in splits) / sum(len(each.train) for each in splits)
    return t_test(value, math.sqrt(gaps.var(ddof=1) * (1 / len(gaps) + ratio)), len(gaps) - 1)
