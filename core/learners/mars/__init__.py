"""MARS: Friedman (1991), Multivariate adaptive regression splines."""

from itertools import product
from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.data.data import Data, Shape
from core.learner import Learner, Model
from core.learners.linear.regression import Linear
from core.learners.mars.backward import Pruned, prune
from core.learners.mars.forward import Forward, Spans
from core.learners.mars.grid import Grid, held_within, no_limits
from core.learners.mars.model import MAX_DEGREE, MAX_TERMS, Spline
from core.learners.mars.terms import Terms
from core.run import Run
from core.saved import Saved
from core.space import Space, between

_LOGISTIC_RIDGE = 0.1
"""Keeps coefficients finite when the basis separates the classes."""
_FEW_ROWS = 500
"""So few knots are then tried that it matters which: a second search tries those in between."""


class Mars(Learner, frozen=True, title="mars"):
    """Multivariate adaptive regression splines: a formula of hinges that a person can read."""

    algorithm: Literal["mars"] = "mars"
    degree: int = Field(
        default=1, ge=1, le=MAX_DEGREE, description="The most inputs that one term multiplies."
    )
    max_terms: int | None = Field(
        default=None,
        ge=2,
        le=MAX_TERMS,
        description="How many terms are grown before pruning, with the intercept. By default one "
        "more than twice the inputs, from 21 to 201; a category counts as its values less one.",
    )
    penalty: float | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="What GCV charges for a knot: more prunes more. By default 2, or 3 above "
        "degree 1.",
    )
    threshold: float = Field(
        default=0.001,
        ge=0,
        lt=1,
        description="Growing ends when no step would add this much to R².",
    )
    minspan: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000_000,
        description="Knots are tried this many rows apart. By default Friedman's, which grows "
        "with the rows under each term.",
    )
    endspan: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000_000,
        description="The fewest rows on each side of a knot. By default Friedman's.",
    )
    prune: bool = Field(default=True, description="Whether to drop terms that do not lower GCV.")

    def fit(self, data: Data, run: Run) -> Spline:
        rows, settled = float(data.weights.sum()), self._settled(data.shape)
        shifts = [0.0, 0.5] if rows <= _FEW_ROWS else [0.0]
        versions = [(data, no_limits(data.shape.inputs))]
        if np.isfinite(limits := Grid.of(data, run).limits).any():  # codes, or true values?
            versions.append((held_within(data, run), limits))
        tries = list(product(versions, shifts))
        *searches, fitting = run.split([4] * len(tries) + [1])

        def search(own: Data, shift: float, part: Run) -> Pruned:
            assert settled.max_terms is not None
            assert settled.penalty is not None
            spans = Spans(self.minspan, self.endspan, shift)
            forward = Forward(own, Grid.of(own, part), settled.max_terms, spans, part)
            return prune(
                forward.grow(self.degree, self.threshold), rows, settled.penalty, self.prune
            )

        found = (
            (search(own, shift, part), own, limits)
            for ((own, limits), shift), part in zip(tries, searches, strict=True)
        )
        pruned, data, limits = min(found, key=lambda each: each[0].score)
        terms = Terms.of(pruned.kept[1:], Grid.of(data, run))
        columns = tuple(terms.of_inputs(data.dense()))
        basis = Data(terms.shape(data.shape), columns, data.y, data.weights)
        linear = Linear(ridge=_LOGISTIC_RIDGE if data.shape.classes else 0).fit(basis, fitting)
        return Spline(data.shape, terms, linear, np.array([pruned.gcv, pruned.r2]), limits)

    def _settled(self, shape: Shape) -> Self:
        inputs = sum(max(count - 1, 1) for count in shape.categories)
        defaults = {
            "max_terms": min(200, max(20, 2 * inputs)) + 1,
            "penalty": 3.0 if self.degree > 1 else 2.0,
        }
        left = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update=left)

    def space(self) -> Space:
        return {"degree": [1, 2, 3], "max_terms": between(11, 121), "penalty": between(1, 6)}

    def load(self, saved: Saved, shape: Shape) -> Spline:
        return Spline.load(saved, shape)

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, Spline)
        return self._settled(model.shape)
