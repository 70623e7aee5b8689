"""A network's weights as one flat float32 array, and the table that says what lies where."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, aligned
from core.data.scaled import FARTHEST
from core.learners.mlp.multiply import LANES

ACTIVATIONS = ("linear", "relu", "sigmoid", "tanh", "softmax")
LINEAR, RELU, SIGMOID, TANH, SOFTMAX = range(len(ACTIVATIONS))

_LAYER = np.dtype([(name, np.int64) for name in ("units", "activation", "stride", "start", "rows")])


class Network(NamedTuple):
    layers: Array
    """The first stands for the number inputs. A layer's values take `stride` places for each
    row: its `units`, a constant 1 for the next layer's biases, and padding."""
    weights: Array
    """From a layer's `start`, `rows` rows of `stride` weights: one for each place of the layer
    below and then, in the first hidden layer, one for each category's slot."""

    @classmethod
    def blank(cls, units: Sequence[int], activations: Sequence[str], slots: int) -> Self:
        """`units` starts with the count of number inputs, which have no activation."""
        layers = np.zeros(len(units), _LAYER)
        layers["units"] = units
        layers["activation"][1:] = [ACTIVATIONS.index(name) for name in activations]
        layers["stride"] = (layers["units"] // LANES + 1) * LANES
        layers["rows"][1:] = layers["stride"][:-1]
        layers["rows"][1] += slots
        sizes = layers["rows"] * layers["stride"]
        layers["start"] = sizes.cumsum() - sizes
        return cls(layers, aligned((int(sizes.sum()),), np.float32))

    def copy(self) -> Self:
        weights = aligned(self.weights.shape, np.float32)
        weights[:] = self.weights
        return self._replace(weights=weights)

    def matrices(self) -> list[Array]:
        """Views without the padding: `[slot, unit]`, then each layer's `[input or bias, unit]`."""
        found: list[Array] = []
        for below, layer in zip(self.layers.tolist(), self.layers[1:].tolist(), strict=False):
            (inputs, _, places, _, _), (units, _, stride, start, rows) = below, layer
            matrix = self.weights[start : start + rows * stride].reshape(rows, stride)[:, :units]
            if not found:
                found.append(matrix[places:])
            found.append(matrix[: inputs + 1])
        return found

    def buffer(self, rows: int) -> Array:
        """Room for a figure of each unit, `[layer, row * stride + unit]`."""
        return aligned((len(self.layers), rows * int(self.layers["stride"].max())), np.float32)

    def is_bounded(self) -> bool:
        """Whether no input at all can overflow float32, so that every answer is finite."""
        slots, *sums = (float(abs(each).sum(0, np.float64).max()) for each in self.matrices())
        return FARTHEST * (1 + slots) * math.prod(1 + each for each in sums) < 1e37
