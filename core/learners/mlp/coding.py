"""Rows as a network takes them: standardised numbers, and a slot for each category.

A slot is a row of first-layer weights, which is what a one-hot column would pick out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Ints
from core.data.scaled import Scaled, Scaling

MAX_SLOTS = 4096
"""Of one column's categories, this many of the commonest get a slot. The rest count as unknown."""


@dataclass(frozen=True)
class Coding:
    scaling: Scaling
    slots: Ints
    """Column after column, the slot of each category and then that of unknown."""

    @classmethod
    def of(cls, scaling: Scaling, codes: Ints, weights: Array) -> Self:
        """A category without weight gets no slot, since nothing would train it."""
        slots, used = [np.empty(0, np.int32)], 0
        for column, count in zip(codes.T, scaling.counts.tolist(), strict=True):
            totals = np.bincount(column, weights, count + 1)[:count]
            own = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MAX_SLOTS)]
            slots.append(np.full(count + 1, used + own.size, np.int32))
            slots[-1][own] = used + np.arange(own.size)
            used += own.size + 1
        return cls(scaling, np.concatenate(slots))

    @cached_property
    def categories(self) -> Ints:
        """`[input]`: how many it has; 0 for a number."""
        return np.array(self.scaling.shape.categories, np.int64)

    @cached_property
    def _starts(self) -> Array:
        sizes = self.scaling.counts + 1
        return np.asarray(sizes.cumsum() - sizes)

    def slotted(self, table: Scaled) -> Scaled:
        """Turn the codes of `table` into slots, in place."""
        for start in range(0, len(table.codes) if self.slots.size else 0, 4096):
            codes = table.codes[start : start + 4096]
            codes[:] = self.slots.take(codes + self._starts)
        return table

    def fill_unknown(self, matrix: Array, slotted: Ints, weights: Array) -> None:
        """Where no training row was unknown, let unknown stand for the column's average."""
        unknowns = self.slots[self._starts + self.scaling.counts].tolist()
        for column, before, unknown in zip(slotted.T, [-1, *unknowns], unknowns, strict=False):
            totals = np.bincount(column, weights, unknown + 1)[before + 1 :]
            if not totals[-1]:
                matrix[unknown] = np.average(matrix[before + 1 : unknown + 1], 0, totals)
