"""Functions that vectorise inside a kernel, where Numba would call the C library once a value."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from core.compiled.instruction import instruction

_LIMIT = 87.0  # within it, both the result and its reciprocal are normal float32 numbers
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in a float32's low bits
_ROUNDER_BITS = 0x4B400000
_LN2_HIGH = 355 / 512  # so short that its product with any exponent is exact


def emit_repeat(builder: Any, value: Any, count: int) -> Any:
    """Code for a vector of `count` copies of a value."""
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(0))


def emit_address(builder: Any, start: Any, offset: Any, vector: Any) -> Any:
    """Code for a pointer to a `vector` that lies `offset` values after `start`."""
    return builder.bitcast(builder.gep(start, [offset]), vector.as_pointer())


def emit_call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Code that calls one of LLVM's own functions."""
    signature = ir.FunctionType(result, [each.type for each in values])
    return builder.call(get_or_insert_function(builder.module, signature, name), values)


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Code for `a * b + c` on float32 values or vectors, fused where the processor can."""
    suffix = f"v{a.type.count}f32" if isinstance(a.type, ir.VectorType) else "f32"
    return emit_call(builder, f"llvm.fmuladd.{suffix}", a.type, a, b, c)


def emit_exp(builder: Any, x: Any) -> Any:
    """Code for `exp` of a float32 value or vector: x = k·ln 2 + r, and then 2^k · series(r)."""
    real, whole = x.type, ir.IntType(32)
    if isinstance(real, ir.VectorType):
        whole = ir.VectorType(whole, real.count)
    x = builder.select(builder.fcmp_ordered("<", x, real(-_LIMIT)), real(-_LIMIT), x)
    x = builder.select(builder.fcmp_ordered(">", x, real(_LIMIT)), real(_LIMIT), x)
    rounded = emit_fma(builder, x, real(1 / math.log(2)), real(_ROUNDER))
    k = builder.sub(builder.bitcast(rounded, whole), whole(_ROUNDER_BITS))
    for part in (_LN2_HIGH, math.log(2) - _LN2_HIGH):
        x = emit_fma(builder, builder.sitofp(k, real), real(-part), x)
    series = real(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = emit_fma(builder, series, x, real(1 / math.factorial(power)))
    scale = builder.shl(builder.add(k, whole(127)), whole(23))
    return builder.fmul(series, builder.bitcast(scale, real))


exp = instruction(types.float32, types.float32)(emit_exp)
"""e^x as float32, for kernels only, with a relative error under 3e-7.

x is first held to [-87, 87], so the result is never zero, subnormal or infinite. NaN stays NaN.
"""
