"""Least squares and ridge regression and, for classes, logistic regression."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.data.data import Data, Shape
from core.learner import Learner, Model
from core.learners.linear.design import Design
from core.learners.linear.logistic import fit_logistic
from core.learners.linear.model import LinearModel
from core.learners.linear.solve import Squares
from core.run import Run
from core.saved import Saved
from core.space import Space, between


class Linear(Learner, frozen=True, title="linear"):
    """A weighted sum of the inputs: least squares or ridge, and logistic regression for classes."""

    algorithm: Literal["linear"] = "linear"
    ridge: float | None = Field(
        default=None,
        ge=0,
        le=1e12,
        description="The penalty on squared coefficients, with numbers standardised; 0 is plain "
        "least squares. By default 0 for a regression with five rows to each coefficient, else 1.",
    )

    def fit(self, data: Data, run: Run) -> LinearModel:
        design, ridge = Design.of(data, run), self.ridge
        if ridge is None:
            ridge = float(bool(data.shape.classes) or not design.is_tall(data.weights))
        outputs = np.flatnonzero(data.class_weights() if data.shape.classes else [1])
        found = np.zeros((len(outputs), design.width))
        if not data.shape.classes:
            mean = float(data.weights @ data.y / data.weights.sum())
            squares = Squares.of(data, np.empty(0), mean, run)
            found = squares.solve(squares.sums, ridge, run)
            found[0, 0] += mean
        elif len(outputs) > 1:
            lines = fit_logistic(data, outputs, ridge, run)
            found[-len(lines) :] = lines
        run.report(1.0)
        return LinearModel.of(design, outputs, found, {"ridge": ridge})

    def space(self) -> Space:
        return {"ridge": between(0.001, 1000)}

    def load(self, saved: Saved, shape: Shape) -> LinearModel:
        return LinearModel.load(saved, shape)

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, LinearModel)
        return self.model_copy(update={"ridge": model.facts["ridge"]})
