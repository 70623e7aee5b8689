"""Where each candidate stands, worked out afresh from the outcomes at every step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.learner import Learner
from core.search.selection import Selection
from core.search.trials import TOO_SLOW, Outcome, Search, Summary


@dataclass(eq=False)
class Record:
    """One candidate's trials."""

    name: str
    learner: Learner
    outcomes: list[Outcome] = field(default_factory=list)
    """The first is its screening."""

    def finished(self, *kinds: str) -> list[Outcome]:
        return [each for each in self.outcomes if each.trial.kind in kinds and each.summary.rows]

    def tried(self, kind: str) -> bool:
        return any(each.trial.kind == kind for each in self.outcomes)

    @property
    def error(self) -> str | None:
        """A further fold that is too slow, or fails after the refit, only counts for nobody."""
        for each in self.outcomes:
            if each.summary.rows:
                continue
            error = each.error or TOO_SLOW
            if each.trial.kind != "score" or not (error == TOO_SLOW or self.finished("refit")):
                return error
        return None

    @property
    def folds(self) -> set[int]:
        return {fold for each in self.finished("screen", "score") for fold in each.trial.folds}

    @property
    def latest(self) -> Summary:
        return self.finished("screen", "score")[-1].summary

    @property
    def seconds(self) -> float:
        return sum(each.summary.seconds for each in self.outcomes)

    @cached_property
    def answers(self) -> dict[int, tuple[Array, ...]]:
        own = self.finished("screen", "score")
        return {fold: found for each in own for fold, found in each.by_fold().items()}


class History:
    def __init__(self, search: Search, outcomes: Sequence[Outcome]) -> None:
        self.search, self.outcomes = search, outcomes
        self.by_name: dict[str, Record] = {}
        for outcome in outcomes:
            trial = outcome.trial
            if trial.kind != "explain":
                record = self.by_name.setdefault(trial.name, Record(trial.name, trial.learner))
                record.outcomes.append(outcome)
        self.screened = [each for each in self.by_name.values() if not each.error]
        self.finalists = [each for each in self.screened if each.tried("score")] or self.screened

    def reached(self, kind: str) -> bool:
        return any(each.trial.kind == kind for each in self.outcomes)

    def selection(self, records: list[Record], folds: Sequence[int] | None = None) -> Selection:
        """These candidates' answers on some folds: by default, all that they have in common."""
        folds = sorted(set.intersection(*(s.folds for s in records))) if folds is None else folds
        rows = [records[0].answers[fold][0] for fold in folds]
        raw, calibrated = (
            [np.concatenate([each.answers[fold][form] for fold in folds]) for each in records]
            for form in (1, 2)
        )
        return Selection(self.search, list(folds), rows, raw, calibrated)

    def chosen(self, records: list[Record]) -> dict[Record, float]:
        """Those that the stored model would be made of, with their weights, the heaviest first."""
        weights = self.selection(records).choose()
        order = np.argsort(-weights, kind="stable")
        return {records[at]: float(weights[at]) for at in order if weights[at]}

    def seconds_for(self, record: Record, rows: int) -> float:
        """What a fit on so many rows is expected to take."""
        known = record.latest
        return float(known.fit_seconds * (rows / known.rows) ** self.search.growth(record.learner))
