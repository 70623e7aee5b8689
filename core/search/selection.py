"""Choosing among candidates by their held-out answers, and scoring that choice fairly."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array, Floats, Ints
from core.assess.metrics import LOSSES, Predictions, as_loss, replicates
from core.assess.sample import Sample
from core.data.data import effective_rows
from core.learners.blend import evidence, pooled
from core.search.stacking import MOST_MEMBERS, blend_weights
from core.search.trials import Search

_PARTS = 5
_MOST_CELLS, _FEWEST_ROWS = 100_000, 500
"""A blend's few weights need no more answers of each member, or rows, than this."""
_BY_LIKELIHOOD = ("log_loss", "rmse", "r2")


@dataclass(frozen=True)
class Selection:
    """Several candidates' answers to the same held-out rows."""

    search: Search
    folds: list[int]
    fold_rows: list[Ints]
    raw: list[Floats]
    calibrated: list[Floats]
    """As each candidate would answer if it were stored alone."""

    @cached_property
    def rows(self) -> Ints:
        return np.concatenate(self.fold_rows)

    @cached_property
    def sample(self) -> Sample:
        return self.search.sample(self.rows)

    @cached_property
    def everywhere(self) -> Ints:
        return np.arange(len(self.rows))

    @cached_property
    def _evidence(self) -> Floats:
        return evidence(np.array(self.raw))

    def predictions(self, outputs: Floats) -> Predictions:
        """Under the job's bounds and decision rule."""
        post = self.search.prepared.post
        return post.predictions(post.calibrated(outputs))

    def value(self, outputs: Floats, among: Ints) -> float:
        """The metric of the outputs for the rows at some places; NaN if it is undefined."""
        metric, sample = self.search.prepared.metric, self.sample.only(among)
        return float(replicates(sample, self.predictions(outputs), metric)[metric][0])

    def loss(self, outputs: Floats, among: Ints) -> float:
        return as_loss(self.search.prepared.metric, self.value(outputs, among))

    def losses(self, among: Ints | None = None) -> Floats:
        among = self.everywhere if among is None else among
        return np.array([self.loss(each[among], among) for each in self.calibrated])

    def choose(self, among: Ints | None = None) -> Floats:
        """The candidates' weights in the stored model, if only the rows at some places count."""
        among = self.everywhere if among is None else among
        alone = np.eye(len(self.raw))
        if not among.size:
            return np.asarray(alone[0])
        if not self.search.blends:
            return np.asarray(alone[self.losses(among).argmin()])
        most = max(_MOST_CELLS // self.raw[0].shape[1], _FEWEST_ROWS)
        if len(among) > most:
            among = self.search.rng("choice").choice(among, most, replace=False)
        counts = self.sample.weights[among]
        counts = counts * (effective_rows(counts) / counts.sum())
        weights = blend_weights(self._evidence[:, among], self.sample.y[among], counts)
        weights = weights if weights.any() else alone[0]
        if self.search.prepared.metric not in _BY_LIKELIHOOD:
            weights = self._leaned(weights, among, float(counts.sum()))
        return np.asarray(np.where(weights > 0, np.maximum(weights.round(3), 0.001), 0))

    def _leaned(self, weights: Floats, among: Ints, rows: float) -> Floats:
        """Move towards the candidates that do best by the metric, while it gains more than luck."""
        best = np.eye(len(weights))[self.losses(among).argsort(kind="stable")[:3]]
        loss = self.loss(self.outputs(weights, among), among)
        for _ in range(2):
            moves = [*best, *((weights + each) / 2 for each in best)]
            moves = [each for each in moves if np.count_nonzero(each) <= MOST_MEMBERS + 1]
            losses = [self.loss(self.outputs(each, among), among) for each in moves]
            noise = loss if self.search.prepared.metric in LOSSES else math.sqrt(loss)
            if not min(losses) < loss - 0.5 * noise / math.sqrt(rows):
                break
            weights, loss = moves[int(np.argmin(losses))], min(losses)
        return weights

    def outputs(self, weights: Floats, among: Ints) -> Floats:
        """What the model of these weights answers for the rows at some places."""
        if not self.search.blends:
            return self.calibrated[int(weights.argmax())][among]
        used = np.flatnonzero(weights)
        return pooled((self._evidence[at][among] for at in used), weights[used])

    def crossed(self) -> list[Floats]:
        """By fold, each row's answer from the choice that is made without its part of the rows.

        The score of these is that of the search as a whole, which luck in choosing cannot raise.
        """
        parts, outputs = self.sample.part % _PARTS, np.empty_like(self.raw[0])
        for part in np.unique(parts):
            own, others = np.flatnonzero(parts == part), np.flatnonzero(parts != part)
            outputs[own] = self.outputs(self.choose(others), own)
        return self.by_fold(outputs)

    def by_fold(self, outputs: Array) -> list[Array]:
        return np.split(outputs, np.cumsum([len(each) for each in self.fold_rows[:-1]], dtype=int))
