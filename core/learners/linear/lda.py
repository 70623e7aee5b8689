"""Linear discriminant analysis, by way of a regression on the classes' indicators.

The scatter within classes is the total scatter less that of the class means, so its inverse
follows from the regression's by a correction of classes by classes (Woodbury's identity). That
needs no covariance matrix, which thousands of categories would make too large.
"""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from core.data.data import Data, Shape, Task
from core.learner import Learner, Model
from core.learners.linear.design import Design
from core.learners.linear.model import LinearModel
from core.learners.linear.solve import Squares
from core.run import Run
from core.saved import Saved
from core.space import Space, between

_MOST_SHRINKAGE = 1 - 1e-9
_LEAST_WITHIN = 1e-9
"""A direction's scatter within classes counts as at least this share of its total scatter."""


class Lda(Learner, frozen=True, title="lda"):
    """Linear discriminant analysis: classes as normal clouds that share one covariance."""

    algorithm: Literal["lda"] = "lda"
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    priors: Literal["observed", "equal"] = Field(
        default="observed", description="Each class's probability before a row is seen."
    )
    shrinkage: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="How far the pooled covariance moves towards its mean variance times the "
        "identity. By default 0 with five rows to each coefficient, else coefficients / "
        "(coefficients + rows).",
    )

    def fit(self, data: Data, run: Run) -> LinearModel:
        design, weights, sizes = Design.of(data, run), data.weights, data.class_weights()
        present, total = np.flatnonzero(sizes), float(sizes.sum())
        sizes, shrinkage = sizes[present], self.shrinkage
        if shrinkage is None:
            shrinkage = 0.0 if design.is_tall(weights) else design.free / (design.free + total)

        squares = Squares.of(data, present.astype(np.float64), 0.0, run)
        sums = squares.sums
        centre, roots = sums.sum(axis=0) / total, np.sqrt(sizes)[:, None]
        between = (sums - sizes[:, None] * centre) / roots
        between[:, 0] = 0.0

        kept, ridge = 1 - min(shrinkage, _MOST_SHRINKAGE), 0.0
        if shrinkage:
            scatter = squares.diagonal - total * centre**2
            within = max(float(scatter.sum() - np.vdot(between, between)), 0.0)
            varying = max(int(np.count_nonzero(scatter > 1e-12 * total)), 1)
            ridge = shrinkage / kept * within / varying

        fitted = squares.solve(between, ridge, run)
        explained, axes = np.linalg.eigh(between @ fitted.T)  # squared canonical correlations
        unexplained = np.maximum(1 - explained, _LEAST_WITHIN)
        found = (axes / unexplained) @ axes.T @ fitted / roots
        found *= max(total - len(present), 1) / kept
        found[:, 0] -= np.sum(found * between / roots, axis=1) / 2
        if self.priors == "observed":
            found[:, 0] += np.log(sizes / total)

        spreads = np.maximum(explained / unexplained, 0)[::-1][: min(len(present) - 1, design.free)]
        shares = (spreads / (spreads.sum() or 1)).tolist()
        run.report(1.0)
        facts = {"shrinkage": shrinkage, "proportion_of_trace": shares}
        return LinearModel.of(design, present, found, facts)

    def space(self) -> Space:
        return {"shrinkage": between(0.0001, 1)}

    def load(self, saved: Saved, shape: Shape) -> LinearModel:
        return LinearModel.load(saved, shape)

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, LinearModel)
        return self.model_copy(update={"shrinkage": model.facts["shrinkage"]})
