"""Another learner, on numbers that are recoded by where they lie among the training values.

The pieces are the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022), On
embeddings for numerical features in tabular deep learning.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.compiled import kernel
from core.data.binned import binned_view
from core.data.data import Data, Shape, Task
from core.data.schema import Schema
from core.errors import TooLarge
from core.learner import Learner, Model
from core.learners.ensemble.nesting import Ensemble
from core.learners.mlp import Mlp
from core.run import Run
from core.saved import Saved, require
from core.space import Space, between

if TYPE_CHECKING:
    from core.learners import AnyLearner

MAX_CELLS = 2**27
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class _Coding:
    """A number's pieces lie between its edges. Each rises from 0 to 1 as the number crosses it."""

    shape: Shape
    counts: Ints
    """`[input]`: how many pieces. With none, as for a category, the input is kept as it is."""
    edges: Floats
    """`[input, edge]`, ascending."""
    summed: bool

    @classmethod
    def of(cls, data: Data, pieces: int, summed: bool, run: Run) -> Self:
        view = binned_view(data, run, pieces)
        counts = np.zeros(data.shape.inputs, np.int64)
        edges = np.zeros((data.shape.inputs, pieces + 1))
        for j, size in enumerate(view.sizes.tolist()):
            if size and not data.shape.categories[j]:
                own = np.unique([view.least[j, 1], *view.greatest[j, 1 : size + 1]])
                counts[j], edges[j, : len(own)] = len(own) - 1, own
        return cls(data.shape, counts, edges, summed)

    @cached_property
    def recoded(self) -> Shape:
        widths = 1 if self.summed else np.maximum(self.counts, 1)
        return Shape(tuple(np.repeat(self.shape.categories, widths).tolist()), self.shape.classes)

    def apply(self, inputs: Floats) -> Floats:
        recoded = np.zeros((self.recoded.inputs, inputs.shape[1]))
        _cross(inputs, self.counts, self.edges, self.summed, recoded)
        return recoded


@dataclass(frozen=True)
class Recoded:
    coding: _Coding
    base: Model

    def predict(self, inputs: Floats) -> Floats:
        size = max(_CELLS_AT_ONCE // self.coding.recoded.inputs, 1)
        blocks = (inputs[:, at : at + size] for at in range(0, max(inputs.shape[1], 1), size))
        recoded = (self.coding.apply(np.ascontiguousarray(block)) for block in blocks)
        return np.concatenate([self.base.predict(each) for each in recoded])

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        coded = zip(schema.inputs, self.coding.counts, self.coding.edges, strict=True)
        edges = {each.name: own[: count + 1].tolist() for each, count, own in coded if count}
        return {"edges": edges}

    def save(self) -> Saved:
        arrays = {"counts": self.coding.counts, "edges": self.coding.edges}
        return Saved(arrays, parts=[self.base.save()])


class Recode(Ensemble, frozen=True, title="recode"):
    """Fits another learner on numbers recoded by their quantiles, which tames skew and outliers."""

    algorithm: Literal["recode"] = "recode"
    base: "AnyLearner | None" = Field(
        default=None, description="The learner that gets the recoded numbers. By default mlp."
    )
    numbers: Literal["ranks", "pieces"] = Field(
        default="ranks",
        description="`ranks` replaces a number by its place among the training values. `pieces` "
        "replaces it by one input for each piece of its range, which lets a smooth learner bend "
        "sharply.",
    )
    pieces: int = Field(
        default=16, ge=2, le=255, description="The most pieces, of about equal weight, in a range."
    )

    def learners_for(self, task: Task) -> list[Learner]:
        return [self.base or Mlp()]

    def fit(self, data: Data, run: Run) -> Recoded:
        [base] = self.learners_for(data.shape.task)
        coding = _Coding.of(data, self.pieces, self.numbers == "ranks", run)

        def recode(origin: Data) -> Data:
            if (cells := coding.recoded.inputs * origin.rows) > MAX_CELLS:
                raise TooLarge(
                    "too_many_pieces",
                    f"The recoded table would have {cells:,} cells, and the limit is "
                    f"{MAX_CELLS:,}. Lower pieces, or name fewer features.",
                )
            columns = tuple(coding.apply(origin.dense()))
            return Data(coding.recoded, columns, origin.y, origin.weights, origin.links)

        recoded = data.view(("recoded", self.numbers, self.pieces), recode)
        return Recoded(coding, base.fit(recoded.reweighted(data.weights), run))

    def space(self) -> Space:
        return {"numbers": ["ranks", "pieces"], "pieces": between(4, 64)}

    def load(self, saved: Saved, shape: Shape) -> Recoded:
        [base] = self.learners_for(shape.task)
        counts = saved.array("counts", np.int64, shape.inputs)
        edges = saved.array("edges", np.float64, shape.inputs, self.pieces + 1)
        most = np.where(shape.categories, 0, self.pieces)
        unused = np.arange(self.pieces) >= counts[:, None]
        require(
            len(saved.parts) == 1
            and np.all((counts >= 0) & (counts <= most))
            and np.isfinite(edges).all()
            and np.all(unused | (edges[:, :-1] < edges[:, 1:])),
            "its pieces are impossible",
        )
        coding = _Coding(shape, counts, edges, self.numbers == "ranks")
        return Recoded(coding, base.load(saved.parts[0], coding.recoded))

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, Recoded)
        [base] = self.learners_for(model.coding.shape.task)
        return self._completed(base=base.resolved(model.base))


@kernel
def _cross(inputs: Floats, counts: Ints, edges: Floats, summed: bool, recoded: Floats) -> None:
    line = 0
    for j in range(len(inputs)):
        values = inputs[j]
        if not counts[j]:
            for row in range(values.size):
                recoded[line, row] = values[row]
        for piece in range(counts[j]):
            low, high, into = edges[j, piece], edges[j, piece + 1], recoded[line]
            width = high / 2 - low / 2  # halves, whose difference is finite
            for row in range(values.size):
                value = values[row]
                within = (value / 2 - low / 2) / width  # a missing value stays missing
                into[row] += 0.0 if value <= low else 1.0 if value >= high else within
            line += not summed and piece + 1 < counts[j]
        line += 1
