"""A fitted network with what turns a row into its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from core.arrays import Floats
from core.data.data import Shape
from core.data.scaled import Scaling
from core.data.schema import Schema
from core.learners.mlp.answers import answers_of
from core.learners.mlp.coding import Coding
from core.learners.mlp.network import ACTIVATIONS, Network
from core.saved import Saved, damaged, require


class History(NamedTuple):
    curves: Floats
    """`[training, and held-out if rows were; epoch]`: the mean loss."""
    kept_epoch: int
    converged: bool


@dataclass(frozen=True)
class Perceptron:
    coding: Coding
    net: Network
    history: History
    chosen: dict[str, Any]
    """The parameters that the fit settled; empty once loaded."""

    def predict(self, inputs: Floats) -> Floats:
        scaling, answers = self.coding.scaling, answers_of(self.net, self.coding, inputs)
        return answers if scaling.shape.classes else scaling.unscale_target(answers)

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        training, *held_out = self.history.curves.tolist()
        layers = self.net.layers[["units", "activation"]][1:].tolist()
        return {
            "inputs": [each.name for each in schema.inputs],
            "layers": [{"units": units, "activation": ACTIVATIONS[code]} for units, code in layers],
            "weights": sum(matrix.size for matrix in self.net.matrices()),
            "loss": "cross_entropy" if ACTIVATIONS[layers[-1][1]] == "softmax" else "squared_error",
            "epochs": len(training),
            "kept_epoch": self.history.kept_epoch,
            "converged": self.history.converged,
            "loss_curve": training,
            "held_out_curve": held_out[0] if held_out else None,
        }

    def save(self) -> Saved:
        arrays = {f"weights_{index}": each for index, each in enumerate(self.net.matrices())}
        arrays |= {"slots": self.coding.slots, "curves": self.history.curves}
        values = {"kept_epoch": self.history.kept_epoch, "converged": self.history.converged}
        return Saved(arrays | self.coding.scaling.arrays(), values)

    @classmethod
    def load(
        cls, saved: Saved, shape: Shape, units: Sequence[int], activations: Sequence[str]
    ) -> Self:
        scaling = Scaling.load(saved, shape)
        slots = saved.array("slots", np.int32, int((scaling.counts + 1).sum()))
        matrices = [saved.array("weights_0", np.float32, None, units[1])] + [
            saved.array(f"weights_{index}", np.float32, units[index - 1] + 1, units[index])
            for index in range(1, len(units))
        ]
        require(np.all((slots >= 0) & (slots < len(matrices[0]))), "a category has no weights")
        net = Network.blank(units, activations, len(matrices[0]))
        for matrix, weights in zip(net.matrices(), matrices, strict=True):
            matrix[:] = weights
        require(net.is_bounded(), "its weights are too large")
        curves = saved.array("curves", np.float64, None, None)
        kept, converged = saved.values.get("kept_epoch"), saved.values.get("converged")
        if not (isinstance(kept, int) and isinstance(converged, bool)):
            raise damaged("its record of training is missing")
        require(
            len(curves) in (1, 2) and 0 < kept <= curves.shape[1] and np.isfinite(curves).all(),
            "its loss curve is not valid",
        )
        return cls(Coding(scaling, slots), net, History(curves, kept, converged), {})
