"""Gradient boosting: Friedman (2001), with Newton steps on histograms as in LightGBM."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit, softmax

from core.arrays import Floats
from core.data.binned import binned_view
from core.data.data import Data, Shape, Task
from core.data.schema import Schema
from core.data.splits import Split
from core.errors import InvalidInput
from core.learner import Learner, Link, Model
from core.learners.tree.gbdt import losses
from core.learners.tree.gbdt.boost import Booster, Setting, held_out, stop_early
from core.learners.tree.gbdt.categories import regrouped
from core.learners.tree.gbdt.losses import Loss
from core.learners.tree.gbdt.work import Rules
from core.learners.tree.model import Trees
from core.learners.tree.nodes import Lookups
from core.learners.tree.shapley import TreeScores
from core.learners.tree.splitting import target_unit
from core.run import Run
from core.saved import Saved, require
from core.space import Space, between


@dataclass(frozen=True)
class GbdtModel:
    trees: Trees
    loss: Loss
    start: Floats
    """`[output]`: the scores before any tree. Two classes have one score between them."""
    unit: Floats
    """`[1]`: what a regression's scores are multiples of."""
    curve: Floats
    """`[point, rounds or loss]`: what early stopping saw."""
    chosen: dict[str, int]
    """The parameters that depend on the table."""

    def predict(self, inputs: Floats) -> Floats:
        scores = self.trees.sums(inputs, len(self.start)) + self.start
        if self.loss == "log":
            shares = softmax(scores, 1) if len(self.start) > 1 else expit(scores * [-1, 1])
            return np.asarray(shares, np.float64)
        with np.errstate(over="ignore"):
            values = (np.exp(scores) if self.loss == "poisson" else scores) * self.unit
        return np.asarray(np.nan_to_num(values))

    def additive(self) -> TreeScores:
        [unit] = self.unit
        if self.loss == "poisson":
            return TreeScores(self.trees, 1.0, self.start + math.log(unit), "log")
        link: Link = "softmax" if self.loss == "log" else "identity"
        return TreeScores(self.trees, unit, self.start * unit, link)

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        return {
            "members": len(self.trees.nodes.roots) // len(self.start),
            "loss": self.loss,
            "held_out": [{"members": int(at), "loss": loss} for at, loss in self.curve.tolist()],
            **self.trees.summary(schema),
        }

    def save(self) -> Saved:
        own = {"start": self.start, "unit": self.unit, "curve": self.curve}
        return Saved(self.trees.arrays() | own)


class Gbdt(Learner, frozen=True, title="gbdt"):
    """Gradient boosting: many small trees, each mending the errors of those before it."""

    algorithm: Literal["gbdt"] = "gbdt"
    members: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The most rounds. A round adds one tree, or with more than two classes one "
        "for each. Left out: 2,000 with early stopping, 100 without.",
    )
    learning_rate: float = Field(
        default=0.05, ge=1e-4, le=1, description="The share of each tree's step that is taken."
    )
    max_leaves: int = Field(default=31, ge=2, le=1024, description="The most leaves in a tree.")
    min_leaf: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000_000,
        description="The fewest rows in a leaf, estimated from the loss's curvature. Left out: "
        "a twentieth of the rows, from 1 to 10.",
    )
    l2: float = Field(
        default=3.0, ge=0, le=1e6, description="The penalty on the square of a leaf's step."
    )
    row_share: float = Field(
        default=0.8, ge=0.01, le=1, description="Each row's chance to be drawn for a tree."
    )
    input_share: float = Field(
        default=0.4, ge=0.01, le=1, description="Each input's chance to be drawn for a test."
    )
    early_stopping: bool = Field(
        default=True, description="Whether held-out rows choose the number of rounds."
    )
    patience: int = Field(
        default=50,
        ge=1,
        le=10_000,
        description="Early stopping ends after so many rounds without progress.",
    )
    loss: Loss | None = Field(
        default=None,
        description="`log` for classes, the others for regression. Left out: `log` or `squared`.",
    )
    quantile: float = Field(
        default=0.5, ge=0.001, le=0.999, description="The quantile that the `quantile` loss seeks."
    )

    @model_validator(mode="after")
    def _quantile_needs_its_loss(self) -> Self:
        if self.quantile != 0.5 and self.loss != "quantile":
            raise ValueError('quantile applies only with "loss": "quantile"')
        return self

    def fit(self, data: Data, run: Run) -> GbdtModel:
        loss, rng, weights = self._loss(data.shape), run.rng(), data.weights
        if conflict := self.target_conflict(data.y.min(where=weights > 0, initial=0)):
            raise InvalidInput("negative_target", conflict)
        y, unit = _target(data, loss)
        seed = int(rng.integers(2**60))
        held = held_out(data, rng) if self.early_stopping else []
        min_leaf = self.min_leaf or min(max(int(weights.sum()) // 20, 1), 10)
        weighted = bool(np.any((weights != 0) & (weights != 1)))
        setting = Setting(
            view=regrouped(binned_view(data, run), data, y, rng),
            rules=Rules(
                self.learning_rate,
                float(min_leaf),
                self.l2,
                self.row_share,
                self.input_share,
                weighted,
            ),
            loss=losses.SOFTMAX if data.shape.classes > 2 else _CODES[loss],
            level=self.quantile,
            y=y,
            outputs=_outputs(data.shape),
            leaves=self.max_leaves,
            members=self.members or (2000 if held else 100),
            seed=seed,
        )
        every_row = Split(np.arange(data.rows), np.empty(0, np.int64))
        parts = zip([every_row, *held], run.split([1] + [0] * len(held)), strict=True)
        boosters = [Booster(setting, weights, split, part) for split, part in parts]
        final, rounds, curve = boosters[0], setting.members, np.empty((0, 2))
        if held:
            rounds, curve = stop_early(boosters, self.patience, run)
        else:
            final.finish_alone()
        final.run.report(1.0)
        if held and rounds == setting.members:
            run.warn(
                "not_converged",
                f"The held-out loss was still falling after {rounds:,} rounds of boosting. "
                "Raise members or learning_rate.",
            )
        lookups = Lookups(setting.view.groups, setting.view.first_group)
        trees = Trees(final.trees.nodes(), lookups)
        chosen = {"members": setting.members, "min_leaf": min_leaf}
        return GbdtModel(trees, loss, final.start, np.array([unit]), curve, chosen)

    def space(self) -> Space:
        return {
            "learning_rate": between(0.02, 0.2),
            "max_leaves": between(4, 128),
            "min_leaf": between(1, 100),
            "l2": between(0.1, 30),
            "row_share": between(0.5, 1),
            "input_share": between(0.15, 1),
        }

    def load(self, saved: Saved, shape: Shape) -> GbdtModel:
        trees = Trees.read(saved, Shape(shape.categories, 0), width=1)
        start = saved.array("start", np.float64, _outputs(shape))
        unit, curve = saved.array("unit", np.float64, 1), saved.array("curve", np.float64, None, 2)
        steps = trees.nodes.values[trees.nodes.answer[trees.nodes.column < 0]]
        require(
            all(np.all(np.abs(each) < 1e290) for each in (start, curve, steps))
            and 0 < unit[0] < math.inf,
            "a score is not a number",
        )
        return GbdtModel(trees, self._loss(shape), start, unit, curve, {})

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, GbdtModel)
        return self.model_copy(update=model.chosen | {"loss": model.loss})

    @classmethod
    def variants(cls) -> list[Self]:
        return [cls(members=2), cls(members=2, early_stopping=False)]

    def conflict(self, task: Task) -> str | None:
        if self.loss and (self.loss == "log") != (task == "classification"):
            return f"The loss {self.loss!r} does not suit {task}. Leave loss out, or set task."
        return None

    def target_conflict(self, least: float) -> str | None:
        if self.loss == "poisson" and least < 0:
            return f"The poisson loss needs a target that is never negative, but found {least:g}."
        return None

    def _loss(self, shape: Shape) -> Loss:
        if conflict := self.conflict(shape.task):
            raise InvalidInput("invalid_loss", conflict)
        return self.loss or ("log" if shape.classes else "squared")


_CODES = {
    "squared": losses.SQUARED,
    "absolute": losses.QUANTILE,
    "huber": losses.HUBER,
    "quantile": losses.QUANTILE,
    "poisson": losses.POISSON,
    "log": losses.LOGISTIC,
}


def _outputs(shape: Shape) -> int:
    return shape.classes if shape.classes > 2 else 1


def _target(data: Data, loss: Loss) -> tuple[Floats, float]:
    """The target in a unit that makes no result depend on the user's own, and that unit."""
    y = np.where(data.weights > 0, data.y, 0.0)
    unit = 1.0 if loss == "log" else target_unit(y)
    if loss == "poisson":
        unit *= float(np.average(y / unit, weights=data.weights)) or 1.0
    return y / unit, unit
