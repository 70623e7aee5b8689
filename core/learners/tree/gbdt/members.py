"""A leaf's rows as a bit for each row of the table, so that a test takes 64 rows at once."""

from typing import Any

from llvmlite import ir
from numba import types

from core.arrays import Array, Ints
from core.compiled import inlined, signed, step, unsigned
from core.compiled.bits import lowest_bit, ones
from core.compiled.instruction import ARRAY, NOTHING, WHOLE, has_feature, instruction
from core.compiled.maths import emit_address, emit_call, emit_repeat

WORD = 64
_BYTES = ir.VectorType(ir.IntType(8), WORD)
_COMPRESSES = has_feature("avx512vbmi2")
_MOST_EDGES = 32  # with more, it is quicker to look up each row


@instruction(types.uint64, ARRAY, WHOLE, types.uint8, types.uint8)
def within(builder: Any, bins: Any, at: Any, low: Any, count: Any) -> Any:
    """A bit for each of 64 bytes that is among the `count` from `low`."""
    values = builder.load(emit_address(builder, bins, at, _BYTES), align=1)
    values = builder.sub(values, emit_repeat(builder, low, WORD))
    found = builder.icmp_unsigned("<", values, emit_repeat(builder, count, WORD))
    return builder.bitcast(found, ir.IntType(WORD))


def _writer(count: int) -> Any:
    """An instruction that writes `first` plus the place of each of a word's first set bits."""

    def emit(builder: Any, rows: Any, at: Any, word: Any, first: Any) -> None:
        flags = builder.bitcast(word, ir.VectorType(ir.IntType(1), WORD))
        given = _BYTES(list(range(WORD))), flags, _BYTES(None)
        places = emit_call(builder, "llvm.experimental.vector.compress.v64i8", _BYTES, *given)
        kind = ir.VectorType(first.type, count)
        places = builder.zext(
            builder.shuffle_vector(places, places, kind(list(range(count)))), kind
        )
        found = builder.add(places, emit_repeat(builder, first, count))
        builder.store(found, emit_address(builder, rows, at, kind), align=4)

    return instruction(NOTHING, ARRAY, WHOLE, types.uint64, types.uint32)(emit)


_write_few, _write_all = _writer(16), _writer(WORD)


@step
def listed(members: Array, among: Array, words: slice, rows: Ints) -> int:
    """Write the rows that are in both sets, and return their count. `rows` needs `WORD` more."""
    count = 0
    for at in range(words.start, words.stop):
        word, first = members[unsigned(at)] & among[unsigned(at)], at * WORD
        end = count + ones(word)
        if _COMPRESSES:
            _write_few(rows, count, word, first)
            if end > count + 16:
                _write_all(rows, count, word, first)
        else:
            while True:  # four at a time, or the processor would guess wrong at every word
                for each in range(4):
                    rows[unsigned(count + each)] = first + signed(lowest_bit(word))
                    word &= word - unsigned(1)
                count += 4
                if not word:
                    break
        count = end
    return count


@step
def mark(
    bins: Array, sides: Array, members: Array, words: slice, found: Array, spare: Ints
) -> None:
    """Set a member's bit in `found` to the side that its bin goes to.

    Between each two `edges` lies a run of bins whose side is not that of the last.
    """
    edges, count, before = spare, 0, unsigned(sides[-1])
    for start in range(0, sides.size, WORD):
        word = within(sides, start, 1, 1)
        changes, before = word ^ (word << unsigned(1) | before), word >> unsigned(WORD - 1)
        while changes:
            edges[count], count = start + signed(lowest_bit(changes)), count + 1
            changes &= changes - unsigned(1)
    whole = found[words.start : min(words.stop, bins.size // WORD) if count <= _MOST_EDGES else 0]
    whole[:] = -signed(sides[-1])
    for edge in range(0, count, 2):
        low, size = edges[edge], edges[edge + 1] - edges[edge]
        for at in range(whole.size):
            whole[at] ^= within(bins, (words.start + at) * WORD, low, size)
    words = slice(words.start + whole.size, words.stop)
    found[words] = 0
    for row in spare[: listed(members, members, words, spare)]:
        found[row >> 6] |= unsigned(sides[bins[row]]) << unsigned(row & 63)


@inlined
def divide(members: Array, found: Array, among: Array) -> tuple[int, int]:
    """Leave in `found` only members, and the others in `members`. Count each within `among`."""
    first = second = 0
    for at in range(members.size):
        members[at], found[at] = members[at] & ~found[at], members[at] & found[at]
        first, second = first + ones(members[at] & among[at]), second + ones(found[at] & among[at])
    return first, second
