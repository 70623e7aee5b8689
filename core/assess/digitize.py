"""Placing many values among a few edges, where a search for each would mispredict its branches."""

import numpy as np

from core.arrays import Array, Floats
from core.compiled import kernel


@kernel
def digitize(values: Floats, edges: Floats) -> Array:
    """How many of up to 255 `edges` each value has reached; none if it is NaN."""
    reached = np.zeros(values.size, np.uint8)
    for edge in edges:
        for row in range(values.size):
            reached[row] += values[row] >= edge
    return reached
