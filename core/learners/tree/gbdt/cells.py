"""Histograms, eight cells at a time. A cell is a sum of amounts, as in `splitting`."""

from typing import Any

from llvmlite import ir

from core.arrays import Ints
from core.compiled import inlined, unsigned
from core.compiled.instruction import ARRAY, NOTHING, WHOLE, Vector, instruction
from core.compiled.maths import emit_address, emit_call, emit_repeat

GROUP = 8
_EIGHT = Vector(ir.IntType(64), GROUP)
_LANES = ir.VectorType(ir.IntType(32), GROUP)

_repeat = instruction(_EIGHT, WHOLE)(lambda builder, value: emit_repeat(builder, value, GROUP))
_plus = instruction(_EIGHT, _EIGHT, _EIGHT)(lambda builder, a, b: builder.add(a, b))
_minus = instruction(_EIGHT, _EIGHT, _EIGHT)(lambda builder, a, b: builder.sub(a, b))


@instruction(_EIGHT, ARRAY, WHOLE)
def _load(builder: Any, cells: Any, at: Any) -> Any:
    return builder.load(emit_address(builder, cells, at, _EIGHT.code), align=8)


@instruction(NOTHING, ARRAY, WHOLE, _EIGHT)
def _store(builder: Any, cells: Any, at: Any, x: Any) -> None:
    builder.store(x, emit_address(builder, cells, at, _EIGHT.code), align=8)


@instruction(WHOLE, _EIGHT)
def _sum(builder: Any, x: Any) -> Any:
    return emit_call(builder, f"llvm.vector.reduce.add.v{GROUP}i64", x.type.element, x)


@instruction(_EIGHT, _EIGHT)
def _running(builder: Any, x: Any) -> Any:
    for shift in (1, 2, 4):
        lanes = _LANES([GROUP - shift + lane for lane in range(GROUP)])
        x = builder.add(x, builder.shuffle_vector(x.type(None), x, lanes))
    return x


@instruction(_EIGHT, _EIGHT)
def _last(builder: Any, x: Any) -> Any:
    return builder.shuffle_vector(x, x, _LANES([GROUP - 1] * GROUP))


@inlined
def total_of(cells: Ints, start: int, end: int) -> int:
    total = _repeat(0)
    for at in range(start, end, GROUP):
        total = _plus(total, _load(cells, at))
    return int(_sum(total))


@inlined
def accumulate(counts: Ints, start: int, end: int, sums: Ints, rest: Ints) -> None:
    """Move a column's counts to `sums` as running sums, and take those off `rest`, if any.

    Running sums subtract as plain ones do, so that turns a parent's into its other child's.
    """
    before = zero = _repeat(0)
    for at in range(start, end, GROUP):
        own = _running(_load(counts, at))
        running, before = _plus(before, own), _plus(before, _last(own))
        _store(counts, at, zero)
        _store(sums, at, running)
        if rest.size:
            _store(rest, at, _minus(_load(rest, at), running))


@inlined
def fold(counts: Ints, start: int, lines: int, width: int, first: int, second: int) -> None:
    """Move a two-way table of counts to its two columns, which start at `first` and `second`."""
    end, zero = start + lines * width, _repeat(0)
    for across in range(0, width, GROUP):
        total = _load(counts, second + across)
        for at in range(start + across, end, width):
            total = _plus(total, _load(counts, at))
        _store(counts, second + across, total)
    for line in range(lines):
        total = zero
        for at in range(start + line * width, start + (line + 1) * width, GROUP):
            total = _plus(total, _load(counts, at))
            _store(counts, at, zero)
        counts[unsigned(first + line)] += _sum(total)
