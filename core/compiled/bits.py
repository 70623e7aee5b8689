"""Processor instructions that Numba has no function for."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic


def _lowest_bit(_context: Any, word: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.uint64(types.uint64), emit


lowest_bit: Callable[[Any], Any] = intrinsic(_lowest_bit)
"""The position of the lowest set bit of a 64-bit word, which must not be zero."""
