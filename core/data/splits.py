"""Dividing rows into those that a model learns from and those that it is scored on.

Every split follows the data's `links`: it keeps groups whole, or puts the past before the future.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.data.data import Data


class Split(NamedTuple):
    """Row numbers, each in ascending order. Only a bootstrap's `train` repeats a row."""

    train: Ints
    test: Ints


def folds(data: Data, count: int, rng: np.random.Generator) -> list[Split]:
    """Hold each row out once. Folds differ by at most one row or group, overall and in each class.

    In time, the later half of the rows is held out in up to `count` blocks, the latest first.
    """
    if splits := _in_time(data, count, 0.5):
        return splits
    unit, order = _units(data, rng)
    fold = np.empty(len(order), np.int64)
    fold[order] = np.arange(len(order)) % count
    fold = fold[unit]
    return [_split(fold == each) for each in range(count)]


def holdout(data: Data, share: float, rng: np.random.Generator) -> Split:
    """Hold out `share` of every class, or the latest rows, leaving some on each side."""
    if splits := _in_time(data, 1, share):
        return splits[0]
    unit, order = _units(data, rng)
    count = min(max(round(share * len(order)), 1), len(order) - 1)
    held = np.zeros(len(order), np.bool_)
    held[_spaced(order, count)] = True
    return _split(held[unit])


def resample(data: Data, rng: np.random.Generator) -> Split:
    """Draw rows, or groups, with replacement, and hold out those that were never drawn."""
    unit, order = _units(data, rng)
    counts = np.bincount(rng.integers(len(order), size=len(order)), minlength=len(order))[unit]
    return Split(np.repeat(np.arange(data.rows), counts), np.flatnonzero(counts == 0))


def stratified(data: Data, rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    """At most so many of these rows, in the classes' proportions, whatever links them."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(_spaced(_by_class(data.labels[rows], rng), most))]


def some_rows(rows: int, most: int, rng: np.random.Generator) -> Ints:
    """At most so many row numbers, at random and in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(rng.choice(rows, most, replace=False, shuffle=False))


def forward(times: Floats, count: int, share: float, gap: float = 0) -> list[Split]:
    """The latest `share` of the rows in up to `count` blocks, each after the rows that predict it.

    Rows of one moment stay together. A row without a time may lie in the future, so it is on
    neither side.
    """
    known = np.sort(times[~np.isnan(times)])
    later = known[known > known[:1] + gap] if len(known) else known
    if not len(later):
        return []
    places = len(known) * (1 - share * np.arange(1, count + 1) / count)
    starts = np.unique(
        np.maximum(known[np.minimum(places.round(), len(known) - 1).astype(int)], later[0])
    )
    return [
        Split(np.flatnonzero(times + gap < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in pairwise([*starts, np.inf])
    ][::-1]


def _in_time(data: Data, count: int, share: float) -> list[Split]:
    return forward(data.links.keys, count, share) if data.links and data.links.in_time else []


def _units(data: Data, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each row's unit, its group or itself; and the units class after class, the largest first."""
    if data.links and not data.links.in_time:
        unit = data.links.units()
        sizes = np.bincount(unit)
        if len(sizes) > 1:
            shuffled, labels = rng.permutation(len(sizes)), np.empty(len(sizes), np.int16)
            labels[unit] = data.labels
            return unit, shuffled[np.lexsort((-sizes[shuffled], labels[shuffled]))]
    return np.arange(data.rows), _by_class(data.labels, rng)


def _by_class(labels: Ints, rng: np.random.Generator) -> Ints:
    shuffled = rng.permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def _spaced(order: Ints, count: int) -> Ints:
    return order[((np.arange(count) + 0.5) * len(order) / max(count, 1)).astype(np.int64)]


def _split(held: Bools) -> Split:
    return Split(np.flatnonzero(~held), np.flatnonzero(held))
