"""The options that every kernel is compiled with.

Kernels are serial and release the GIL: threads, progress and deadlines belong to the Python
around them. They take arrays, scalars and named tuples, and check no bounds.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from core.compiled.loading import LightCache

F = TypeVar("F", bound=Callable[..., Any])

signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
"""Casts for kernels. An unsigned index is spared the test for counting from the end."""


def _compile(function: F, **options: object) -> F:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = LightCache(function)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile with strict arithmetic. (Left unset, `fastmath` is inherited from the caller.)"""
    return _compile(function, fastmath=False, _nrt=True)


def step(function: F) -> F:
    """Compile a small part of a kernel that allocates nothing and returns no array.

    It runs without reference counting, which otherwise costs more than such a part's own work.
    """
    return _compile(function, fastmath=False, _nrt=False, no_cpython_wrapper=True)


def reduction(function: F) -> F:
    """Compile so that sums may be reordered, which lets them vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "nsz", "contract"}, _nrt=True)


def inlined(function: F) -> F:
    """Compile a `step` into each of its callers, for one so small that a call would cost more."""
    return _compile(function, fastmath=False, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def pasted(function: F) -> F:
    """Compile only as part of its one caller. Each other level compiles all below it again."""
    return _compile(function, inline="always")
