"""Picking the numbers that are not zero out of an array, eight at a time."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WIDTH = 8


def _take_nonzero(
    _context: Any, source: Any, _start: Any, places: Any, values: Any, _count: Any
) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, count = arguments[1], arguments[4]
        words, halves = (ir.VectorType(ir.IntType(bits), WIDTH) for bits in (64, 32))

        def address(argument: int, at: Any, kind: Any) -> Any:
            array = context.make_array(signature.args[argument])
            data = array(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())

        found = builder.load(address(0, start, words), align=8)
        builder.store(words(None), address(0, start, words), align=8)
        flags = builder.icmp_unsigned("!=", found, words(None))
        first = builder.trunc(start, halves.element)
        first = builder.insert_element(halves(None), first, halves.element(0))
        numbers = builder.shuffle_vector(first, first, halves(None))
        for argument, vector in ((2, builder.add(numbers, halves(list(range(WIDTH))))), (3, found)):
            kind = vector.type
            compress = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(kind, [kind, flags.type, kind]),
                f"llvm.experimental.vector.compress.v{WIDTH}{kind.element}",
            )
            packed = builder.call(compress, [vector, flags, kind(ir.Undefined)])
            builder.store(packed, address(argument, count, kind), align=4)
        taken = builder.ctpop(builder.bitcast(flags, ir.IntType(WIDTH)))
        return builder.add(count, builder.zext(taken, count.type))

    return types.int64(source, types.int64, places, values, types.int64), emit


take_nonzero: Callable[[Any, int, Any, Any, int], int] = intrinsic(_take_nonzero)
"""`(source, start, places, values, count)`: of the `WIDTH` 64-bit numbers from `source[start]`,
move those that are not zero to `values[count:]`, and their uint32 positions to `places[count:]`.
Returns the new count. Both arrays are written over for `WIDTH` entries."""
