"""A vector of float32 that a kernel keeps in registers. LLVM splits it to fit any processor.

Every lane is computed alone, so a row's result cannot depend on its neighbours, as it may in BLAS.
Arrays are C-ordered, and are addressed by a flat position that nothing checks.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from core.compiled.maths import emit_address, emit_exp, emit_fma, emit_repeat

WIDTH = 64

_SINGLES = ir.VectorType(ir.FloatType(), WIDTH)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SINGLES))
_LANES, _REAL, _AT = _Lanes("Lanes"), types.float32, types.int64


def _instruction(result: Any, *wanted: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable in kernels. `None` wants an array, as its data."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for index, (given, want) in enumerate(zip(signature.args[0], wanted, strict=True)):
                value = builder.extract_value(packed[0], index)
                if want is None:
                    values.append(context.make_array(given)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, given, want))
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else emitted

        def typed(_context: Any, *given: Any) -> tuple[Any, Callable[..., Any]]:
            return result(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typed)  # type: ignore[no-any-return]

    return define


def _repeat(builder: Any, value: Any) -> Any:
    return emit_repeat(builder, value, WIDTH)


repeat = _instruction(_LANES, _REAL)(_repeat)
exp = _instruction(_LANES, _LANES)(emit_exp)
fma = _instruction(_LANES, _LANES, _LANES, _LANES)(emit_fma)
times = _instruction(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fmul(a, b))
minus = _instruction(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fsub(a, b))


@_instruction(_LANES, _LANES, _REAL)
def clip(builder: Any, x: Any, limit: Any) -> Any:
    for sign, bound in ((">", limit), ("<", builder.fneg(limit))):
        bounds = _repeat(builder, bound)
        x = builder.select(builder.fcmp_ordered(sign, x, bounds), bounds, x)
    return x


@_instruction(_LANES, _LANES, _LANES, _LANES, _LANES)
def add_if_equal(builder: Any, total: Any, amount: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", a, b), builder.fadd(total, amount), total)


@_instruction(_LANES, None, _AT)
def load(builder: Any, singles: Any, at: Any) -> Any:
    return builder.load(emit_address(builder, singles, at, _SINGLES), align=4)


@_instruction(types.none, None, _AT, _LANES)
def store(builder: Any, singles: Any, at: Any, x: Any) -> None:
    builder.store(x, emit_address(builder, singles, at, _SINGLES), align=4)


@_instruction(types.none, None, _AT, types.float64, _LANES)
def add_to(builder: Any, doubles: Any, at: Any, factor: Any, x: Any) -> None:
    """Add `factor * x` in double precision: sums over support vectors cancel heavily."""
    address = emit_address(builder, doubles, at, _DOUBLES)
    product = builder.fmul(_repeat(builder, factor), builder.fpext(x, _DOUBLES), flags=["contract"])
    total = builder.fadd(builder.load(address, align=8), product, flags=["contract"])
    builder.store(total, address, align=8)
