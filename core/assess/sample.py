"""The true side of held-out rows, in independent parts that a jackknife leaves out in turn."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.data.data import Data, Links, effective_rows
from core.data.units import Units

_PARTS = 31


@dataclass(frozen=True)
class Sample:
    """Its sums and means are replicates: entry 0 has all rows, and each other lacks one part."""

    y: Floats
    weights: Floats
    part: Ints
    parts: int
    rows: float
    """How many equal rows these are worth, were they independent."""
    units: float
    """The same, were all rows of one group or block of time alike."""

    @classmethod
    def of(
        cls, y: Floats, weights: Floats, rng: np.random.Generator, links: Links | None = None
    ) -> Self:
        rows, parts = effective_rows(weights), Units.of(links, weights).bundled(_PARTS, rng)
        return cls(y, weights, parts.of_row, parts.count, rows, min(parts.worth, rows))

    @classmethod
    def held_out(cls, data: Data, rows: Ints, rng: np.random.Generator) -> Self:
        """A row that was held out several times counts once in all, and is left out as one."""
        counts = np.bincount(rows)
        distinct = np.flatnonzero(counts)
        links = data.links.subset(distinct) if data.links else None
        once = cls.of(data.y[distinct], data.weights[distinct], rng, links)
        place = (np.cumsum(counts > 0) - 1)[rows]
        weights = once.weights[place] / counts[rows]
        return replace(once, y=once.y[place], weights=weights, part=once.part[place])

    def only(self, places: Ints) -> "Sample":
        """Some of these rows as one part, for a metric that needs no interval."""
        size = len(places)
        return Sample(self.y[places], self.weights[places], np.zeros(size, np.int64), 1, size, size)

    @cached_property
    def labels(self) -> Ints:
        return self.y.astype(np.int64)

    def worth(self, values: Floats) -> float:
        """How many independent rows would give the mean of `values` as exactly as these do."""
        if self.units >= self.rows or self.parts < 2:
            return self.units
        mean, *rest = self.mean(values)
        between = float(np.var(rest)) * (self.parts - 1)
        within = float(np.average((values - mean) ** 2, weights=self.weights))
        return min(max(within / max(between, 1e-300), self.units), self.rows)

    def by_class(self, labels: Ints, classes: int, weights: Floats) -> Floats:
        """`[replicate, class]`: the weight of the rows with each label."""
        each = np.bincount(self.part * classes + labels, weights, self.parts * classes)
        return _replicated(each.reshape(self.parts, classes))

    def mean(self, values: Floats) -> Floats:
        return _replicated(np.bincount(self.part, self.weights * values, self.parts)) / self._weight

    @cached_property
    def _weight(self) -> Floats:
        sums = _replicated(np.bincount(self.part, self.weights, self.parts))
        return np.where(sums > 0, sums, np.nan)


def _replicated(by_part: Array) -> Floats:
    """From sums `[part, ...]` to sums `[replicate, ...]`."""
    return np.asarray((1 - np.eye(len(by_part) + 1, len(by_part), -1)) @ by_part)
