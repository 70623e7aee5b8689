"""What in a table is independent: its rows, its groups of rows, or blocks of its time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.data.data import Links, effective_rows

BLOCKS = 8


@dataclass(frozen=True)
class Units:
    """What a bootstrap draws, and a jackknife leaves out."""

    of_row: Ints
    count: int
    worth: float
    """How many units of equal size would tell as much."""

    @classmethod
    def of(cls, links: Links | None, weights: Floats, blocks: int = BLOCKS) -> Self:
        """Time is cut into up to `blocks`, of about as many rows each."""
        if links is None:
            return cls(np.arange(len(weights)), len(weights), effective_rows(weights))
        unit = links.units()
        if links.in_time:
            sizes = np.bincount(unit)
            middles = (sizes.cumsum() - sizes / 2) * blocks // len(unit)
            unit = np.unique(middles, return_inverse=True)[1][unit]
        totals = np.asarray(np.bincount(unit, weights), np.float64)
        return cls(unit, len(totals), effective_rows(totals))

    def bundled(self, most: int, rng: np.random.Generator) -> "Units":
        """Independent units stay so when they are dealt at random into fewer bundles."""
        if self.count <= most:
            return self
        return Units((rng.permutation(self.count) % most)[self.of_row], most, self.worth)

    def draw(self, replicates: int, rng: np.random.Generator) -> Floats:
        """`[replicate, unit]`: how often each is drawn."""
        drawn = rng.integers(self.count, size=(replicates, self.count))
        drawn += self.count * np.arange(replicates)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
