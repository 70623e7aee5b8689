"""Telling a network that too high a rate has ruined from one whose table has little to teach.

A ruined network seldom overflows: its units die or saturate, and it answers every row alike.
"""

import numpy as np

from core.arrays import Floats, Ints
from core.data.data import Data
from core.errors import InvalidInput
from core.learners.mlp.answers import answers_of
from core.learners.mlp.coding import Coding
from core.learners.mlp.descent import Descent
from core.learners.mlp.network import LINEAR, SOFTMAX, Network

_ROWS = 512
_HUGE_WEIGHT = 100  # on standardised inputs
_ALIKE = 1e-4  # in probability, or in deviations of the target


def _sample(rows: Ints) -> Ints:
    return rows[:: -(-rows.size // _ROWS)].copy()


def is_constant(net: Network, coding: Coding, data: Data, rows: Ints) -> bool:
    """Whether rows with different targets all get one answer. Units can die with no blow-up."""
    rows = _sample(rows)
    spread = np.ptp(answers_of(net, coding, data.dense(rows)), axis=0).max()
    return bool(spread < _ALIKE and data.y[rows].min() < data.y[rows].max())


class Watch:
    """Made before training, to judge its end on a sample of the training rows."""

    def __init__(self, descent: Descent, rows: Ints, weights: Floats, rate: float) -> None:
        self._descent, self._weights, self._rate = descent, weights, rate
        self._rows = _sample(rows)
        self._output = descent.net.layers["activation"][-1]
        self._untrained = descent.loss(descent.net, self._rows, weights)
        if self._output == LINEAR:  # the sample may miss the outliers that the whole target has
            self._untrained = max(self._untrained, 0.5)

    def check(self, net: Network, worst_loss: float) -> None:
        """Raise if training blew up on the way and the network has not recovered."""
        if not net.is_bounded():
            raise self.error()
        loss = self._descent.loss(net, self._rows, self._weights)
        rose = max(loss, worst_loss) > 1.5 * self._untrained
        if (rose or abs(net.weights).max() > _HUGE_WEIGHT) and loss > 0.9 * self._do_nothing():
            raise self.error()

    def error(self) -> InvalidInput:
        return InvalidInput(
            "diverged",
            "Training diverged: the network's loss or weights grew instead of settling. "
            f"Try a learning_rate well below {self._rate:g}.",
        )

    def _do_nothing(self) -> float:
        """The loss of always answering the mean, or the classes' frequencies."""
        y, weights = self._descent.y[self._rows], self._weights[self._rows]
        if self._output == LINEAR:
            return float(np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)) / 2
        labels = y.astype(np.int64)
        shares = np.bincount(labels, weights / weights.sum())[labels]
        losses = -np.log(shares) if self._output == SOFTMAX else (1 - shares) / 2
        return float(np.average(losses, 0, weights))
