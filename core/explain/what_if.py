"""A model's answers to the same rows, with one thing or another changed."""

from collections.abc import Iterator, Sequence

import numpy as np

from core.arrays import Floats, Ints
from core.learner import Model

Change = tuple[slice | Ints, Floats | float]
"""Which inputs, and what they become."""

_CELLS_AT_ONCE = 1 << 18


def answers_to(model: Model, inputs: Floats, changes: Sequence[Change]) -> Iterator[Floats]:
    """`[change, row, output]`, for several changes at a time: one call costs less than many."""
    width, rows = inputs.shape
    size = min(max(_CELLS_AT_ONCE // max(inputs.size, 16 * rows), 1), max(len(changes), 1))
    copies = np.repeat(inputs[:, None], size, axis=1)
    for first in range(0, len(changes), size):
        some = changes[first : first + size]
        for at, (which, values) in enumerate(some):
            copies[which, at] = values
        asked = np.ascontiguousarray(copies[:, : len(some)]).reshape(width, -1)
        yield model.predict(asked).reshape(len(some), rows, -1)
        for at, (which, _) in enumerate(some):
            copies[which, at] = inputs[which]
