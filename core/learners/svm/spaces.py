"""Where a machine draws its plane: in a kernel's space, among explicit features, or in between."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.data.pieces import in_pieces
from core.data.scaled import Scaled
from core.learners.svm.basis import Basis
from core.learners.svm.descent import Features, descend, weighted_sum
from core.learners.svm.forms import PIECE, Expansion, Planes
from core.learners.svm.kernels import LINEAR, Kernel, block, take, tiled
from core.learners.svm.matrix import Matrix, Product
from core.learners.svm.problem import Limits, Problem, Solution
from core.learners.svm.smo import smo
from core.run import Run

MOST_FOR_SMO = 2000
"""A linear machine with a soft margin on more rows than this is found by coordinate descent."""
_BAND = 128  # columns of a triangle that are multiplied at a time


@dataclass(frozen=True)
class KernelSpace:
    matrix: Matrix

    def solve(self, problem: Problem, limits: Limits, run: Run) -> Solution:
        return smo(self.matrix, problem, limits, run)

    def decide(self, solution: Solution, index: Ints, run: Run) -> Floats:
        """At some training rows, less the bias."""
        product = Product(self.matrix, index)
        product.add(solution.support, solution.multipliers, run)
        return product.values

    def form(self, solutions: list[Solution]) -> Expansion:
        sums = [(each.support, each.multipliers) for each in solutions]
        return Expansion.of(self.matrix.function, self.matrix.rows, sums)


@dataclass(frozen=True)
class _FeatureSpace(Features):
    """One in which a machine is a weight for each feature."""

    rows: Scaled

    @abstractmethod
    def _of_weights(self, weights: Floats) -> Expansion | Planes:
        """From `[machine, feature]`."""

    def solve(self, problem: Problem, limits: Limits, run: Run) -> Solution:
        return descend(self, problem, limits, run)

    def products(self, index: Ints, weights: Floats, run: Run) -> Floats:
        return self._of_weights(weights[None]).decide(self.rows, index, run)[0, : len(index)]

    def decide(self, solution: Solution, index: Ints, run: Run) -> Floats:
        return self.products(index, np.asarray(solution.weights), run)

    def form(self, solutions: list[Solution]) -> Expansion | Planes:
        weights = np.array([each.weights for each in solutions])
        return self._of_weights(weights.reshape(len(solutions), self.starts[-1]))


@dataclass(frozen=True)
class LinearSpace(_FeatureSpace):
    basis: Basis

    def solve(self, problem: Problem, limits: Limits, run: Run) -> Solution:
        if len(problem.rows) > MOST_FOR_SMO and not limits.hard_margin:
            return descend(self, problem, limits, run)
        rows, own = self.take(problem.rows, run), np.arange(len(problem.rows))
        found = smo(Matrix.of(LINEAR, rows, run), problem._replace(rows=own), limits, run)
        if not found.converged:  # a high C, which slows descent far less
            return descend(self, problem, limits, run)
        weights = weighted_sum(rows, self.starts, found.support, found.multipliers)
        return found._replace(support=problem.rows[found.support], weights=weights)

    @property
    def starts(self) -> Ints:
        return self.basis.starts

    def take(self, index: Ints, run: Run) -> Scaled:
        return self.basis.expand(take(self.rows, index))

    def _of_weights(self, weights: Floats) -> Planes:
        return Planes(self.basis, weights)


@dataclass(frozen=True)
class LowRankSpace(_FeatureSpace):
    """The span of a few rows in a kernel's space: Williams and Seeger (2001), Nyström's method."""

    function: Kernel
    landmarks: Ints
    whitening: Array
    """Turns kernel values at the landmarks into coordinates along orthonormal directions.

    It is zero above its diagonal, which nearly halves the work of applying it."""

    @classmethod
    def of(cls, rows: Scaled, function: Kernel, landmarks: Ints) -> Self:
        among = block(function, rows, landmarks, tiled(rows, landmarks))[:, : len(landmarks)]
        sizes, directions = np.linalg.eigh(among.astype(np.float64))
        kept = sizes > max(1e-7 * sizes[-1], 1e-30)  # the rest is float32's rounding
        whitening = np.transpose(np.linalg.qr((directions[:, kept] / np.sqrt(sizes[kept])).T, "r"))
        return cls(rows, function, landmarks, whitening.astype(np.float32, order="C"))

    @property
    def starts(self) -> Ints:
        return np.array(self.whitening.shape[1:])

    def take(self, index: Ints, run: Run) -> Scaled:
        count, rank = self.whitening.shape
        tiles, features = tiled(self.rows, self.landmarks), np.empty((len(index), rank), np.float32)

        def fill(places: slice) -> None:
            values = block(self.function, self.rows, index[places], tiles)
            for first in range(0, rank, _BAND):
                band = self.whitening[first:, first : first + _BAND]
                np.matmul(values[:, first:count], band, features[places, first : first + _BAND])

        in_pieces(fill, len(index), PIECE / count, run)
        return Scaled(features, np.empty((len(index), 0), np.int32))

    def _of_weights(self, weights: Floats) -> Expansion:
        sums = [(self.landmarks, self.whitening @ each) for each in weights]
        return Expansion.of(self.function, self.rows, sums)


Space = KernelSpace | LinearSpace | LowRankSpace
