"""BLAS for kernels. `np.dot` cannot add to a result or use a symmetry, and is slow to compile.

Matrices are C-ordered float64. BLAS reads each as its transpose, so its operands are swapped.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core.cgutils import alloca_once_value, get_or_insert_function
from numba.extending import get_cython_function_address

from core.arrays import Floats
from core.compiled import step
from core.compiled.instruction import ARRAY, NOTHING, instruction

_KINDS = {"c": types.int8, "i": types.int32, "d": types.float64, "a": ARRAY}
_PLAIN, _TURNED, _UPPER = b"NTU"


def _routine(name: str, kinds: str) -> Callable[..., None]:
    symbol = f"fityard_{name}"
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_blas", name))

    def emit(builder: Any, *values: Any) -> None:
        pointers = [
            value if kind == "a" else alloca_once_value(builder, value)
            for kind, value in zip(kinds, values, strict=True)
        ]
        signature = ir.FunctionType(ir.VoidType(), [each.type for each in pointers])
        builder.call(get_or_insert_function(builder.module, signature, symbol), pointers)

    return instruction(NOTHING, *(_KINDS[kind] for kind in kinds))(emit)


_gemv = _routine("dgemv", "ciidaiaidai")
_gemm = _routine("dgemm", "cciiidaiaidai")
_syrk = _routine("dsyrk", "cciidaidai")


@step
def add_product(out: Floats, lines: Floats, matrix: Floats, turned: bool) -> None:
    """`out += lines @ matrix`, or times its transpose. Lines may be longer than needed."""
    (high, wide), how = matrix.shape, _TURNED if turned else _PLAIN
    if len(lines) == 1:
        _gemv(how, wide, high, 1.0, matrix, wide, lines, 1, 1.0, out, 1)
    else:
        size, depth = (high, wide) if turned else (wide, high)
        count, given, found = len(lines), lines.shape[1], out.shape[1]
        _gemm(how, _PLAIN, size, count, depth, 1.0, matrix, wide, lines, given, 1.0, out, found)


@step
def add_square(out: Floats, matrix: Floats) -> None:
    """Add `matrix @ matrix.T` to the lower triangle of the top left corner of `out`."""
    high, wide = matrix.shape
    _syrk(_UPPER, _TURNED, high, wide, 1.0, matrix, wide, 1.0, out, out.shape[1])
