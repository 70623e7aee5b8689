"""Fitting a model without some rows, and its answers to those rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.assess.intervals import sample_of
from core.assess.metrics import Sample
from core.data.data import Data
from core.data.splits import Split
from core.learner import Learner, Model, outputs_of
from core.run import Run


@dataclass(frozen=True)
class Held:
    """What a model and the do-nothing baseline make of rows that they did not see."""

    rows: Ints
    outputs: Floats
    baseline: Floats


@dataclass(frozen=True)
class Fold(Held):
    model: Model
    inputs: Floats
    train: Ints
    """The rows that the model learned from."""


def held_out(data: Data, split: Split, outputs: Floats) -> Held:
    """`outputs` answer `split.test`, and were learned from `split.train` alone."""
    guess = do_nothing(replace(data, columns=()).subset(split.train))
    return Held(split.test, outputs, np.broadcast_to(guess, outputs.shape))


def fit_fold(learner: Learner, data: Data, split: Split, run: Run) -> Fold:
    train = _training_rows(data, split.train)
    model = learner.fit(train, run)
    inputs = data.dense(split.test)
    forget_unseen(inputs, train)
    outputs = outputs_of(model, inputs)
    baseline = np.broadcast_to(do_nothing(train), outputs.shape)
    return Fold(split.test, outputs, baseline, model, inputs, split.train)


def do_nothing(train: Data) -> Floats:
    """The classes' frequencies, or the target's mean."""
    if train.shape.classes:
        return np.round(train.class_weights() / float(train.weights.sum()), 12)
    return np.array([train.weights / train.weights.sum() @ train.y])


def _training_rows(data: Data, rows: Ints) -> Data:
    """A row that was drawn twice gets twice its weight, so no inner split can part its copies."""
    if np.all(rows[1:] != rows[:-1]):
        return data.subset(rows)
    rows, counts = np.unique(rows, return_counts=True)
    train = data.subset(rows)
    return replace(train, weights=train.weights * counts)


def forget_unseen(inputs: Floats, train: Data) -> None:
    """A category that no training row has is unknown, as it would be in a request."""
    for line, column, count in zip(inputs, train.columns, train.shape.categories, strict=True):
        if count:
            seen = np.zeros(count + 1, np.bool_)
            seen[np.fmin(column, count).astype(np.int64)] = True  # the last stands for missing
            if not seen[:count].all():
                line[~seen[np.fmin(line, count).astype(np.int64)]] = np.nan


@dataclass(frozen=True)
class Pool:
    """All folds' held-out rows together."""

    rows: Ints
    distinct: int
    sample: Sample
    outputs: Floats
    baseline: Floats

    @classmethod
    def of(cls, data: Data, held: Sequence[Held], rng: np.random.Generator) -> Self:
        """A row that was held out several times counts once in all, and is left out as one."""
        rows = np.concatenate([each.rows for each in held])
        counts = np.bincount(rows, minlength=data.rows)
        distinct, place = np.flatnonzero(counts), (np.cumsum(counts > 0) - 1)[rows]
        links = data.links.subset(distinct) if data.links else None
        once = sample_of(data.y[distinct], data.weights[distinct], rng, links)
        weights = data.weights[rows] / counts[rows]
        sample = Sample(
            data.y[rows], weights, once.group[place], once.groups, once.rows, once.units
        )
        outputs = np.concatenate([each.outputs for each in held])
        return cls(
            rows, len(distinct), sample, outputs, np.concatenate([each.baseline for each in held])
        )


def some_rows(rows: int, most: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.choice(rows, most, replace=False)) if rows > most else np.arange(rows)
