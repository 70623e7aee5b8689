"""Long runs of JSON values as columns, without a Python object for each value.

It takes only what programs write: plain values, parted by the same bytes row after row. It gives
up on anything else, which is then left to the JSON parser.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from core.arrays import Array, Floats, Ints
from core.compiled import inlined, kernel, signed, unsigned
from core.data.cells import Column, Distinct

_QUOTE, _BACKSLASH, _MINUS, _PLUS, _POINT, _ZERO, _E = b'"\\-+.0e'
_NULL = tuple(b"null")
_TENS = 10.0 ** np.arange(23)  # all exact
_OTHER, _LONG = np.inf, -np.inf
"""In place of a value: one that is no number, and a number that takes care to round."""


class Scan(NamedTuple):
    text: Array
    starts: Ints
    """`[column, row]`, as are the rest."""
    ends: Ints
    numbers: Floats

    def column(self, place: int, as_numbers: bool) -> Column:
        """Raises `orjson.JSONDecodeError` for a cell that is no JSON value."""
        numbers = self.numbers[place]
        if as_numbers and not (numbers == _OTHER).any():
            if (long := np.flatnonzero(numbers == _LONG)).size:
                numbers[long] = self._texts(place, long).cast(pa.string()).cast(pa.float64())
            if not np.isinf(numbers).any():
                return pa.array(numbers)
        coded = self._texts(place, np.arange(len(numbers))).dictionary_encode()
        cells = orjson.loads(b"[%b]" % b",".join(coded.dictionary.to_pylist()))
        return Distinct(cells, coded.indices.to_numpy())

    def _texts(self, place: int, rows: Ints) -> pa.Array:
        buffers = _gather(self.text, self.starts[place][rows], self.ends[place][rows])
        return pa.Array.from_buffers(pa.binary(), len(rows), [None, *map(pa.py_buffer, buffers)])


def scan(body: bytes, start: int, gaps: Sequence[bytes], most_rows: int) -> Scan:
    """The whole rows from `start` on, in each of which `gaps[j]` follows cell `j`.

    The last gap leads to the next row, so the last row lacks it.
    """
    text, joined = np.frombuffer(body, np.uint8), b"".join(gaps)
    room = min(most_rows, (len(body) - start) // (len(joined) + len(gaps)) + 1)
    starts, ends = np.empty((2, len(gaps), room), np.int32)
    numbers = np.empty((len(gaps), room))
    edges = np.cumsum([0, *map(len, gaps)])
    rows = _scan(
        text[: 2**31 - 1], start, np.frombuffer(joined, np.uint8), edges, starts, ends, numbers
    )
    if 2 * rows < room:  # give the room back
        return Scan(text, starts[:, :rows].copy(), ends[:, :rows].copy(), numbers[:, :rows].copy())
    return Scan(text, starts[:, :rows], ends[:, :rows], numbers[:, :rows])


@kernel
def _scan(
    text: Array, at: int, gaps: Array, edges: Ints, starts: Ints, ends: Ints, numbers: Floats
) -> int:
    columns, room = numbers.shape
    for row in range(room):
        for column in range(columns):
            value, end = _value(text, at)
            if end == at or end >= text.size:
                return row
            starts[column, row], ends[column, row], numbers[column, row] = at, end, value
            first, size = edges[column], edges[column + 1] - edges[column]
            differs = 1 if end + size > text.size else 0
            for each in range(0 if differs else size):
                differs |= text[unsigned(end + each)] ^ gaps[unsigned(first + each)]
            if differs:
                return row + 1 if column == columns - 1 else row
            at = end + size
    return signed(room)


@inlined
def _byte(text: Array, at: int) -> int:
    return signed(text[unsigned(at)]) if at < text.size else 0


@inlined
def _digits(text: Array, at: int, whole: int) -> tuple[int, int]:
    """`whole` with these digits after its own, kept from overflowing; and where they end."""
    digit = _byte(text, at) - _ZERO
    while digit >= 0 and digit <= 9:
        whole, at = min(whole * 10 + digit, 2**54), at + 1
        digit = _byte(text, at) - _ZERO
    return whole, at


@inlined
def _value(text: Array, start: int) -> tuple[float, int]:
    """A value and its end, which is `start` if there is no plain value.

    Digits that a float holds exactly, times or over an exact power of ten, are rounded once and
    so correctly (Clinger 1990).
    """
    lead = _byte(text, start)
    first = start + (lead == _MINUS)
    whole, at = _digits(text, first, 0)
    if at == first:
        return _word(text, start, lead)
    valid, power = at == first + 1 or _byte(text, first) != _ZERO, 0
    if _byte(text, at) == _POINT:
        whole, end = _digits(text, at + 1, whole)
        valid, power, at = valid and end > at + 1, at + 1 - end, end
    if _byte(text, at) | 32 == _E:
        sign = _byte(text, at + 1)
        first = at + 1 + (sign in (_MINUS, _PLUS))
        exponent, at = _digits(text, first, 0)
        valid, power = valid and at > first, power + (-exponent if sign == _MINUS else exponent)
    if whole > 2**53 or abs(power) >= _TENS.size:
        return _LONG, at if valid else start
    value = whole / _TENS[-power] if power < 0 else whole * _TENS[power]
    return -value if lead == _MINUS else value, at if valid else start


@inlined
def _word(text: Array, start: int, lead: int) -> tuple[float, int]:
    """Text, `true`, `false` or `null`. Only its end is found here; the parser judges the rest."""
    at = start + 1
    if lead == _QUOTE:
        while at < text.size and text[unsigned(at)] != _QUOTE:
            at += 2 if text[unsigned(at)] == _BACKSLASH else 1
        return _OTHER, at + 1
    at = start
    while ord("a") <= _byte(text, at) <= ord("z"):
        at += 1
    is_null = at == start + 4
    for each in range(4):
        is_null &= _byte(text, start + each) == _NULL[each]
    return np.nan if is_null else _OTHER, at


@kernel
def _gather(text: Array, starts: Ints, ends: Ints) -> tuple[Ints, Array]:
    """Some spans of the text end to end, as an Arrow array's offsets and bytes."""
    offsets = np.zeros(starts.size + 1, np.int32)
    for row in range(starts.size):
        offsets[row + 1] = offsets[row] + ends[row] - starts[row]
    joined = np.empty(offsets[-1], np.uint8)
    for row in range(starts.size):
        for each in range(ends[row] - starts[row]):
            joined[unsigned(offsets[row] + each)] = text[unsigned(starts[row] + each)]
    return offsets, joined
