"""A vector of float32 that a kernel keeps in registers. LLVM splits it to fit any processor.

Every lane is computed alone, so a row's result cannot depend on its neighbours, as it may in BLAS.
Arrays are C-ordered, and are addressed by a flat position that nothing checks.
"""

from typing import Any

from llvmlite import ir
from numba import types

from core.compiled.instruction import ARRAY, NOTHING, WHOLE, Vector, instruction
from core.compiled.maths import emit_address, emit_exp, emit_fma, emit_repeat

WIDTH = 64

_SINGLES = ir.VectorType(ir.FloatType(), WIDTH)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_LANES, _REAL = Vector(ir.FloatType(), WIDTH), types.float32


def _repeat(builder: Any, value: Any) -> Any:
    return emit_repeat(builder, value, WIDTH)


repeat = instruction(_LANES, _REAL)(_repeat)
exp = instruction(_LANES, _LANES)(emit_exp)
fma = instruction(_LANES, _LANES, _LANES, _LANES)(emit_fma)
times = instruction(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fmul(a, b))
minus = instruction(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fsub(a, b))


@instruction(_LANES, _LANES, _REAL)
def clip(builder: Any, x: Any, limit: Any) -> Any:
    for sign, bound in ((">", limit), ("<", builder.fneg(limit))):
        bounds = _repeat(builder, bound)
        x = builder.select(builder.fcmp_ordered(sign, x, bounds), bounds, x)
    return x


@instruction(_LANES, _LANES, _LANES, _LANES, _LANES)
def add_if_equal(builder: Any, total: Any, amount: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", a, b), builder.fadd(total, amount), total)


@instruction(_LANES, ARRAY, WHOLE)
def load(builder: Any, singles: Any, at: Any) -> Any:
    return builder.load(emit_address(builder, singles, at, _SINGLES), align=4)


@instruction(NOTHING, ARRAY, WHOLE, _LANES)
def store(builder: Any, singles: Any, at: Any, x: Any) -> None:
    builder.store(x, emit_address(builder, singles, at, _SINGLES), align=4)


@instruction(NOTHING, ARRAY, WHOLE, types.float64, _LANES)
def add_to(builder: Any, doubles: Any, at: Any, factor: Any, x: Any) -> None:
    """Add `factor * x` in double precision: sums over support vectors cancel heavily."""
    address = emit_address(builder, doubles, at, _DOUBLES)
    product = builder.fmul(_repeat(builder, factor), builder.fpext(x, _DOUBLES), flags=["contract"])
    total = builder.fadd(builder.load(address, align=8), product, flags=["contract"])
    builder.store(total, address, align=8)
