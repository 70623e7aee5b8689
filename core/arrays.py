"""The array types that pass between the parts of the core, and two helpers for them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Record = Any
"""One element of an array with named fields."""


def finite(values: Floats) -> list[float | None]:
    """As JSON, which has no infinity and no NaN."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
