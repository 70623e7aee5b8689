"""Epoch after epoch: where a network starts, which rows it sees, and when it stops."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.data.data import Data
from core.data.splits import Split, holdout
from core.learners.mlp.descent import Descent, Rule
from core.learners.mlp.divergence import diverged
from core.learners.mlp.model import History
from core.learners.mlp.network import Network
from core.run import Run

_HELD_OUT = 0.1
_PROGRESS, _NOISE = 0.999, 1e-5  # a loss has fallen once it is under that share, less that amount
_NEWEST = 0.3  # an epoch's share in the running average of the weights
_HALVING = 3  # epochs without progress after which the rate is halved


class Stopping(NamedTuple):
    max_epochs: int
    target_error: float
    patience: int


def split_rows(data: Data, hold_out: bool, rng: np.random.Generator) -> Split:
    """The rows to learn from, and those to stop by. No class is held out entirely."""
    held = np.zeros(data.rows, np.bool_)
    if hold_out:
        train, test = holdout(data, _HELD_OUT, rng)
        held[test] = np.bincount(data.labels[train], minlength=data.shape.outputs)[
            data.labels[test]
        ]
    return Split(np.flatnonzero(~held), np.flatnonzero(held))


def randomise(net: Network, columns: int, rng: np.random.Generator) -> None:
    """Uniform weights (Glorot and Bengio 2010). A column of categories counts as one input."""
    inputs = net.layers["units"][:-1].tolist()
    for matrix, count in zip(net.matrices(), [inputs[0] + columns] * 2 + inputs[1:], strict=True):
        bound = math.sqrt(6 / (count + matrix.shape[1]))
        matrix[:] = (rng.random(matrix.shape, np.float32) - 0.5) * (2 * bound)
    net.matrices()[0][:] /= 4  # a rare category keeps its start, which is only noise


def train(
    descent: Descent,
    rule: Rule,
    stopping: Stopping,
    split: Split,
    weights: Floats,
    rng: np.random.Generator,
    run: Run,
) -> tuple[Network, History]:
    """The last network or, when rows are held out, the one that did best on them.

    Those rows judge a running average of the weights, which lacks the last steps' noise.
    """
    net, (rows, held), first_rate = descent.net, split, rule.rate
    kept, average = (net.copy(), net.copy()) if held.size else (net, net)
    curves: list[list[float]] = []
    best, mark, kept_epoch, stale = math.inf, math.inf, 0, 0
    for epoch, order in enumerate(_orders(rows, weights[rows], rng), 1):
        losses = [descent.epoch(order, rule, stopping.max_epochs)]
        if held.size:
            with np.errstate(all="ignore"):  # the loss will tell of divergence
                average.weights[:] += (net.weights - average.weights) * max(_NEWEST, 1 / epoch)
            losses.append(descent.loss(average, held, weights))
        if not math.isfinite(sum(losses)):
            raise diverged(first_rate)
        curves.append(losses)
        if not held.size:
            kept_epoch = epoch
        elif losses[1] < best:
            best, kept_epoch, kept.weights[:] = losses[1], epoch, average.weights
        mark, stale = (
            (losses[-1], 0) if losses[-1] < mark * _PROGRESS - _NOISE else (mark, stale + 1)
        )
        stalled = stale >= stopping.patience
        done = losses[0] <= stopping.target_error or (stalled and held.size > 0)
        if done or epoch == stopping.max_epochs:
            break
        if held.size and stale and stale % _HALVING == 0:
            rule = rule._replace(rate=rule.rate / 2)
    converged = done or (stalled and not stopping.target_error)
    if not converged:
        state = "above target_error" if stalled else "falling"
        message = f"The network's loss was still {state} when max_epochs ({epoch:,}) ran out."
        run.warn("not_converged", message)
    run.report(1.0)
    return kept, History(np.array(curves).T.copy(), kept_epoch, converged)


def _orders(rows: Ints, weights: Floats, rng: np.random.Generator) -> Iterator[Ints]:
    """Each epoch's rows, shuffled. A weight is a count: it decides how often its row comes.

    An epoch is as long as the table, and a row's visits are its share of that, rounded up or
    down at random. Scaling the gradient instead would let one heavy row throw the network off.
    """
    equal = weights.min() == weights.max()
    ends = np.cumsum(weights / weights.mean())
    while True:
        visits = (
            rows if equal else rows.repeat(np.diff((ends + rng.random()).astype(int), prepend=0))
        )
        yield rng.permutation(visits)
