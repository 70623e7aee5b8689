"""Telling a network that too high a rate has ruined from one whose table has little to teach.

A ruined network seldom overflows: its units die or saturate, and it answers every row alike.
"""

import numpy as np

from core.arrays import Ints
from core.data.data import Data
from core.errors import InvalidInput
from core.learners.mlp.answers import answers_of
from core.learners.mlp.coding import Coding
from core.learners.mlp.descent import Descent
from core.learners.mlp.network import LINEAR, SOFTMAX, Network
from core.run import Run

_ROWS = 512
_HUGE_WEIGHT = 100  # on standardised inputs
_ALIKE = 1e-4  # in probability, or in deviations of the target


def diverged(rate: float) -> InvalidInput:
    return InvalidInput(
        "diverged",
        "Training diverged: the network's loss or weights grew instead of settling. "
        f"Try a learning_rate well below {rate:g}.",
    )


class Watch:
    """Made before training, to judge its end on a sample of the training rows."""

    def __init__(self, descent: Descent, data: Data, rows: Ints, rate: float) -> None:
        self._descent, self._data, self._rate = descent, data, rate
        self._rows = rows[:: -(-rows.size // _ROWS)].copy()
        self._output = descent.net.layers["activation"][-1]
        self._untrained = descent.loss(descent.net, self._rows, data.weights)
        if self._output == LINEAR:  # the sample may miss the outliers that the whole target has
            self._untrained = max(self._untrained, 0.5)

    def check(self, net: Network, worst_loss: float, coding: Coding, run: Run) -> None:
        """Raise if training blew up and has not recovered. Units can also die with no blow-up."""
        if not net.is_bounded():
            raise diverged(self._rate)
        loss = self._descent.loss(net, self._rows, self._data.weights)
        if loss <= 0.9 * self._do_nothing():
            return
        if max(loss, worst_loss) > 1.5 * self._untrained or abs(net.weights).max() > _HUGE_WEIGHT:
            raise diverged(self._rate)
        answers = answers_of(net, coding, self._data.dense(self._rows))
        if np.ptp(self._descent.y[self._rows]) and np.ptp(answers, axis=0).max() < _ALIKE:
            run.warn(
                "constant_model",
                "The network gives practically every row the same answer. Unless the features tell "
                "nothing, its units have died: lower learning_rate, or use wider hidden layers.",
            )

    def _do_nothing(self) -> float:
        """The loss of always answering the mean, or the classes' frequencies."""
        y, weights = self._descent.y[self._rows], self._data.weights[self._rows]
        if self._output == LINEAR:
            return float(np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)) / 2
        labels = y.astype(np.int64)
        shares = np.bincount(labels, weights / weights.sum())[labels]
        losses = -np.log(shares) if self._output == SOFTMAX else (1 - shares) / 2
        return float(np.average(losses, 0, weights))
