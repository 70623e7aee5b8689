"""Rows forward through a network, and their errors back (Rumelhart, Hinton and Williams 1986).

`values` and `deltas` are a network's buffers, of which a call uses the rows from `first` on.
A delta is the slope of a row's loss against a unit's sum, before its activation.
"""

import numpy as np

from core.arrays import Array, Ints
from core.compiled import kernel, signed, step, unsigned
from core.compiled.maths import exp
from core.data.scaled import Scaled
from core.learners.mlp.multiply import LANES, add_vector, multiply
from core.learners.mlp.network import RELU, SIGMOID, SOFTMAX, TANH, Network

BLOCK = 64
"""Rows that go through together when nothing is learned: few enough to stay in cache."""

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_FLAT = np.float32(30)  # e^-30 is as good as zero, and its products are not slow subnormals


@step
def forward(net: Network, table: Scaled, picks: Ints, values: Array, first: int) -> None:
    """The codes of `table` are slots: a category adds its row of weights, with no product."""
    count, numbers = picks.size, table.numbers
    for index in range(1, net.layers.size):
        below, layer = net.layers[index - 1], net.layers[index]
        inputs, weights = values[index - 1, first * below.stride :], net.weights[layer.start :]
        sums = values[index, first * layer.stride : (first + count) * layer.stride]
        for row in range(count):
            if index == 1:
                line, pick = inputs[row * below.stride :], unsigned(picks[row])
                for column in range(numbers.shape[1]):
                    line[column] = numbers[pick, column]
            inputs[unsigned(row * below.stride + below.units)] = 1
        size = count, below.units + 1, layer.units
        multiply(sums, inputs, (below.stride, 1), weights, layer.stride, size)
        if index == 1:
            stride, units, places = layer.stride, layer.units, below.stride
            for column in range(table.codes.shape[1]):
                for row in range(count):
                    at = (places + table.codes[unsigned(picks[row]), column]) * stride
                    for unit in range(0, units, LANES):
                        add_vector(sums, row * stride + unit, weights, at + unit)
        for start in range(0, sums.size if layer.activation == SOFTMAX else 0, layer.stride):
            line = sums[start : start + layer.units]
            top = line[0]
            for unit in range(line.size):
                top = line[unit] if line[unit] > top else top
            for unit in range(line.size):
                line[unit] -= top
        activate(sums, layer.activation)


@step
def activate(sums: Array, activation: int) -> None:
    """For softmax, the caller first takes off each row's greatest, and later divides by its sum."""
    if activation == RELU:
        for at in range(sums.size):
            sums[at] = _ZERO if sums[at] < 0 else sums[at]
    elif activation == SIGMOID:
        for at in range(sums.size):
            sums[at] = _ONE / (_ONE + exp(_FLAT if sums[at] < -_FLAT else -sums[at]))
    elif activation == TANH:
        for at in range(sums.size):
            sums[at] = _ONE - _TWO / (_ONE + exp(_TWO * sums[at]))
    elif activation == SOFTMAX:
        for at in range(sums.size):
            sums[at] = exp(-_FLAT if sums[at] < -_FLAT else sums[at])


@step
def compare(
    net: Network, y: Array, picks: Ints, values: Array, deltas: Array, first: int, losses: Array
) -> None:
    """Each row's loss and output deltas: cross-entropy after softmax, or half the squared error."""
    last = net.layers.size - 1
    layer = net.layers[last]
    for row in range(picks.size):
        start, target = (first + row) * layer.stride, y[unsigned(picks[row])]
        outputs, slopes = values[last, start : start + layer.units], deltas[last, start:]
        total = _ZERO
        if layer.activation == SOFTMAX:
            for unit in range(outputs.size):
                total += outputs[unit]
            for unit in range(outputs.size):
                slopes[unit] = outputs[unit] * (_ONE / total)
            losses[row] = -np.log(slopes[int(target)])
            slopes[int(target)] -= _ONE
        elif layer.activation == SIGMOID:
            for unit in range(outputs.size):
                error = outputs[unit] - (_ONE if unit == target else _ZERO)
                slopes[unit] = error * outputs[unit] * (_ONE - outputs[unit])
                total += error * error
            losses[row] = total / _TWO
        else:
            slopes[0] = outputs[0] - target
            losses[row] = slopes[0] * slopes[0] / _TWO


@step
def backward(
    net: Network, flipped: Array, values: Array, deltas: Array, first: int, count: int
) -> None:
    """The hidden layers' deltas. `flipped` holds each layer's weights transposed, less biases."""
    for index in range(net.layers.size - 2, 0, -1):
        layer, above = net.layers[index], net.layers[index + 1]
        start, stop = first * layer.stride, (first + count) * layer.stride
        outputs, slopes = values[index, start:stop], deltas[index, start:stop]
        later, size = deltas[index + 1, first * above.stride :], (count, above.units, layer.units)
        multiply(slopes, later, (above.stride, 1), flipped[above.start :], layer.stride, size)
        if layer.activation == RELU:
            for at in range(slopes.size):
                slopes[at] *= _ONE if outputs[at] > 0 else _ZERO
        elif layer.activation == SIGMOID:
            for at in range(slopes.size):
                slopes[at] *= outputs[at] * (_ONE - outputs[at])
        else:
            for at in range(slopes.size):
                slopes[at] *= _ONE - outputs[at] * outputs[at]


@kernel
def losses_of(
    net: Network, table: Scaled, y: Array, picks: Ints, values: Array, deltas: Array
) -> Array:
    losses, first = np.empty(picks.size, np.float32), signed(0)
    for start in range(0, picks.size, BLOCK):
        block = picks[start : start + BLOCK]
        forward(net, table, block, values, first)
        compare(net, y, block, values, deltas, first, losses[start:])
    return losses
