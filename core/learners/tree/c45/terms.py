"""f(w) = w log2 w, the one function that entropies are made of, several times faster than libm."""

from functools import lru_cache

import numpy as np

from core.arrays import Floats
from core.compiled import inlined, signed, step, unsigned

SMALL = 1e-6
"""J48 takes numbers this close to be equal."""

_CENTRES = 1 + (np.arange(256) + 0.5) / 256
_INVERSES, _LOGS = 1 / _CENTRES, np.log2(_CENTRES)
_C1, _C2, _C3, _C4 = (1 / (k * np.log(2)) for k in (1, -2, 3, -4))


def whole_terms(total: float) -> Floats:
    """f of the whole numbers, up to at least `total` or to about a million."""
    return _whole_terms(min(int(total + 2).bit_length(), 20))


@lru_cache(maxsize=4)
def _whole_terms(bits: int) -> Floats:
    whole = np.arange(1 << bits, dtype=np.float64)
    whole[1:] *= np.log2(whole[1:])
    return whole


@inlined
def term(table: Floats, weight: float) -> float:
    """Looked up in `table`, which must then cover the weight; or, if it is empty, computed.

    log2 is the exponent, plus the log of the nearest of 256 mantissas, plus four terms of a
    series for the rest. Its error is under 1e-14.
    """
    if table.size:
        return float(table[unsigned(signed(weight))])
    weight = weight if weight >= SMALL else 0.0
    bits = np.float64(weight).view(np.int64)
    nearest = unsigned((bits >> 44) & 255)
    mantissa = np.int64(bits & ((1 << 52) - 1) | (1023 << 52)).view(np.float64)
    r = mantissa * _INVERSES[nearest] - 1
    series = r * (_C1 + r * _C2) + r * r * r * (_C3 + r * _C4)
    return float(weight * ((bits >> 52) - 1023 + _LOGS[nearest] + series))


@step
def covers(table: Floats, weights: Floats, total: float) -> bool:
    """Whether `table` has every sum of these weights, whose total may be a little off."""
    whole = total + 1 < table.size
    for i in range(weights.size):
        whole &= weights[i] == np.floor(weights[i])
    return whole
