"""What to do next with the time that is left.

Candidates are screened on the first folds; the best are scored on the rest; the chosen are refitted
on all rows. A round is planned so that it ends in time even if every trial uses all of its seconds.
"""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from core.learners.blend import Blend
from core.search.history import History, Record
from core.search.portfolio import LAST_RESORT, Entry
from core.search.presets import Tune
from core.search.proposals import proposals
from core.search.trials import Budget, Outcome, Search, Trial

_OVERHEAD = 0.05  # seconds to hand out a trial and to store its result
_CAUTION = 1.4  # a fit is given at least so many times the seconds that it is expected to take
_FINALISTS = 3
_COPIES = 4
_ENOUGH_TO_EXPLAIN = 600  # held-out rows
_WORTH_A_TRIAL = 0.4  # seconds; quicker folds share one
_LAST_RESORT_ROWS, _LAST_RESORT_SECONDS = 500, 2.0


def next_trials(search: Search, outcomes: Sequence[Outcome], budget: Budget) -> list[Trial]:
    """The next round, to be started in this order. None when it is time to conclude."""
    plan = _Plan(History(search, outcomes), budget)
    history = plan.history
    if any(each.finished("refit") for each in history.screened):
        # Time that the refits left over can still improve a blend's weights and its figures.
        return plan.further_folds() if search.blends else []
    trials = []
    if not history.reached("refit"):
        trials = (not history.reached("score") and plan.screenings()) or plan.further_folds()
    return trials or plan.refits() or plan.last_resort()


def progress(search: Search, outcomes: Sequence[Outcome], budget: Budget) -> float:
    """A guess, which never falls, at the share of the search that is done."""
    usual = (
        search.preset.trials + 5 if isinstance(search.preset, Tune) else 24 if search.races else 5
    )
    return min(max(budget.spent / budget.limit, len(outcomes) / (len(outcomes) / 2 + usual)), 0.95)


def explaining_seconds(budget: Budget) -> float:
    """What the conclusion may spend on partial dependence."""
    return min(budget.limit / 100, 0.5)


@dataclass(frozen=True)
class _Plan:
    history: History
    budget: Budget

    @property
    def search(self) -> Search:
        return self.history.search

    @cached_property
    def tested(self) -> int:
        """The most held-out rows of a fold, which bounds storage and the conclusion's time."""
        outputs, folds = self.search.prepared.data.shape.outputs, len(self.search.splits)
        cells = min(self.budget.limit * 15_000, 1e6) if self.search.races else 4e6
        return max(int(cells / max(outputs, 8) / folds), 2500 // folds, 50)

    @cached_property
    def begun(self) -> set[int]:
        """The folds that have been handed out, or soon will be."""
        trials = (each.trial for each in self.history.outcomes)
        return {fold for trial in trials for fold in trial.folds}.union(self.search.screening)

    def _assessing(self, folds: Iterable[int]) -> float:
        """The seconds that these folds' answers add to the conclusion."""
        held = sum(min(len(self.search.splits[fold].test), self.tested) for fold in folds)
        return 2e-6 * held * (self.search.prepared.data.shape.outputs + 1)

    @cached_property
    def left(self) -> float:
        """The seconds that trials may still take."""
        concluding = 0.15 + min(0.03 * self.budget.limit, 10) + explaining_seconds(self.budget)
        concluding += self._assessing(self.begun) + 2e-7 * self.search.prepared.data.rows
        return self.budget.limit - self.budget.spent - concluding

    @cached_property
    def chosen(self) -> dict[Record, float]:
        """On a table too large for the time, a few members on many rows beat many on a few."""
        finalists = self.history.finalists
        chosen = self.history.chosen(finalists) if finalists else {}
        few = list(chosen)[: max(self.budget.workers, 2)]
        return self.history.chosen(few) if self._starved(few[:1]) else chosen

    def _starved(self, records: Iterable[Record]) -> bool:
        return any(each.latest.rows < self.search.fold_rows / 2 for each in records)

    def screenings(self) -> list[Trial]:
        entries, limit = proposals(self.history)[0], self.budget.limit
        if not self.search.races:
            turns = -(-len(entries) // self.budget.workers) or 1
            seconds = max(0.75 * self.left / turns, 0.1)
            return [self._screening(entry, seconds, self.search.fold_rows) for entry in entries]
        if not entries:
            return []
        scoring = 0.1 * limit * (len(self.search.screening) < len(self.search.splits))
        window = self.left - max(self._refit_reserve(), 0.15 * limit) - scoring
        data = self.search.prepared.data
        large = data.rows * data.shape.inputs > 100_000 * limit
        usual = max(limit * (0.15 if large else 0.12), min(0.3 * limit, 1))
        if not self.history.outcomes:
            window = max(window, 0.25 + _OVERHEAD)
        elif window < usual / 2:
            return []
        workers = self.budget.workers
        turns = min(-(-len(entries) // workers), max(int(window / (0.8 * usual + _OVERHEAD)), 1))
        seconds = min(usual, window / turns - _OVERHEAD)
        entries = entries[: turns * workers]
        return [self._screening(entry, seconds, self.search.fold_rows) for entry in entries]

    def further_folds(self) -> list[Trial]:
        """As many whole folds as there is time for, each for every finalist."""
        history = self.history
        folds = [fold for fold in range(len(self.search.splits)) if fold not in self.begun]
        if not (folds and history.screened):
            return []
        finalists = history.finalists if history.reached("score") else self._finalists()
        window = self.left - (0 if history.reached("refit") else self._refit_reserve())
        for count in range(len(folds), 0, -1):
            trials = [trial for each in finalists for trial in self._scorings(each, folds[:count])]
            if self._span(trials) <= (own := window - self._assessing(folds[:count])):
                return self._filling(trials, own)
        return []

    def refits(self) -> list[Trial]:
        """More rows come before more copies, and both are cut until the round fits."""
        if not self.chosen:
            return []
        if self.history.reached("refit"):
            return [self._second_try()]
        share = 1.0
        while True:
            trials = self._refits(share)
            if self._span(trials) <= self.left or share < 1e-3:
                break
            share *= 0.85
        while len(trials) > 1 and self._span(trials) > self.left + 0.05 * self.budget.limit:
            trials.pop()  # the lightest member
        return self._filling(trials, self.left)

    def _second_try(self) -> Trial:
        """Every refit has failed, so give the best quick one far more time than usual."""
        history, rows = self.history, self.search.prepared.data.rows
        finalists = history.finalists
        losses = dict(zip(finalists, history.selection(finalists).losses(), strict=True))
        needs = {each: history.seconds_for(each, each.latest.rows) for each in finalists}
        quick = max(self.left / 3, 0.3, min(needs.values()))
        best = min((each for each in finalists if needs[each] <= quick), key=losses.__getitem__)
        rows = rows if best.latest.rows == self.search.fold_rows else best.latest.rows
        seconds = max(self.left, 5 * needs[best] + 1)
        return Trial(kind="refit", name=best.name, learner=best.learner, seconds=seconds, rows=rows)

    def last_resort(self) -> list[Trial]:
        """With no model in sight, one on few rows is better than none, even a little late."""
        preset = self.search.preset
        if not self.search.races:
            return []
        learner = preset.learner if isinstance(preset, Tune) else LAST_RESORT
        entry = Entry(f"{learner.algorithm} on few rows", learner)
        if entry.name in self.history.by_name:
            return []
        rows = min(_LAST_RESORT_ROWS, self.search.fold_rows)
        return [self._screening(entry, max(self.left / 2, _LAST_RESORT_SECONDS), rows)]

    def _screening(self, entry: Entry, seconds: float, rows: int) -> Trial:
        return Trial(
            kind="screen",
            name=entry.name,
            learner=entry.learner,
            seconds=seconds,
            rows=rows,
            folds=self.search.screening,
            tested=self.tested,
        )

    def _finalists(self) -> list[Record]:
        screened = self.history.screened
        order = self.history.selection(screened).losses().argsort(kind="stable")
        count = 1 if self.search.blends else _FINALISTS
        return list(dict.fromkeys([*self.chosen, *(screened[at] for at in order[:count])]))

    def _scorings(self, record: Record, folds: list[int]) -> list[Trial]:
        each = record.latest.fit_seconds
        size = max(int(_WORTH_A_TRIAL / max(each, 1e-3)), 1)
        batches = [tuple(folds[at : at + size]) for at in range(0, len(folds), size)]
        first, rows = record.outcomes[0].trial, record.latest.rows
        common = {"kind": "score", "rows": rows}
        return [
            first.model_copy(update=common | {"folds": own, "seconds": _allowed(each * len(own))})
            for own in batches
        ]

    def _refit_reserve(self) -> float:
        """Rows that the stored model has yet to see are worth more time than further copies."""
        thinned = self._starved(self.chosen)
        wanted = min(self._span(self._refits(1.0)), self.budget.limit * (0.5 if thinned else 0.3))
        return max(wanted, self._span(self._refits(0.0)))

    def _refits(self, share: float) -> list[Trial]:
        """The last round, if each trial may take `share` of what the slowest would like."""
        rows, trials = self.search.prepared.data.rows, []
        whole = {each: self.history.seconds_for(each, rows) for each in self.chosen}
        copies = {each: self._copies(each) for each in self.chosen}
        most = share * max((whole[each] * copies[each] for each in whole), default=0)
        for each, seconds in whole.items():
            part = min(most / max(seconds, 1e-9), 1) ** (1 / self.search.growth(each.learner))
            scored = each.latest.rows  # with fewer rows, its figures would flatter the stored model
            own = rows if scored == self.search.fold_rows else max(int(rows * part), scored)
            count = max(min(int(most / max(seconds, 1e-9) + 1e-6), copies[each]), 1)
            needed = self.history.seconds_for(each, own)
            trials.append(
                Trial(
                    kind="refit",
                    name=each.name,
                    learner=each.learner,
                    seconds=_allowed(needed) + needed * (count - 1),
                    rows=own,
                    copies=copies[each],
                )
            )
        if trials and self.search.prepared.splits and not self.history.reached("explain"):
            trials.insert(1, self._explanation())
        return trials

    def _copies(self, record: Record) -> int:
        """Averaging over seeds helps those learners whose fits vary most."""
        inside = record.learner.nested(self.search.prepared.data.shape.task)
        varies = self.search.blends and any(each.unsteady for each in inside)
        return _COPIES if varies else 1

    def _explanation(self) -> Trial:
        """Importance is measured on the heaviest members, on fewer rows if they are slow."""
        members = dict(list(self.chosen.items())[:3])
        learner = next(iter(members)).learner
        if len(members) > 1:
            scale = sum(self.chosen.values()) / sum(members.values())
            weights = tuple(weight * scale for weight in members.values())
            learner = Blend(learners=tuple(each.learner for each in members), weights=weights)
        rows = min(each.latest.rows for each in members)
        needed = sum(self.history.seconds_for(each, rows) for each in members)
        wanted = -(-_ENOUGH_TO_EXPLAIN // len(self.search.splits[0].test))
        aim = self.budget.limit * (0.04 if self.search.races else 0.15)
        if wanted > 2:  # on one small fold, even a plain cause looks like chance
            aim = max(aim, min(0.15 * self.budget.limit, 1.2))
        folds = self.search.screening[: max(min(int(aim / max(needed, 1e-3)), wanted), 1)]
        if needed > aim:
            rows, needed = min(max(int(rows * aim / needed), 500), rows), aim
        return Trial(
            kind="explain",
            name="importance",
            learner=learner,
            seconds=_allowed(needed * len(folds) + min(aim / 2, 1)),
            rows=rows,
            folds=folds,
            tested=self.tested,
        )

    def _span(self, trials: list[Trial]) -> float:
        """How long a round takes at worst, when the longest trials start first."""
        ends = [0.0] * self.budget.workers
        for seconds in sorted((trial.seconds for trial in trials), reverse=True):
            heapq.heapreplace(ends, ends[0] + seconds + _OVERHEAD)
        return max(ends)

    def _filling(self, trials: list[Trial], window: float) -> list[Trial]:
        """The longest first, with the window's spare time shared out in case the machine slows."""
        scale = max(window / self._span(trials), 1)
        trials = [each.model_copy(update={"seconds": each.seconds * scale}) for each in trials]
        return sorted(trials, key=lambda trial: -trial.seconds)


def _allowed(expected: float) -> float:
    return _CAUTION * expected + 0.05
