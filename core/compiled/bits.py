"""Processor instructions that Numba has no function for."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from core.compiled import inlined
from core.compiled.instruction import ARRAY, NOTHING, WHOLE, instruction
from core.compiled.maths import emit_address, emit_call, emit_repeat


@inlined
def below(a: float, b: float) -> int:
    """All ones if `a < b`, and zero if not; either, for NaN.

    Taken from the sign of the difference. In a search, LLVM turns a comparison into a branch, and
    the processor's wrong guesses then take ten times as long as the work.
    """
    return int(np.float64(a - b + 0.0).view(np.int64) >> 63)  # -0.0 + 0.0 has no sign


@instruction(types.uint64, types.uint64)
def lowest_bit(builder: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word, or 64 if none is."""
    return builder.cttz(word, ir.IntType(1)(0))


@instruction(WHOLE, types.uint64)
def ones(builder: Any, word: Any) -> Any:
    """How many bits are set."""
    return builder.ctpop(word)


@instruction(types.uint64, ARRAY, WHOLE)
def occupied(builder: Any, cells: Any, start: Any) -> Any:
    """A word with a bit set for each of the 64 int64 values from `cells[start]` that is not 0."""
    block = ir.VectorType(ir.IntType(64), 64)
    values = builder.load(emit_address(builder, cells, start, block), align=8)
    return builder.bitcast(builder.icmp_unsigned("!=", values, block(None)), ir.IntType(64))


@instruction(WHOLE, ARRAY, WHOLE, types.float64)
def count_below(builder: Any, edges: Any, start: Any, value: Any) -> Any:
    """How many of the 16 float64 values from `edges[start]` are less than `value`."""
    values = emit_repeat(builder, value, 16)
    block = builder.load(emit_address(builder, edges, start, values.type), align=8)
    flags = builder.bitcast(builder.fcmp_ordered("<", block, values), ir.IntType(16))
    return builder.ctpop(builder.zext(flags, ir.IntType(64)))


@instruction(NOTHING, ARRAY, WHOLE)
def prefetch(builder: Any, array: Any, at: Any) -> None:
    """Start to bring `array[at]` into the cache. It may lie past the end."""
    address, options = (
        emit_address(builder, array, at, ir.IntType(8)),
        map(ir.IntType(32), (0, 3, 1)),
    )
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *options)
