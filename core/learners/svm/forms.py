"""The two forms that fitted machines take. Each gives decision values, less the bias."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.data.pieces import in_pieces
from core.data.scaled import Scaled, Scaling
from core.learners.svm.basis import Basis
from core.learners.svm.descent import products
from core.learners.svm.kernels import Kernel, Terms, add_terms, take, tiled, zeros
from core.run import Run
from core.saved import Saved, require

PIECE = 1 << 19
"""Feature values given to a thread at a time."""


@dataclass(frozen=True)
class Expansion:
    """Sums of kernel values at stored rows, which all the machines share."""

    function: Kernel
    vectors: Scaled
    terms: Terms
    machines: int

    @classmethod
    def of(cls, function: Kernel, rows: Scaled, sums: list[tuple[Ints, Floats]]) -> Self:
        """From each machine's row numbers and their factors."""
        used = np.concatenate(
            [np.empty(0, np.int32), *(index for index, _ in sums)], dtype=np.int32
        )
        order, counts = np.argsort(used, kind="stable"), np.bincount(used)
        factors = np.concatenate([np.empty(0), *(own for _, own in sums)])[order]
        machines = np.repeat(np.arange(len(sums), dtype=np.int32), [len(own) for _, own in sums])
        kept = np.flatnonzero(counts)
        starts = np.append(0, np.cumsum(counts[kept]))
        terms = Terms(np.arange(len(kept)), starts, machines[order], factors)
        return cls(function, take(rows, kept), terms, len(sums))

    def decide(self, rows: Scaled, index: Ints, run: Run) -> Floats:
        """`[machine, one of the indexed rows]`, and then some padding."""
        tiles = tiled(rows, index)
        sums = zeros(self.machines, len(index))
        add_terms(self.function, self.vectors, self.terms, tiles, sums, run)
        return sums

    def arrays(self) -> dict[str, Array]:
        _, starts, machines, factors = self.terms
        return self.vectors._asdict() | {"starts": starts, "machines": machines, "factors": factors}

    @classmethod
    def load(cls, saved: Saved, function: Kernel, scaling: Scaling, count: int) -> Self:
        numbers = saved.array("numbers", np.float32, None, scaling.moments.shape[1])
        codes = saved.array("codes", np.int32, len(numbers), len(scaling.counts))
        starts = saved.array("starts", np.int64, len(numbers) + 1)
        machines = saved.array("machines", np.int32, starts[-1])
        factors = saved.array("factors", np.float64, starts[-1])
        require(
            starts.min() == 0
            and np.all(np.diff(starts) >= 0)
            and np.all((machines >= 0) & (machines < count)),
            "a support vector belongs to no machine",
        )
        terms = Terms(np.arange(len(numbers)), starts, machines, factors)
        return cls(function, Scaled(numbers, codes), terms, count)


@dataclass(frozen=True)
class Planes:
    """A weight for each feature, for each machine."""

    basis: Basis
    weights: Floats

    def decide(self, rows: Scaled, index: Ints, run: Run) -> Floats:
        """`[machine, one of the indexed rows]`."""
        basis = self.basis

        def answer(piece: slice) -> Floats:
            if basis.kind is None:
                return products(rows, basis.starts, index[piece], self.weights)
            expanded = basis.expand(take(rows, index[piece]))
            return products(expanded, basis.starts, np.arange(len(expanded.codes)), self.weights)

        size = PIECE / (basis.terms + len(basis.starts))
        return np.concatenate(in_pieces(answer, len(index), size, run), axis=1)

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "knots": self.basis.knots}

    @classmethod
    def load(cls, saved: Saved, basis: Basis, count: int) -> Self:
        weights = saved.array("weights", np.float64, count, None)
        require(weights.shape[1] == basis.terms + sum(basis.scaling.counts + 1), "it lacks weights")
        require(np.all(np.diff(basis.knots) >= 0), "its knots are out of order")
        return cls(basis, weights)
