"""`exp` and `log` of float64 that vectorise, where Numba would call the C library once a value."""

import math

import numpy as np

from core.compiled import inlined

_LEAST = -600.0  # above it, a result's products with ordinary numbers are not slow subnormals
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in a float64's low bits
_ROUNDER_BITS, _ONE_BITS, _ROOT_HALF_BITS = (
    np.array([_ROUNDER, 1, 0.5**0.5]).view(np.int64).tolist()
)
_LN2 = math.log(2)


@inlined
def exp(x: float) -> float:
    """e^x for x up to 700, within 1e-13 of its size. Zero below -600."""
    rounded = x * (1 / _LN2) + _ROUNDER
    scale = np.int64((np.float64(rounded).view(np.int64) << 52) + _ONE_BITS).view(np.float64)
    r = x - (rounded - _ROUNDER) * _LN2
    r2 = r * r
    low = 1 + r + r2 * (1 / 2 + r * (1 / 6))  # in three parts, so that none waits for another
    middle = 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
    high = 1 / 40320 + r * (1 / 362880) + r2 * (1 / 3628800 + r * (1 / 39916800))
    value = (low + r2 * r2 * (middle + r2 * r2 * high)) * scale
    return value if x > _LEAST else 0.0


@inlined
def log(x: float) -> float:
    """Of a positive, normal number: x = 2^k · m with m near 1, whose log is a quick series."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    ratio, whole = (m - 1) / (m + 1), np.int64(k + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    s = ratio * ratio
    low = 2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7)))
    high = 2 / 9 + s * (2 / 11 + s * (2 / 13 + s * (2 / 15 + s * (2 / 17))))
    return float(whole * _LN2 + ratio * (low + (s * s) * (s * s) * high))
