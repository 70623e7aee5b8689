"""A table's columns as one argument of a kernel, and their means and deviations."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import carray, types

from core.arrays import Floats, Ints
from core.compiled import inlined, kernel, reduction
from core.compiled.instruction import WHOLE, instruction
from core.data.data import Data
from core.data.pieces import in_pieces
from core.run import Run

SMALLEST = 1e-300
"""The least deviation that is not zero. Its inverse is finite."""
LARGEST = float(np.finfo(np.float64).max)

_INFINITY = 0x7FF << 52  # its bits
_CELLS_PER_TASK = 1 << 19


class Columns(NamedTuple):
    """Addresses, since a kernel cannot take a tuple of any length. They keep nothing alive."""

    addresses: Ints
    counts: Ints
    """Each column's categories; 0 for a number."""
    rows: int

    @classmethod
    def of(cls, data: Data) -> "Columns":
        """Good for as long as `data` lives."""

        def build(origin: Data) -> tuple[Columns, list[Floats]]:
            held = [np.ascontiguousarray(each, np.float64) for each in origin.columns]
            addresses = np.fromiter(map(_address, held), np.int64)
            return cls(addresses, np.array(origin.shape.categories, np.int64), origin.rows), held

        return data.view("columns", build)[0]


@kernel
def _address(values: Floats) -> int:
    """Several times quicker than asking NumPy."""
    return values.ctypes.data


@instruction(types.CPointer(types.float64), WHOLE)
def _pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, ir.DoubleType().as_pointer())


@kernel
def column_of(columns: Columns, index: int) -> Floats:
    values: Floats = carray(_pointer(columns.addresses[index]), columns.rows)
    return values


@inlined
def standardised(value: float, mean: float, deviation: float, farthest: float) -> float:
    """Zero for an unknown value, and throughout a constant column."""
    z = (value / 2 - mean / 2) * (2 / deviation if deviation else 0.0)  # halves cannot overflow
    return 0.0 if np.isnan(z) else min(max(z, -farthest), farthest)


def measure(data: Data, run: Run) -> Floats:
    """`[mean or deviation or 1 if some are missing, input]`; all zero for a category."""
    columns, found = Columns.of(data), np.zeros((3, data.shape.inputs))

    def some(inputs: slice) -> None:
        _measure(columns, inputs.start, inputs.stop, data.weights, found)

    in_pieces(some, data.shape.inputs, _CELLS_PER_TASK / max(data.rows, 1), run)
    return found


@kernel
def _measure(columns: Columns, start: int, end: int, weights: Floats, found: Floats) -> None:
    for j in range(start, end):
        if not columns.counts[j]:
            values, holes = column_of(columns, j), 0
            found[0, j], found[1, j] = moments_of(values, weights)
            for row in range(values.size):
                holes += np.isnan(values[row])
            found[2, j] = holes > 0


@inlined
def _ordered(bits: Any) -> Any:
    """A float's bits as an integer that sorts as it does, and back. Integer minima vectorise."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@kernel
def span_of(values: Floats, weights: Floats) -> tuple[float, float]:
    """The least and the greatest known value that has weight; out of order if there is none."""
    least, most = _INFINITY, ~_INFINITY
    for row in range(values.size):
        known = (weights[row] > 0) & (values[row] == values[row])
        key = _ordered(np.float64(values[row]).view(np.int64))
        least = min(least, key if known else _INFINITY)
        most = max(most, key if known else ~_INFINITY)
    low = np.int64(_ordered(least)).view(np.float64)
    high = np.int64(_ordered(most)).view(np.float64)
    return low, high


@reduction
def moments_of(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the deviation. Sums run in units of the values' size, so none overflows."""
    low, high = span_of(values, weights)
    if not low < high:
        return low if low == high else 0.0, 0.0
    unit = 2.0 ** -np.floor(np.log2(max(-low, high, SMALLEST)) - 1)
    total = first = second = 0.0
    for row in range(values.size):
        known = (weights[row] > 0) & (values[row] == values[row])
        total += weights[row] * known
        first += weights[row] * (values[row] * unit if known else 0.0)
    mean = first / total
    for row in range(values.size):
        known = (weights[row] > 0) & (values[row] == values[row])
        gap = values[row] * unit - mean if known else 0.0
        second += weights[row] * (gap * gap)
    deviation = min(np.sqrt(second / total) / unit, LARGEST)
    return min(max(mean / unit, low), high), deviation if deviation >= SMALLEST else 0.0
