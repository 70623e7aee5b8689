"""Picking the numbers that are not zero out of an array, eight at a time."""

from typing import Any

from llvmlite import ir

from core.compiled.instruction import ARRAY, WHOLE, has_feature, instruction
from core.compiled.maths import emit_address, emit_call, emit_repeat

WIDTH = 8
NATIVE = has_feature("avx512vl")
"""Whether the processor has the instruction. Without it, a plain loop is quicker."""


@instruction(WHOLE, ARRAY, WHOLE, ARRAY, ARRAY, WHOLE)
def take_nonzero(
    builder: Any, source: Any, start: Any, places: Any, values: Any, count: Any
) -> Any:
    """Of the `WIDTH` 64-bit numbers from `source[start]`, move those with any bit set to
    `values[count:]`, and their uint32 positions to `places[count:]`. Returns the new count.
    """
    words, halves = (ir.VectorType(ir.IntType(bits), WIDTH) for bits in (64, 32))
    found = builder.load(address := emit_address(builder, source, start, words), align=8)
    builder.store(words(None), address, align=8)
    flags = builder.icmp_unsigned("!=", found, words(None))
    firsts = emit_repeat(builder, builder.trunc(start, halves.element), WIDTH)
    for array, vector in ((places, builder.add(firsts, halves([*range(WIDTH)]))), (values, found)):
        kind = vector.type
        name = f"llvm.experimental.vector.compress.v{WIDTH}{kind.element}"
        packed = emit_call(builder, name, kind, vector, flags, kind(ir.Undefined))
        builder.store(packed, emit_address(builder, array, count, kind), align=4)
    taken = builder.ctpop(builder.bitcast(flags, ir.IntType(WIDTH)))
    return builder.add(count, builder.zext(taken, count.type))
