"""Matrix products whose every entry is one chain of multiply-adds, in order.

An entry therefore has the same bits however the rows are batched or shared among threads,
which BLAS does not promise; and small products are spared its packing.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from core.arrays import Array
from core.compiled import step
from core.compiled.instruction import ARRAY, NOTHING, WHOLE, has_feature, instruction
from core.compiled.maths import emit_address, emit_fma, emit_repeat

LANES = 16
"""Matrices are flat float32 arrays whose rows are padded to a multiple of this."""
ROWS = 8
"""Products are fastest on a multiple of this many rows."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(64)


def _vector_at(builder: Any, start: Any, offset: Any) -> Any:
    return emit_address(builder, start, offset, _VECTOR)


def _tile(rows: int, vectors: int) -> Callable[..., None]:
    """An instruction for `rows` by `vectors * LANES` entries of a product, summed in registers."""

    def emit(builder: Any, *given: Any) -> None:
        out, a, b = (builder.gep(given[i], [given[i + 1]]) for i in (0, 2, 4))
        a_row, a_step, stride, depth = given[6:]

        def part(down: range, across: range) -> None:
            sums = {
                cell: cgutils.alloca_once_value(builder, _VECTOR(None))
                for cell in product(down, across)
            }
            with cgutils.for_range(builder, depth) as loop:
                column = builder.gep(a, [builder.mul(loop.index, a_step)])
                line = builder.gep(b, [builder.mul(loop.index, stride)])
                for (i, j), total in sums.items():
                    left = builder.load(builder.gep(column, [builder.mul(_INT(i), a_row)]))
                    left = emit_repeat(builder, left, LANES)
                    right = builder.load(_vector_at(builder, line, _INT(j * LANES)), align=4)
                    builder.store(emit_fma(builder, left, right, builder.load(total)), total)
            for (i, j), total in sums.items():
                at = builder.add(builder.mul(_INT(i), stride), _INT(j * LANES))
                builder.store(builder.load(total), _vector_at(builder, out, at), align=4)

        # With smaller registers, a part at a time: the same sums, and none spills to memory.
        high, wide = (rows, vectors) if has_feature("avx512f") else (4, 1)
        for i, j in product(range(0, rows, high), range(0, vectors, wide)):
            part(range(i, min(i + high, rows)), range(j, j + wide))

    return instruction(NOTHING, *[ARRAY, WHOLE] * 3, *[WHOLE] * 4)(emit)


_block, _strip, _long_line, _line = _tile(ROWS, 2), _tile(ROWS, 1), _tile(1, 2), _tile(1, 1)


@step
def multiply(
    out: Array, a: Array, steps: tuple[int, int], b: Array, stride: int, size: tuple[int, int, int]
) -> None:
    """`out = a @ b`, of `size` (rows, depth, columns). Columns are rounded up to whole vectors.

    `a[i, k]` lies at `i * steps[0] + k * steps[1]`; rows of `b` and `out` are `stride` apart.
    """
    (down, along), (rows, depth, columns) = steps, size
    whole = rows - rows % ROWS
    for j in range(0, columns, 2 * LANES):
        for i in range(0, whole, ROWS):
            if columns - j > LANES:
                _block(out, i * stride + j, a, i * down, b, j, down, along, stride, depth)
            else:
                _strip(out, i * stride + j, a, i * down, b, j, down, along, stride, depth)
        for i in range(whole, rows):
            if columns - j > LANES:
                _long_line(out, i * stride + j, a, i * down, b, j, down, along, stride, depth)
            else:
                _line(out, i * stride + j, a, i * down, b, j, down, along, stride, depth)


@instruction(NOTHING, ARRAY, WHOLE, ARRAY, WHOLE)
def add_vector(builder: Any, out: Any, out_at: Any, a: Any, a_at: Any) -> None:
    """Add `LANES` values of `a` to those of `out`."""
    to, source = _vector_at(builder, out, out_at), _vector_at(builder, a, a_at)
    total = builder.fadd(builder.load(to, align=4), builder.load(source, align=4))
    builder.store(total, to, align=4)
