"""A fitted network's answers.

Training lays a row's units side by side. Here each unit's rows lie side by side, as the inputs
come, so a few outputs fill whole vectors too. The products and their order are the same.
"""

import numpy as np

from core.arrays import Array, Floats, Ints, aligned
from core.compiled import kernel, step, unsigned
from core.data.columns import standardised
from core.data.scaled import FARTHEST
from core.learners.mlp.coding import Coding
from core.learners.mlp.multiply import LANES, ROWS, add_vector, multiply
from core.learners.mlp.network import SIGMOID, SOFTMAX, Network
from core.learners.mlp.passes import BLOCK, activate


def answers_of(net: Network, coding: Coding, inputs: Floats) -> Floats:
    """`[row, output]`: the standardised value, or the outputs as shares of their total."""
    rows, scaling = inputs.shape[1], coding.scaling
    width = min(BLOCK, (rows // LANES + 1) * LANES)
    values = aligned((2, width * int(net.layers["stride"].max())), np.float32)
    given = np.ascontiguousarray(inputs, np.float64).view()
    given.flags.writeable = False  # so that the kernel compiles once
    return _answer(net, given, coding.categories, scaling.moments, coding.slots, values, width)


@kernel
def _answer(
    net: Network,
    inputs: Floats,
    counts: Ints,
    moments: Floats,
    slots: Ints,
    values: Array,
    width: int,
) -> Floats:
    last = net.layers[-1]
    answers, totals = np.empty((inputs.shape[1], last.units)), np.empty(width)
    for start in range(0, len(answers), width):
        rows, number = min(width, len(answers) - start), 0
        for j in range(counts.size):
            if not counts[j]:
                given, line = inputs[j, start:], values[0, number * width :]
                mean, deviation, number = moments[0, number], moments[1, number], number + 1
                for row in range(rows):
                    line[row] = standardised(given[row], mean, deviation, FARTHEST)
        for index in range(1, net.layers.size):
            below, layer = net.layers[index - 1], net.layers[index]
            source, sums = values[(index - 1) % 2], values[index % 2]
            source[below.units * width : (below.units + 1) * width] = 1
            size = -(-layer.units // ROWS) * ROWS, below.units + 1, rows
            multiply(sums, net.weights[layer.start :], (1, layer.stride), source, width, size)
            if index == 1 and slots.size:
                _add_categories(net, inputs, start, rows, counts, slots, source, sums, width)
            if layer.activation == SOFTMAX:
                _lower(sums, layer.units, width, source)
            activate(sums[: layer.units * width], layer.activation)
        totals[:] = 0.0 if last.activation in (SIGMOID, SOFTMAX) else 1.0
        for unit in range(last.units if last.activation in (SIGMOID, SOFTMAX) else 0):
            for row in range(rows):
                totals[row] += sums[unsigned(unit * width + row)]
        for row in range(rows):
            factor, out = 1 / totals[row], answers[start + row]
            for unit in range(out.size):
                out[unit] = sums[unsigned(unit * width + row)] * factor
    return answers


@step
def _add_categories(
    net: Network,
    inputs: Floats,
    start: int,
    rows: int,
    counts: Ints,
    slots: Ints,
    spare: Array,
    sums: Array,
    width: int,
) -> None:
    units, stride, places = net.layers[1].units, net.layers[1].stride, net.layers[0].stride
    spare[: rows * stride], first = 0, 0
    for j in range(counts.size):
        for row in range(rows if counts[j] else 0):
            value = inputs[j, start + row]
            slot = slots[first + (int(value) if 0 <= value < counts[j] else counts[j])]
            for unit in range(0, units, LANES):
                add_vector(spare, row * stride + unit, net.weights, (places + slot) * stride + unit)
        first += counts[j] + (counts[j] > 0)
    for unit in range(units):
        line = sums[unit * width :]
        for row in range(rows):
            line[row] += spare[unsigned(row * stride + unit)]


@step
def _lower(sums: Array, units: int, width: int, tops: Array) -> None:
    """Take each row's greatest sum off all of them."""
    for unit in range(units):
        line = sums[unit * width :]
        for row in range(width):
            tops[row] = line[row] if not unit or line[row] > tops[row] else tops[row]
    for unit in range(units):
        line = sums[unit * width :]
        for row in range(width):
            line[row] -= tops[row]
