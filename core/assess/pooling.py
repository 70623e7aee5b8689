"""From the answers of the folds' models to figures for the stored one, which saw every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.assess.metrics import Replicates, Sample
from core.assess.scores import sample_of
from core.assess.validation import Held
from core.data.data import Data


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


def plus_632(left_out: Replicates, seen: Replicates, by_chance: Replicates) -> Replicates:
    """The .632+ estimate (Efron and Tibshirani 1997), for every metric.

    It lies between the score on rows left out and that on rows seen, and the nearer to the first
    the more the model overfits: that is, the nearer the first is to the score by chance.
    """
    found = {}
    for name, values in left_out.items():
        outside, inside, chance = values[0], seen[name][0], by_chance[name][0]
        found[name] = values
        if np.isfinite([outside, inside, chance]).all() and chance != inside:
            rate = min(max((outside - inside) / (chance - inside), 0), 1)
            blend = inside + 0.632 * (outside - inside)
            more = rate * (chance - inside) * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
            found[name] = values + (blend + more - outside)
    return found
