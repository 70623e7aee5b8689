"""A training set as learners see it: columns of numbers, a target and row weights."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np

from core.arrays import Floats, Ints

Task = Literal["classification", "regression"]
V = TypeVar("V")

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Shape:
    """What a model takes and gives."""

    categories: tuple[int, ...]
    """For each input, how many categories it has; 0 for a number."""
    classes: int
    """0 for regression."""

    @property
    def inputs(self) -> int:
        return len(self.categories)

    @property
    def outputs(self) -> int:
        return max(self.classes, 1)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"


@dataclass(frozen=True, eq=False)
class Links:
    """How rows depend on each other: they follow in time, or they belong to groups."""

    keys: Floats
    """Each row's time, which may be NaN, or its group."""
    in_time: bool

    def subset(self, rows: Ints) -> "Links":
        return Links(self.keys[rows], self.in_time)

    def units(self) -> Ints:
        """Each row's moment or group, numbered from 0 in order."""
        return np.unique(self.keys, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Data:
    """Rows to learn from. Treat every array as read-only: folds and members share them.

    A class or a category may have no row here, since a subset keeps its parent's shape.
    """

    shape: Shape
    columns: tuple[Floats, ...]
    """Finite numbers or category codes, NaN where missing. Often views of the Arrow table."""
    y: Floats
    """The target's value, or its class code."""
    weights: Floats
    """Counts: a row of weight 2 stands for that row twice."""
    links: Links | None = None
    """What every split of these rows must respect."""
    _origin: "Data | None" = None
    _views: dict[Hashable, Any] = field(default_factory=dict)
    _lock: RLock = field(default_factory=RLock)

    def __post_init__(self) -> None:
        for column in self.columns:
            column.setflags(write=False)  # as Arrow's are, so kernels compile for one type

    @property
    def rows(self) -> int:
        return len(self.y)

    @cached_property
    def labels(self) -> Ints:
        """Each row's class code; all zero for regression."""
        return self.y.astype(np.int16) if self.shape.classes else np.zeros(self.rows, np.int16)

    def class_weights(self) -> Floats:
        return np.asarray(np.bincount(self.labels, self.weights, self.shape.classes), np.float64)

    def dense(self, rows: Ints | None = None) -> Floats:
        """A new matrix `[input, row]` of some rows or all: the form that models answer."""
        if rows is None:
            return np.array(self.columns, np.float64)
        matrix = np.empty((len(self.columns), len(rows)))
        for line, column in zip(matrix, self.columns, strict=True):
            column.take(rows, out=line, mode="clip")  # the default mode copies twice
        return matrix

    def subset(self, rows: Ints) -> "Data":
        """Some rows as a training set of their own, whose views know nothing of the rest."""
        links = self.links.subset(rows) if self.links else None
        return Data(self.shape, tuple(self.dense(rows)), self.y[rows], self.weights[rows], links)

    def reweighted(self, weights: Floats) -> Self:
        """The same rows under other weights, as an ensemble's member. Views are shared."""
        return replace(self, weights=weights, _origin=self._origin or self)

    def view(self, key: Hashable, build: Callable[["Data"], V]) -> V:
        """A form of the data that is built once, from the weights that it first had."""
        with self._lock:
            if key not in self._views:
                self._views[key] = build(self._origin or self)
            return cast(V, self._views[key])


def as_counts(weights: Floats) -> Floats:
    """Whole weights are counts already; others are rescaled to a mean of 1."""
    return weights if np.array_equal(weights, np.rint(weights)) else weights / weights.mean()


def effective_rows(weights: Floats) -> float:
    """How many equal rows would be as informative as these weighted ones (Kish 1965)."""
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))
