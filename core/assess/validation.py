"""Which rows are held out, and the models that are scored on them."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.data import Data
from core.data.splits import Split, folds, holdout
from core.errors import InvalidInput
from core.learner import Learner, Model, outputs_of
from core.options import Options
from core.run import Run

MIN_ROWS = 4
"""Fewer rows cannot leave two on each side of a split."""
_LARGE = 100_000


class _Method(Options, frozen=True):
    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        return []

    def fewest_rows(self) -> int:
        return MIN_ROWS

    def require_rows(self, rows: int) -> None:
        if rows < self.fewest_rows():
            raise InvalidInput(
                "too_few_rows",
                f"This validation needs at least {self.fewest_rows()} rows with a target, and "
                f'there are {rows}. Use fewer folds, or "validation": {{"method": "none"}}.',
            )


class KFold(_Method, frozen=True, title="kfold"):
    """Every row is held out once, in folds that keep the classes' proportions."""

    method: Literal["kfold"] = "kfold"
    folds: int = Field(default=5, ge=2, le=100)

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        return folds(data, self.folds, rng)

    def fewest_rows(self) -> int:
        return max(MIN_ROWS, self.folds)


class Holdout(_Method, frozen=True, title="holdout"):
    """One share of the rows is held out, keeping the classes' proportions."""

    method: Literal["holdout"] = "holdout"
    fraction: float = Field(default=0.2, gt=0, le=0.5, description="The share that is held out.")

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        return [holdout(data, self.fraction, rng)]


class NoValidation(_Method, frozen=True, title="none"):
    """Nothing is held out, so the model gets no metrics and no importance."""

    method: Literal["none"] = "none"

    def fewest_rows(self) -> int:
        return 2


Validation = Annotated[KFold | Holdout | NoValidation, Field(discriminator="method")]


def choose_validation(rows: int) -> tuple[KFold | Holdout, str]:
    """The method for a user who names none, and the reason for it."""
    if rows > _LARGE:
        return Holdout(), f"With over {_LARGE:,} rows, one held-out fifth is a large enough test."
    reason = f"With {rows:,} rows, folds let every row be tested once."
    return KFold(folds=min(5, max(rows, 2))), reason


@dataclass(frozen=True)
class Fold:
    """A model, and what it and the do-nothing baseline make of the rows that it did not see."""

    model: Model
    rows: Ints
    inputs: Floats
    outputs: Floats
    baseline: Floats


def fit_fold(learner: Learner, data: Data, split: Split, run: Run) -> Fold:
    train = data.subset(split.train)
    model = learner.fit(train, run)
    inputs = data.dense(split.test)
    _forget_unseen(inputs, train)
    baseline = np.broadcast_to(_do_nothing(train), (len(split.test), data.shape.outputs))
    return Fold(model, split.test, inputs, outputs_of(model, inputs), baseline)


def _forget_unseen(inputs: Floats, train: Data) -> None:
    """A category that no training row has is unknown, as it would be in a request."""
    for line, column, count in zip(inputs, train.columns, train.shape.categories, strict=True):
        if count:
            seen = np.zeros(count + 1, np.bool_)
            seen[np.fmin(column, count).astype(np.int64)] = True  # the last stands for missing
            if not seen[:count].all():
                line[~seen[np.fmin(line, count).astype(np.int64)]] = np.nan


def _do_nothing(train: Data) -> Floats:
    """The classes' frequencies, or the target's mean."""
    shares = train.weights / train.weights.sum()
    if train.shape.classes:
        return np.round(train.class_weights() / float(train.weights.sum()), 12)
    return np.array([shares @ train.y])
