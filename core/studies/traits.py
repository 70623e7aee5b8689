"""The nine traits of Hastie, Tibshirani and Friedman (2009, table 10.1), measured on one table."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pyarrow as pa

from core.assess.folds import Held, fit_fold
from core.assess.goal import Goal
from core.assess.metrics import LOSSES
from core.assess.validation import Holdout, KFold, Time
from core.data.data import Data, Task
from core.data.splits import Split
from core.data.table import Roles
from core.errors import FityardError, InvalidInput, OutOfTime
from core.learner import Learner
from core.learners.mars import Mars
from core.run import Run
from core.saved import Saved
from core.search.presets import Compare, names_of
from core.studies.perturbations import PERTURBATIONS, Perturbed, numbers_of
from core.studies.results import LearnerTraits, Trait, TraitName, Traits
from core.studies.thinning import thinned
from core.studies.trait_scores import GROWTH, MEASURES, Scoring, interpretability, scalability
from core.training import prepare

USUAL_ROWS = 5000
_TIME_USED = 0.9
"""The share of the time limit that fits may take, so that what they found is still stored."""
_FEWEST_TIMED = 40


@dataclass(frozen=True)
class _Fit(Held):
    seconds: float
    size: int


@dataclass(frozen=True)
class _Findings:
    """A learner's fits on each fold of each table; or, in words, why there are none."""

    plain: list[_Fit] | str
    others: dict[TraitName, list[_Fit] | str]


def default_learners(task: Task) -> list[Learner]:
    """The book's own."""
    return [*Compare().learners_for(task), Mars()]


def measure_traits(
    table: pa.Table,
    roles: Roles,
    learners: Sequence[Learner],
    goal: Goal,
    run: Run,
    max_rows: int | None = None,
) -> Traits:
    prepared = prepare(table, roles, goal, run)
    run.warnings += prepared.warnings
    data = thinned(prepared.data, max_rows, USUAL_ROWS, run, "the traits are those at that size")
    validation = prepared.validation
    if not goal.validation and isinstance(validation, Holdout | Time):  # chosen for all the rows
        validation = Time(column=validation.column) if isinstance(validation, Time) else KFold()
    splits = validation.splits(data, run.rng())
    tables = _tables(data, splits, run.rng())

    found: list[_Findings] = []
    names = names_of(learners)
    for learner, part in zip(learners, run.split([1] * len(names), names), strict=True):
        # Each has its share of the time that is left, and the same seed as the others.
        now, waiting = time.monotonic(), len(learners) - len(found)
        deadline = now + _TIME_USED * (run.deadline - now) / waiting
        part = replace(part, seed=run.seed, deadline=deadline)
        found.append(_fit_all(learner, data, splits, tables, part))

    fitted = [each.plain for each in found if not isinstance(each.plain, str)]
    if not fitted:
        reasons = " ".join(f"{n}: {each.plain}" for n, each in zip(names, found, strict=True))
        raise InvalidInput("no_learner_fits", f"No learner could be fitted. {reasons}")
    metric = goal.metric or ("brier" if data.shape.classes else "r2")
    scoring = Scoring(prepared.schema, data, metric, prepared.post.positive, fitted, run)
    return Traits(
        target=roles.target,
        metric=metric,
        higher_is_better=metric not in LOSSES,
        baseline=scoring.baseline,
        rows=data.rows,
        folds=len(splits),
        validation=validation,
        measures=MEASURES,
        learners=[
            LearnerTraits(
                name=name,
                learner=learner.model_dump(mode="json", by_alias=True),
                error=each.plain if isinstance(each.plain, str) else None,
                traits={trait: _trait(trait, each, scoring) for trait in get_args(TraitName)},
            )
            for name, learner, each in zip(names, learners, found, strict=True)
        ],
    )


_Table = tuple[Perturbed, list[Split]]


def _tables(
    data: Data, splits: list[Split], rng: np.random.Generator
) -> dict[TraitName, _Table | str]:
    """What each trait is measured on, or why it cannot be."""
    numbers = numbers_of(data)
    tables: dict[TraitName, _Table | str] = {}
    if min(len(split.train) for split in splits) < _FEWEST_TIMED:
        tables["scalability"] = "There are too few rows to see how the time to fit grows."
    else:
        fewer = [np.sort(rng.permutation(each.train)[::GROWTH]) for each in splits]
        tables["scalability"] = Perturbed(data), [Split(rows, rows[:1]) for rows in fewer]
    for name, perturbation in PERTURBATIONS.items():
        if len(numbers) >= perturbation.fewest_numbers:
            tables[name] = perturbation.apply(data, numbers, rng), splits
        else:
            tables[name] = (
                f"This needs {'a feature' if perturbation.fewest_numbers == 1 else 'two features'} "
                f"with three or more different numbers, and the table has {len(numbers) or 'none'}."
            )
    return tables


def _fit_all(
    learner: Learner,
    data: Data,
    splits: list[Split],
    tables: dict[TraitName, _Table | str],
    run: Run,
) -> _Findings:
    first, *parts = (replace(part, seed=run.seed) for part in run.split([1] * (1 + len(tables))))
    plain = _fit_folds(learner, Perturbed(data), splits, first)
    if isinstance(plain, str):
        return _Findings(plain, {})
    others = {
        name: table if isinstance(table, str) else _fit_folds(learner, *table, part)
        for (name, table), part in zip(tables.items(), parts, strict=True)
    }
    return _Findings(plain, others)


def _fit_folds(
    learner: Learner, table: Perturbed, splits: list[Split], run: Run
) -> list[_Fit] | str:
    """Each fit has one thread, so that its processor time is its whole cost."""

    def fit(task: tuple[Split, Run]) -> _Fit:
        split, part = task
        part.report(0.0)
        data, started = table.for_fold(split), time.thread_time()
        fold = fit_fold(learner, data, split, replace(part, threads=1, warnings=[]))
        seconds = time.thread_time() - started
        return _Fit(*split, fold.outputs, seconds, _size(fold.model.save()))

    try:
        return run.map(fit, zip(splits, run.split([1] * len(splits)), strict=True))
    except OutOfTime:
        return "Its share of the time limit ran out. Raise time_limit, or lower max_rows."
    except FityardError as fault:
        return f"It could not be fitted: {fault.detail}"
    except Exception as fault:  # whatever it is, the other results are still good
        return f"It could not be fitted, because of an unexpected {type(fault).__name__}."


def _size(saved: Saved) -> int:
    """A tree's nodes; for any other model, its stored numbers that are not zero."""
    if "roots" in saved.arrays:
        return saved.arrays["column"].size
    floats = (each for each in saved.arrays.values() if each.dtype.kind == "f")
    return int(sum(map(np.count_nonzero, floats)) + sum(map(_size, saved.parts)))


def _trait(name: TraitName, found: _Findings, scoring: Scoring) -> Trait:
    plain = found.plain
    if isinstance(plain, str):
        return Trait(summary=plain)
    if name == "predictive_power":
        return scoring.power(plain)
    if name == "interpretability":
        return interpretability([fit.size for fit in plain])
    other = found.others[name]
    if isinstance(other, str):
        return Trait(summary=other)
    if name == "scalability":
        return scalability([fit.seconds for fit in other], [fit.seconds for fit in plain])
    return scoring.change(PERTURBATIONS[name], plain, other)
