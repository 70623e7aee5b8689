"""Functions of arrays that NumPy lacks, or that its branches make slow for few choices."""

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import kernel


@kernel
def digitize(values: Floats, edges: Floats) -> Array:
    """How many of up to 255 `edges` each value has reached; none if it is NaN."""
    reached = np.zeros(values.size, np.uint8)
    for edge in edges:
        for row in range(values.size):
            reached[row] += values[row] >= edge
    return reached


@kernel
def likeliest(outputs: Floats) -> Ints:
    """Each row's class with the greatest probability: of several, the first."""
    found = np.empty(len(outputs), np.int64)
    for row in range(len(outputs)):
        top, greatest = 0, outputs[row, 0]
        for each in range(1, outputs.shape[1]):
            top = each if outputs[row, each] > greatest else top
            greatest = max(greatest, outputs[row, each])
        found[row] = top
    return found


def ranks(values: Floats) -> Floats:
    """Between 0 and 1, the same for equal values, and NaN where missing."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    counts = np.where(distinct == distinct, counts, np.nan)
    return np.asarray(((counts.cumsum() - counts / 2) / np.nansum(counts))[places])
