"""Multilayer perceptrons, trained by Adam or by the textbook's backpropagation."""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from core.data.data import Data, Shape
from core.data.scaled import Scaling
from core.errors import TooLarge
from core.learner import Learner, Model
from core.learners.mlp.coding import Coding
from core.learners.mlp.descent import Descent, Rule
from core.learners.mlp.divergence import Watch
from core.learners.mlp.epochs import Stopping, randomise, split_rows, train
from core.learners.mlp.model import Perceptron
from core.learners.mlp.network import Network
from core.run import Run
from core.saved import Saved
from core.space import Space, between

MAX_WEIGHTS = 20_000_000
_FEW_ROWS = 50  # with fewer, a tenth is too little to stop by
_FEW_ERROR = 0.15  # so few rows can be learned by heart, and a lower loss only adds confidence


class Mlp(Learner, frozen=True, title="mlp"):
    """A multilayer perceptron: a neural network, for smooth and interacting effects."""

    algorithm: Literal["mlp"] = "mlp"
    unsteady: ClassVar[bool] = True
    solver: Literal["adam", "backprop"] = Field(
        default="adam",
        description="`adam` learns from batches, by cross-entropy. `backprop` is the textbook "
        "method: sigmoid units, squared error and an update after every row.",
    )
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] | None = Field(
        default=None,
        max_length=8,
        description="The units of each hidden layer. Default: [128, 64]; for backprop, [16].",
    )
    activation: Literal["relu", "sigmoid", "tanh"] | None = Field(
        default=None, description="Of the hidden units. Default: relu; for backprop, sigmoid."
    )
    learning_rate: float | None = Field(
        default=None,
        ge=1e-9,
        le=1e6,
        description="The size of a step. Default: 0.003, less for layers of over 128 units; "
        "for backprop, up to 0.3, by the layers and the task.",
    )
    momentum: float | None = Field(
        default=None,
        ge=0,
        le=0.999,
        description="The share of a step that carries over. Default: 0.9; for backprop, 0.",
    )
    weight_decay: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Each step shrinks the weights by this times `learning_rate`. "
        "Default: 0.2, less for over 10,000 rows or a rate over 0.01; for backprop, 0.",
    )
    batch_size: int | None = Field(
        default=None,
        ge=1,
        le=4096,
        description="Rows to a step. Default: 16 to 256, by the table's size; backprop takes 1.",
    )
    max_epochs: int | None = Field(
        default=None,
        ge=1,
        le=100_000,
        description="The most passes over the rows. Default: 200; for backprop, 50 to 10,000, "
        "by the table's size.",
    )
    target_error: float | None = Field(
        default=None,
        ge=0,
        le=1e6,
        description="Stop once an epoch's mean training loss is this low. "
        f"Default: 0, or {_FEW_ERROR} for classes on under {_FEW_ROWS} rows; "
        "for backprop, 0.001.",
    )
    early_stopping: bool | None = Field(
        default=None,
        description="Hold out a tenth of the rows, stop when their loss stalls, and keep the best "
        f"weights. Default: true for adam on {_FEW_ROWS} rows or more.",
    )
    patience: int = Field(
        default=10, ge=1, le=100_000, description="Epochs without progress that make a stall."
    )

    @model_validator(mode="after")
    def _can_succeed(self) -> Self:
        if self.solver == "backprop" and self.batch_size not in (None, 1):
            raise ValueError("backprop updates after every row: drop batch_size, or use adam.")
        if (self.learning_rate or 0) * (self.weight_decay or 0) >= 1:
            raise ValueError("learning_rate times weight_decay must be below 1.")
        if _weights(self._hidden) > MAX_WEIGHTS:
            raise ValueError(_too_many(_weights(self._hidden)))
        return self

    def fit(self, data: Data, run: Run) -> Perceptron:
        if not data.weights.all():
            data = data.subset(np.flatnonzero(data.weights))
        chosen, rng = self._chosen(data), run.rng()
        split = split_rows(data, chosen["early_stopping"], rng)
        learned = data.weights.copy()
        learned[split.test] = 0

        scaling = Scaling.of(data, run)
        table = scaling.rows(data, run=run)
        coding = Coding.of(scaling, table.codes, learned)
        table = coding.slotted(table)
        y = (data.y if data.shape.classes else scaling.scale_target(data.y)).astype(np.float32)

        units, activations = self._layers(data.shape)
        slots = int(coding.slots.max(initial=-1)) + 1
        if (size := _weights((units[0] + slots, *units[1:]))) > MAX_WEIGHTS:
            raise TooLarge("network_too_large", _too_many(size))
        net = Network.blank(units, activations, slots)
        randomise(net, len(scaling.counts), rng)

        steps = chosen["learning_rate"], chosen["momentum"], chosen["weight_decay"]
        rule = Rule(self.solver == "adam", *steps)
        stopping = Stopping(chosen["max_epochs"], chosen["target_error"], self.patience)
        descent = Descent(net, table, y, min(chosen["batch_size"], split.train.size), run)
        watch = Watch(descent, data, split.train, rule.rate)
        net, history = train(descent, rule, stopping, split, data.weights, rng, run)
        watch.check(net, history.curves[0].max(), coding, run)
        coding.fill_unknown(net.matrices()[0], table.codes, learned)
        return Perceptron(coding, net, history, chosen)

    def space(self) -> Space:
        if self.solver == "backprop":
            return {"hidden": [[4], [8], [16], [32], [64]], "momentum": between(0, 0.8)}
        return {
            "hidden": [[32], [128], [64, 64], [128, 64], [128, 128, 128], [256, 256]],
            "learning_rate": between(0.0005, 0.01),
            "weight_decay": between(0.01, 1),
        }

    def load(self, saved: Saved, shape: Shape) -> Perceptron:
        return Perceptron.load(saved, shape, *self._layers(shape))

    def resolved(self, model: Model) -> Self:
        return self.model_copy(update=model.chosen if isinstance(model, Perceptron) else {})

    @classmethod
    def variants(cls) -> list[Self]:
        return [cls(max_epochs=2)]

    @property
    def _hidden(self) -> tuple[int, ...]:
        if self.hidden is not None:
            return self.hidden
        return (128, 64) if self.solver == "adam" else (16,)

    @property
    def _activation(self) -> str:
        return self.activation or ("relu" if self.solver == "adam" else "sigmoid")

    def _layers(self, shape: Shape) -> tuple[list[int], list[str]]:
        """The units of every layer, the number inputs first, and the others' activations."""
        for_classes = "softmax" if self.solver == "adam" else "sigmoid"
        output = for_classes if shape.classes else "linear"
        units = [shape.categories.count(0), *self._hidden, shape.outputs]
        return units, [self._activation] * len(self._hidden) + [output]

    def _chosen(self, data: Data) -> dict[str, Any]:
        """Every parameter: as given, or else as suits the solver and the table."""
        widest = max(self._hidden, default=data.shape.inputs)
        if self.solver == "adam":
            defaults = {
                "learning_rate": 0.003 * min(1, 128 / widest),
                "momentum": 0.9,
                "weight_decay": 0.2
                * min(1, 10_000 / data.rows, 0.01 / (self.learning_rate or 0.01)),
                "batch_size": min(max(data.rows // 512 * 8, 16), 256),
                "max_epochs": 200,
                "target_error": _FEW_ERROR if data.rows < _FEW_ROWS and data.shape.classes else 0.0,
                "early_stopping": data.rows >= _FEW_ROWS,
            }
        else:  # a unit that does not saturate overshoots unless the rate falls with its inputs
            saturates = data.shape.classes and self._activation == "sigmoid"
            defaults = {
                "learning_rate": 0.3 if saturates else 0.3 / (widest + data.shape.inputs),
                "momentum": 0.0,
                "weight_decay": 0.0,
                "batch_size": 1,
                "max_epochs": min(max(100_000 // data.rows, 50), 10_000),
                "target_error": 0.001,
                "early_stopping": False,
            }
        given = self.model_dump(exclude_none=True)
        return defaults | {"hidden": self._hidden, "activation": self._activation} | given


def _weights(units: tuple[int, ...]) -> int:
    return sum((below + 1) * above for below, above in pairwise(units))


def _too_many(weights: int) -> str:
    return (
        f"The network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
        "Use smaller hidden layers."
    )
