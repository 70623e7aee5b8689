"""A search's unit of work, which any process can do from the table and the trial alone."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from core.arrays import Array, Ints
from core.assess.calibration import calibrate
from core.assess.folds import Fold, Pool, fit_fold
from core.assess.sample import Sample
from core.data.splits import Split, folds, stratified
from core.errors import InvalidInput, Notice, OutOfTime
from core.explain.importance import permutation_importance
from core.explain.results import Importance
from core.learner import Learner
from core.learners import AnyLearner
from core.run import Run
from core.saved import Saved
from core.search.presets import Auto, Compare, Preset
from core.training import Prepared

TOO_SLOW = "It did not finish within its share of the time limit."

_ENOUGH_TO_SCREEN = 2500  # held-out rows
_MOST_TO_SCREEN = 2_000_000  # cells; fewer folds are then better than fewer rows
_CELLS_A_SECOND = 1_000_000
_FEWEST_ROWS = 300
_GRACE = 0.8  # seconds that a stored model may come late, rather than be lost


@dataclass(frozen=True)
class Budget:
    limit: float
    spent: float
    workers: int
    """How many trials can run at once."""


class Trial(BaseModel, frozen=True):
    """`screen` and `score` fit folds; `refit` fits the stored model; `explain` finds importance."""

    kind: Literal["screen", "score", "refit", "explain"]
    name: str
    learner: AnyLearner
    seconds: float
    rows: int
    """The most rows that a fit learns from."""
    folds: tuple[int, ...] = ()
    tested: int = 0
    """The most rows of a fold that are answered."""
    copies: int = 1
    """Of a refit: how many models are wanted, if there is time, each with another seed."""


class Summary(BaseModel, frozen=True):
    seconds: float = 0.0
    fit_seconds: float = 0.0
    """Of one fit, with its answers."""
    rows: int = 0
    """As `Trial.rows`, but what was reached. Zero if it failed, or time ran out."""
    warnings: list[Notice] = []
    importance: list[Importance] = []


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    summary: Summary = field(default_factory=Summary)
    error: str | None = None
    load: Callable[[], Saved] = Saved

    def by_fold(self) -> dict[int, tuple[Array, ...]]:
        """What the trial saved of each fold: the rows, their outputs, and those calibrated."""
        arrays = self.load().arrays
        forms = arrays["rows"], arrays["outputs"], arrays.get("calibrated", arrays["outputs"])
        parts = (np.split(each, arrays["sizes"].cumsum()[:-1]) for each in forms)
        return dict(zip(self.trial.folds, zip(*parts, strict=True), strict=True))


@dataclass(frozen=True)
class Search:
    preset: Preset
    prepared: Prepared
    seed: int

    @cached_property
    def splits(self) -> list[Split]:
        """The job's. A search needs held-out rows even when no figures are asked for."""
        data = self.prepared.data
        return self.prepared.splits or folds(data, min(data.rows, 5), self.rng("folds"))

    @cached_property
    def fold_rows(self) -> int:
        return max(len(split.train) for split in self.splits)

    @property
    def blends(self) -> bool:
        """Whether several candidates are joined, rather than one kept."""
        return isinstance(self.preset, Auto)

    @property
    def races(self) -> bool:
        """Whether candidates may be dropped after some folds, or be given fewer rows."""
        return not isinstance(self.preset, Compare)

    @cached_property
    def screening(self) -> tuple[int, ...]:
        """The folds on which every candidate is scored."""
        held = np.cumsum([len(split.test) for split in self.splits])
        enough = int(held.searchsorted(_ENOUGH_TO_SCREEN)) + 1
        affordable = max(int(_MOST_TO_SCREEN / (self.fold_rows * self.row_work)), 1)
        return tuple(range(min(enough, affordable, len(held)) if self.races else len(held)))

    @property
    def row_work(self) -> float:
        """What a row costs a typical fit, in cells of a table with two classes."""
        shape = self.prepared.data.shape
        return float((shape.inputs + 5) * max(shape.outputs - 1, 1) ** 0.75)

    def stream(self, *names: object) -> tuple[int, ...]:
        """A seed that depends on what is done, and not on when or where."""
        return (self.seed, *(zlib.crc32(str(name).encode()) for name in names))

    def rng(self, *names: object) -> np.random.Generator:
        return Run(seed=self.stream(*names)).rng()

    def thinned(self, rows: Ints, most: int) -> Ints:
        """At most so many of these rows, in the classes' proportions; the same for everyone."""
        return stratified(self.prepared.data, rows, most, self.rng("thinning"))

    def sample(self, rows: Ints) -> Sample:
        """A choice is checked on parts of the rows, so one group or moment is parted too."""
        data = self.prepared.data
        if data.links and np.ptp(data.links.keys[rows]) == 0:
            data = replace(data, links=None)
        return Sample.held_out(data, rows, self.rng("parts"))

    def growth(self, learner: Learner) -> float:
        """The power of the rows by which a fit's time is taken to grow."""
        return max(each.growth for each in learner.nested(self.prepared.data.shape.task))


def run_trial(search: Search, trial: Trial, run: Run) -> tuple[Summary, Saved]:
    """Running out of the trial's own seconds is no error: its summary then has no rows."""
    started = time.monotonic()
    own = replace(run, deadline=min(run.deadline, started + trial.seconds), warnings=[], _share=0)
    work = {"screen": _screen, "score": _score, "refit": _refit, "explain": _explain}[trial.kind]
    try:
        found, saved = work(search, trial, own)
    except OutOfTime:
        found, saved = Summary(), Saved()
    seconds = time.monotonic() - started
    return found.model_copy(update={"seconds": seconds, "warnings": own.warnings}), saved


def _screen(search: Search, trial: Trial, run: Run) -> tuple[Summary, Saved]:
    """Start on few enough rows to be quick, and go on to as many as there is time for."""
    if not search.races:
        return _score(search, trial, run)
    power, each = search.growth(trial.learner), trial.seconds / len(trial.folds)
    rows = _CELLS_A_SECOND * each / search.row_work
    rows = min(rows, 8000 * each**0.5) if power >= 2 else rows / 3
    rows = trial.rows if rows > 0.7 * trial.rows else min(max(rows, _FEWEST_ROWS), trial.rows)
    summary, saved = _score(search, trial.model_copy(update={"rows": int(rows)}), run)
    while summary.rows < trial.rows:
        room = (run.deadline - time.monotonic()) / (1.2 * summary.fit_seconds * len(trial.folds))
        rows = min(summary.rows * min(max(room, 0) ** (1 / power), 16), trial.rows)
        if rows < min(1.5 * summary.rows, trial.rows):
            break
        try:
            summary, saved = _score(search, trial.model_copy(update={"rows": int(rows)}), run)
        except OutOfTime:
            break
    return summary, saved


def _score(search: Search, trial: Trial, run: Run) -> tuple[Summary, Saved]:
    started, prepared = time.monotonic(), search.prepared
    held = _fit_folds(search, trial, run)
    seconds = (time.monotonic() - started) / len(held)
    outputs = np.concatenate([fold.outputs for fold in held])
    if not np.isfinite(outputs).all():
        raise InvalidInput("diverged", "Some of its answers were not finite numbers.")
    rows = np.concatenate([fold.rows for fold in held])
    sizes = np.array([len(fold.rows) for fold in held])
    arrays: dict[str, Array] = {"rows": rows, "sizes": sizes, "outputs": outputs}
    if prepared.data.shape.classes and prepared.goal.calibrate:
        calibrator, calibrated, _ = calibrate(search.sample(rows), outputs, Run())
        arrays |= {"calibrated": calibrated} if calibrator else {}
    return Summary(fit_seconds=seconds, rows=trial.rows), Saved(arrays)


def _fit_folds(search: Search, trial: Trial, run: Run) -> list[Fold]:
    def fit(fold: int) -> Fold:
        train, test = search.splits[fold]
        split = Split(search.thinned(train, trial.rows), search.thinned(test, trial.tested))
        part = replace(run, seed=search.stream(trial.name, fold))
        return fit_fold(trial.learner, search.prepared.data, split, part)

    if len(trial.folds) == 1 or run.threads > 1:
        return run.map(fit, trial.folds)
    started, held = time.monotonic(), []
    for fold in trial.folds:
        held.append(fit(fold))
        needed = (time.monotonic() - started) * len(trial.folds) / len(held)
        if started + needed / 1.5 > run.deadline:  # hopeless, so leave the time to others
            raise OutOfTime("time_limit", TOO_SLOW)
    return held


def _refit(search: Search, trial: Trial, run: Run) -> tuple[Summary, Saved]:
    started, data = time.monotonic(), search.prepared.data
    if trial.rows < data.rows:
        data = data.subset(search.thinned(np.arange(data.rows), trial.rows))
    parts: list[Saved] = []
    learners, seconds = [], 0.0
    for copy in range(trial.copies):
        if parts and time.monotonic() + seconds > run.deadline:
            break
        grace = 0 if parts else _GRACE
        own = replace(
            run, seed=search.stream(trial.name, "all", copy), deadline=run.deadline + grace
        )
        try:
            model = trial.learner.fit(data, own)
        except OutOfTime:
            if not parts:
                raise
            break
        parts.append(model.save())
        learners.append(trial.learner.resolved(model).model_dump(mode="json"))
        seconds = (time.monotonic() - started) / len(parts)
    summary = Summary(fit_seconds=seconds, rows=data.rows)
    return summary, Saved(values={"learners": learners}, parts=parts)


def _explain(search: Search, trial: Trial, run: Run) -> tuple[Summary, Saved]:
    prepared, held = search.prepared, _fit_folds(search, trial, run)
    run = replace(run, seed=search.stream("importance"))
    seconds = min(trial.seconds / 4, 1.0)
    pool = Pool.of(prepared.data, held, run.rng())
    importance = permutation_importance(prepared.schema, pool, run, seconds)
    return Summary(rows=trial.rows, importance=importance), Saved()
