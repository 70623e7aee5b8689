"""Arrow columns as arrays of numbers."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from core.arrays import Floats, Ints
from core.compiled import kernel, unsigned

Arrow: TypeAlias = pa.Array | pa.ChunkedArray


def whole(column: Arrow) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_numbers(column: Arrow) -> Floats:
    """Numbers as they are and dates as seconds since 1970, with NaN where missing."""
    values = column.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "M":
        return as_numbers(column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / 1e6
    return np.asarray(values, np.float64)


class Factor:
    """A column as its distinct values, so that each is looked at once."""

    def __init__(self, column: Arrow) -> None:
        column = whole(column)
        if not isinstance(column, pa.DictionaryArray):
            column = column.dictionary_encode()
        indices, self._dictionary = column.indices, column.dictionary
        self._indices = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
        self._used = _first_seen(self._indices, len(self._dictionary))

    def values(self) -> list[Any]:
        """In order of first appearance, and without those of a dictionary that no row holds."""
        if len(self._dictionary) > len(self._indices):
            return list(self._dictionary.take(self._used).to_pylist())
        return list(map(self._dictionary.to_pylist().__getitem__, self._used.tolist()))

    def spread(self, numbers: Floats) -> Floats:
        """For each row, the number that is given for its value; NaN for null."""
        return _spread(self._indices, len(self._dictionary), self._used, numbers)

    def codes(self) -> Floats:
        """For each row, its position in `values`."""
        return self.spread(np.arange(len(self._used), dtype=np.float64))


@kernel
def _first_seen(indices: Ints, size: int) -> Ints:
    seen, used, found = np.zeros(size + 1, np.bool_), np.empty(size, np.int64), 0
    seen[0] = True
    for index in indices:
        if not seen[unsigned(index + 1)]:
            seen[index + 1], used[found] = True, index
            found += 1
            if found == size:
                break
    return used[:found]


@kernel
def _spread(indices: Ints, size: int, used: Ints, numbers: Floats) -> Floats:
    number_of, spread = np.full(size + 1, np.nan), np.empty(indices.size)
    for at in range(used.size):
        number_of[used[at] + 1] = numbers[at]
    for row in range(indices.size):
        spread[row] = number_of[unsigned(indices[row] + 1)]
    return spread


def framed_texts(raw: bytes | memoryview, count: int) -> pa.Array | None:
    """Binary cells that each follow their length in four bytes; None unless there are `count`."""
    offsets, cells = _unframed(np.frombuffer(raw, np.uint8), min(count, len(raw)))
    if len(offsets) != count + 1:
        return None
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(cells)]
    return pa.Array.from_buffers(pa.large_binary(), count, buffers)


@kernel
def _unframed(raw: Ints, count: int) -> tuple[Ints, Ints]:
    offsets, cells = np.zeros(count + 1, np.int64), np.empty(raw.size, np.uint8)
    at = 0
    for row in range(count):
        if at + 4 > raw.size:
            return offsets[:0], cells
        size = raw[at] | raw[at + 1] << 8 | raw[at + 2] << 16 | raw[at + 3] << 24
        at += 4
        if at + size > raw.size:
            return offsets[:0], cells
        for byte in range(size):
            cells[unsigned(offsets[row] + byte)] = raw[unsigned(at + byte)]
        at += size
        offsets[row + 1] = offsets[row] + size
    return offsets if at == raw.size else offsets[:0], cells
