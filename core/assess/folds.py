"""Fitting a model without some rows, and its answers to those rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.assess.sample import Sample
from core.compiled import kernel
from core.data.data import Data
from core.data.pieces import in_pieces
from core.data.splits import Split
from core.learner import Learner, Model, outputs_of
from core.run import Run

_ROWS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Held:
    """What a model that learned from the rows `train` answers for the `rows` that it did not."""

    train: Ints
    rows: Ints
    outputs: Floats


@dataclass(frozen=True)
class Fold(Held):
    model: Model
    inputs: Floats


@dataclass(frozen=True)
class Pool:
    """All folds' held-out rows together."""

    data: Data
    held: Sequence[Held]
    rows: Ints
    sample: Sample

    @classmethod
    def of(cls, data: Data, held: Sequence[Held], rng: np.random.Generator) -> Self:
        rows = np.concatenate([each.rows for each in held])
        return cls(data, held, rows, Sample.held_out(data, rows, rng))

    @cached_property
    def outputs(self) -> Floats:
        return np.concatenate([each.outputs for each in self.held])

    @cached_property
    def baselines(self) -> Floats:
        """`[row, output]`: the class frequencies, or the mean, of its fold's training rows."""
        by_fold = [do_nothing(self.data, each.train) for each in self.held]
        return np.repeat(by_fold, [len(each.rows) for each in self.held], axis=0)


def fit_fold(learner: Learner, data: Data, split: Split, run: Run) -> Fold:
    train = _training_rows(data, split.train)
    model = learner.fit(train, run)
    inputs = data.dense(split.test)
    forget_unseen(inputs, train)
    return Fold(*split, answer(model, inputs, run), model, inputs)


def answer(model: Model, inputs: Floats, run: Run) -> Floats:
    """The model's outputs. Many rows are shared among the threads, and heed the deadline."""

    def some(rows: slice) -> Floats:
        return outputs_of(model, np.ascontiguousarray(inputs[:, rows]))

    pieces = in_pieces(some, inputs.shape[1], _ROWS_AT_ONCE, run)
    return np.concatenate(pieces) if pieces[1:] else pieces[0]


def do_nothing(data: Data, rows: Ints | slice = slice(None)) -> Floats:
    """The classes' frequencies, or the target's mean."""
    weights, classes = data.weights[rows], data.shape.classes
    if not classes:
        return np.array([weights / weights.sum() @ data.y[rows]])
    totals = np.bincount(data.labels[rows], weights, classes)
    return np.asarray(totals / totals.sum()).round(12)


def _training_rows(data: Data, rows: Ints) -> Data:
    """A row that was drawn twice gets twice its weight, so no inner split can part its copies."""
    if np.all(rows[1:] != rows[:-1]):
        return data.subset(rows)
    rows, counts = np.unique(rows, return_counts=True)
    train = data.subset(rows)
    return replace(train, weights=train.weights * counts)


def forget_unseen(inputs: Floats, train: Data) -> None:
    """A category that no training row has is unknown, as it would be in a request."""
    for j in np.flatnonzero(train.shape.categories).tolist():
        _forget(inputs[j], train.columns[j], train.shape.categories[j])


@kernel
def _forget(line: Floats, column: Floats, count: int) -> None:
    seen = np.zeros(count, np.bool_)
    for code in column:
        if code == code and not seen[int(code)]:
            seen[int(code)] = True
            count -= 1
            if not count:
                return
    for row in range(line.size):
        if line[row] == line[row] and not seen[int(line[row])]:
            line[row] = np.nan
