"""Processor instructions that Numba has no function for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from core.compiled import inlined


@inlined
def below(a: float, b: float) -> int:
    """All ones if `a < b`, and zero if not; either, for NaN.

    Taken from the sign of the difference. In a search, LLVM turns a comparison into a branch, and
    the processor's wrong guesses then take ten times as long as the work.
    """
    return int(np.float64(a - b + 0.0).view(np.int64) >> 63)  # -0.0 + 0.0 has no sign


def _lowest_bit(_context: Any, word: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.uint64(types.uint64), emit


lowest_bit: Callable[[Any], Any] = intrinsic(_lowest_bit)
"""The position of the lowest set bit of a 64-bit word, which must not be zero."""


def _occupied(_context: Any, cells: Any, _start: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(ir.IntType(64), 64)
        data = context.make_array(cells)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), block.as_pointer())
        flags = builder.icmp_unsigned("!=", builder.load(pointer, align=8), block(None))
        return builder.bitcast(flags, ir.IntType(64))

    return types.uint64(cells, types.int64), emit


occupied: Callable[[Any, Any], Any] = intrinsic(_occupied)
"""A word with a bit set for each of the 64 int64 values from `cells[start]` that is not zero."""
