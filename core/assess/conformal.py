"""Held-out rows' errors, as the yardstick for new ones (Vovk 2015, cross-conformal)."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Floats
from core.assess.kernels import likeliest
from core.assess.sample import Sample
from core.data.data import effective_rows

_KEPT = 1000


@dataclass(frozen=True)
class Nonconformity:
    scores: Floats
    levels: Floats
    """The chance that a new row's score is at most each of `scores`. Both ascend."""

    @classmethod
    def of(cls, sample: Sample, scores: Floats) -> Self:
        """A new row is one more among as many independent rows as these are worth."""
        order = np.argsort(scores)
        shares = np.cumsum(sample.weights[order])
        shares /= shares[-1]
        worth = sample.worth((scores > scores[order[np.searchsorted(shares, 0.8)]]).astype(float))
        levels = shares * worth / (worth + 1)
        levels[-1] = max(levels[-1], sample.rows / (sample.rows + 1))
        kept = np.arange(len(order))
        if len(order) > _KEPT:  # ever closer towards the top, where levels are asked for
            kept = np.unique(len(order) - np.geomspace(1, len(order), _KEPT).round().astype(int))
        return cls(scores[order[kept]], levels[kept])

    def at_least(self, scores: Floats, weights: Floats, share: float) -> Self:
        """No smaller than `scores`, which the stored model has on a `share` of its own rows.

        Those flatter it. If they are still the larger, the folds' models were unlike it.
        """
        order = np.argsort(scores)
        passed = np.cumsum(weights[order]) / weights.sum()
        margin = 2 * np.sqrt(
            self.levels * (1 - self.levels) * (1 - share) / effective_rows(weights)
        )
        places = np.searchsorted(passed[:-1], np.maximum.accumulate(self.levels - margin))
        return replace(self, scores=np.maximum(self.scores, scores[order[places]]))

    def at(self, level: float) -> float:
        """The score that a share `level` of new rows stay within; infinite if rows were too few."""
        place = int(np.searchsorted(self.levels, level - 1e-12))
        return float(self.scores[place]) if place < len(self.scores) else math.inf


def label_scores(probabilities: Floats) -> Floats:
    """`[row, class]`. The likeliest class is in every set, so it has the least score."""
    scores = -probabilities
    scores[np.arange(len(scores)), likeliest(probabilities)] = -1.0
    return scores
