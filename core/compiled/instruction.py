"""Giving kernels an operation that Numba lacks, written as LLVM code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

ARRAY = None
"""An argument that is a C-ordered array, and arrives as the address of its data."""
WHOLE, NOTHING = types.int64, types.none


def has_feature(name: str) -> bool:
    """Whether the processor that kernels are compiled for has a feature, by LLVM's name."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class Vector(types.Type):  # type: ignore[misc]
    """The type of several values that a kernel keeps in registers, which LLVM splits to fit."""

    def __init__(self, element: Any, count: int) -> None:
        self.code = ir.VectorType(element, count)
        super().__init__(str(self.code))


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.code))


def instruction(result: Any, *wanted: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable in kernels, with arguments of the `wanted` types."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for index, (given, want) in enumerate(zip(signature.args[0], wanted, strict=True)):
                value = builder.extract_value(packed[0], index)
                if want is ARRAY:
                    values.append(context.make_array(given)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, given, want))
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is NOTHING else emitted

        def typed(_context: Any, *given: Any) -> tuple[Any, Callable[..., Any]]:
            return result(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typed)  # type: ignore[no-any-return]

    return define
