"""Gradient descent, batch after batch.

A batch is first shared out by rows, to find the deltas, and then by weights, to sum their
gradients and move them. No sum is split, so the result is the same however many threads help.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Ints, aligned
from core.compiled import kernel, signed, step, unsigned
from core.data.scaled import Scaled
from core.learners.mlp.multiply import LANES, ROWS, add_vector, multiply
from core.learners.mlp.network import Network
from core.learners.mlp.passes import BLOCK, backward, compare, forward, losses_of
from core.learners.mlp.turns import claim, finish, new_turns, wait
from core.run import Run

_CALL = 1 << 32  # multiply-adds between two reports of progress: some hundredths of a second
_WORTH_A_THREAD = 1 << 19  # multiply-adds in a batch
_BAND = 2 * LANES  # rows of weights that are moved together
_SQUARES = 0.999  # Adam's second beta
_EPSILON = np.float32(1e-8)
_TINY = np.float32(1e-18)  # anything smaller counts as zero, before it decays to a slow subnormal
_ZERO = np.float32(0)


class Rule(NamedTuple):
    """How a gradient moves a weight: by Adam (Kingma and Ba 2015), or plainly with momentum.

    Decay shrinks the weights directly (Loshchilov and Hutter 2019).
    """

    adam: bool
    rate: float
    momentum: float
    decay: float


class _Work(NamedTuple):
    values: Array
    deltas: Array
    flipped: Array
    """This and the rest are laid out as the weights are."""
    gradient: Array
    """Of the categories' weights only."""
    velocity: Array
    squares: Array


class _Plan(NamedTuple):
    batch: int
    blocks: int
    """Parts of a batch, whose rows go forward and back together."""
    moves: Ints
    """`(layer, first row of a band)` for weights, and `(0, column)` for a column's categories."""
    steps: int
    """Batches learned in earlier epochs."""


class Descent:
    """Changes the weights of `net` in place."""

    def __init__(self, net: Network, table: Scaled, y: Array, batch: int, run: Run) -> None:
        self.net, self._table, self.y, self._run = net, table, y, run
        buffers = (net.buffer(max(batch, BLOCK)) for _ in range(2))
        self._work = _Work(*buffers, *(aligned(net.weights.shape, np.float32) for _ in range(4)))
        units, strides = net.layers["units"].tolist(), net.layers["stride"].tolist()
        columns = table.codes.shape[1]
        bands = [(i, k) for i in range(1, len(units)) for k in range(0, units[i - 1] + 1, _BAND)]
        moves = np.array([(0, column) for column in range(columns)] + bands, np.int64)
        for index, first in bands:
            _flip(net, self._work.flipped, index, first)
        self._row_cost = int(np.dot(strides[:-1], strides[1:])) + 8 * columns * strides[1]
        threads = max(1, min(run.threads, batch * self._row_cost // _WORTH_A_THREAD))
        self._pace = {threads: 0.0}  # seconds for a task, by the count of threads
        wide = units[0] > 8 * units[1]  # its rows take longer to cross between cores than to learn
        if wide or batch * self._row_cost < 8 * threads * _WORTH_A_THREAD:
            self._pace[1] = 0.0
        blocks = threads * -(-batch // (threads * 2 * BLOCK))
        self._plan = _Plan(batch, blocks, moves, 0)

    def epoch(self, order: Ints, rule: Rule, epochs: int = 1) -> float:
        """Learn from these rows; return their mean loss, each taken just before it was learned.

        Progress is reported as that of one of so many `epochs`.
        """
        plan, losses = self._plan, np.empty(order.size, np.float32)
        batches = -(-order.size // plan.batch)
        tasks = plan.blocks + len(plan.moves)
        size = max(1, _CALL * tasks // (3 * (plan.batch + 32) * self._row_cost))
        for start in range(0, batches * tasks, size):
            end = min(start + size, batches * tasks)
            given = self.net, self._table, self.y, order, self._work, plan, rule, losses
            self._share(
                partial(_descend, *given, new_turns(end - start), (start, end)), end - start
            )
            self._run.report((plan.steps + end / tasks) / (epochs * batches))
        self._plan = plan._replace(steps=plan.steps + batches)
        return float(losses.sum(dtype=np.float64)) / order.size

    def _share(self, descend: Callable[[float], None], tasks: int) -> None:
        """Use the count of threads that has been fastest, and now and then try the other again.

        Whether a small network gains from threads depends on how close their cores lie.
        """
        threads, started = min(self._pace, key=self._pace.__getitem__), time.perf_counter()
        if threads == 1:
            descend(0.0)
        else:
            self._run.map(descend, [each / threads for each in range(threads)])
        self._pace = {count: 0.98 * pace for count, pace in self._pace.items()}
        self._pace[threads] = (time.perf_counter() - started) / tasks

    def loss(self, net: Network, rows: Ints, weights: Array) -> float:
        """The weighted mean loss on some rows of a network of the same form."""
        total, size = 0.0, max(1, _CALL // self._row_cost)
        for start in range(0, rows.size, size):
            part = rows[start : start + size]
            losses = losses_of(net, self._table, self.y, part, *self._work[:2])
            total += float((losses * weights[part]).sum())
            self._run.report(0)
        return total / float(weights[rows].sum())


@kernel
def _descend(
    net: Network,
    table: Scaled,
    y: Array,
    order: Ints,
    work: _Work,
    plan: _Plan,
    rule: Rule,
    losses: Array,
    turns: Ints,
    span: tuple[int, int],
    home: float,
) -> None:
    """Do a span of an epoch's tasks, along with any other thread that holds the same `turns`.

    The tasks of one group are independent. Each thread starts at its own share of the way
    through, `home`, and so tends to get the tasks whose memory is already in its cache.
    """
    blocks, moves = plan.blocks, len(plan.moves)
    pending = np.zeros(net.layers[1].rows + 1, np.bool_)
    gradient = np.empty(_BAND * net.layers["stride"][1:].max() + LANES, np.float32)
    gradient, (at, end) = gradient[-signed(gradient.ctypes.data) // 4 % LANES :], span
    while at < end and wait(turns, at - span[0]):
        batch, place = divmod(at, blocks + moves)
        count = min((blocks if place < blocks else blocks + moves) - place, end - at)
        start, now, done = batch * plan.batch, _at_step(rule, plan.steps + batch + 1), 0
        picks = order[start : start + plan.batch]
        for turn in range(count):
            task = (turn + int(home * count)) % count
            if not claim(turns, at + task - span[0]):
                continue
            if place < blocks:
                size = -(-picks.size // (blocks * ROWS)) * ROWS
                first = min((place + task) * size, picks.size)
                block = picks[first : first + size]
                forward(net, table, block, work.values, first)
                compare(net, y, block, work.values, work.deltas, first, losses[start + first :])
                backward(net, work.flipped, work.values, work.deltas, first, block.size)
            else:
                index, first = plan.moves[place + task - blocks]
                if index:
                    _move_band(net, work, gradient, now, index, first, picks.size)
                else:
                    _move_categories(net, work, now, table.codes[:, first], picks, pending)
            done += 1
        finish(turns, done)
        at += count


@step
def _at_step(rule: Rule, steps: int) -> Rule:
    """The rate and decay of one step. Adam makes up for averages that start from zero."""
    factor = np.sqrt(1 - _SQUARES**steps) / (1 - rule.momentum**steps) if rule.adam else 1.0
    return Rule(rule.adam, rule.rate * factor, rule.momentum, rule.rate * rule.decay)


@step
def _move_band(
    net: Network, work: _Work, gradient: Array, rule: Rule, index: int, first: int, count: int
) -> None:
    below, layer = net.layers[index - 1], net.layers[index]
    rows, start = min(_BAND, below.units + 1 - first), layer.start + first * layer.stride
    inputs, size = work.values[index - 1, first:], (-(-rows // ROWS) * ROWS, count, layer.units)
    multiply(gradient, inputs, (1, below.stride), work.deltas[index], layer.stride, size)
    for row in range(0 if layer.units % LANES else rows):  # padding that the product leaves out
        for at in range(LANES):
            gradient[unsigned(row * layer.stride + layer.units + at)] = 0
    _move(net.weights, work, gradient, rule, start, start + rows * layer.stride, count)
    _flip(net, work.flipped, index, first)


@step
def _move_categories(
    net: Network, work: _Work, rule: Rule, slots: Ints, picks: Ints, pending: Array
) -> None:
    """Only the categories in the batch move, so a step's cost does not grow with their number."""
    units, stride, places = net.layers[1].units, net.layers[1].stride, net.layers[0].stride
    gradient, deltas = work.gradient, work.deltas[1]
    for row in range(picks.size):
        line = places + slots[unsigned(picks[row])]
        pending[unsigned(line)] = True
        for unit in range(0, units, LANES):
            add_vector(gradient, line * stride + unit, deltas, row * stride + unit)
    for row in range(picks.size):
        low = high = places + slots[unsigned(picks[row])]
        if pending[unsigned(low)]:  # with its neighbours, since a longer run moves faster
            while pending[low - 1]:
                low -= 1
            while pending[high]:
                high += 1
            _move(
                net.weights,
                work,
                gradient[low * stride :],
                rule,
                low * stride,
                high * stride,
                picks.size,
            )
            gradient[low * stride : high * stride], pending[low:high] = 0, False


@step
def _move(
    weights: Array, work: _Work, g: Array, rule: Rule, start: int, stop: int, count: int
) -> None:
    """Move some weights by a gradient summed over `count` rows. `rule` is this very step's."""
    w, m, v = weights[start:stop], work.velocity[start:stop], work.squares[start:stop]
    rate, momentum = np.float32(rule.rate), np.float32(rule.momentum)
    share, kept = np.float32(1 / count), np.float32(1 - rule.decay)
    if rule.adam:
        fresh = np.float32(1 - rule.momentum)
        old, new = np.float32(_SQUARES), np.float32(1 - _SQUARES)
        for i in range(w.size):
            slope = _flushed(g[i] * share)
            mean = _flushed(momentum * m[i] + fresh * slope)
            square = old * v[i] + new * (slope * slope + _TINY)
            m[i], v[i] = mean, square
            w[i] = _flushed(kept * w[i] - rate * mean / (np.sqrt(square) + _EPSILON))
    else:
        for i in range(w.size):
            m[i] = _flushed(momentum * m[i] - rate * share * g[i])
            w[i] = _flushed(kept * w[i] + m[i])


@step
def _flushed(value: np.float32) -> np.float32:
    return _ZERO if abs(value) < _TINY else value


@kernel
def _flip(net: Network, flipped: Array, index: int, first: int) -> None:
    """Copy a band of weights to where `backward` reads them. The first layer's are not needed."""
    below, layer = net.layers[index - 1], net.layers[index]
    stride, places, rows = layer.stride, below.stride, min(_BAND, below.units - first)
    source, target = layer.start + first * stride, layer.start + first
    for unit in range(layer.units if index > 1 else 0):
        for row in range(rows):
            weight = net.weights[unsigned(source + row * stride + unit)]
            flipped[unsigned(target + unit * places + row)] = weight
