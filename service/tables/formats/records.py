"""JSON records and JSON Lines. Nested objects become columns such as `address.city`."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.errors import InvalidInput, Notice
from service.tables.grid import BYTES_A_CELL, Grid, as_cells, as_text, column_names, shown
from service.tables.options import ReadAs, ReadLimits, ReadOptions

_BATCH = 1024
_LIST_TEXT = json.JSONEncoder(ensure_ascii=False).encode
_NOT_SPACE = re.compile(r"\S")
_WANTED = 'Send a list of objects, [{"a": 1}, {"a": 2}], or one object on each line.'


def read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    chunks: dict[str, list[pa.Array]] = {}
    notices: list[Notice] = []
    done = 0
    try:
        records = _records(data.decode(), read_as, options, notices)
        while batch := list(islice(records, _BATCH)):
            for number, record in enumerate(batch, done + 1):
                if not isinstance(record, dict):
                    detail = f"Record {number} is not an object. {_WANTED}"
                    raise InvalidInput("not_records", detail)
            found: dict[str, pa.Array] = {}
            for name, cells in _columns(batch, "", 1, options, limits):
                if name not in chunks:
                    chunks[name] = [pa.nulls(done, pa.string())]
                    limits.enforce("max_columns", len(chunks))
                found[name] = _joined(name, found[name], cells) if name in found else cells
            done += len(batch)
            limits.enforce("max_expanded_bytes", done * len(chunks) * BYTES_A_CELL)
            for name, column in chunks.items():
                column.append(found[name] if name in found else pa.nulls(len(batch), pa.string()))
    except json.JSONDecodeError as error:
        raise InvalidInput(
            "bad_json",
            f"The JSON breaks in line {error.lineno}, column {error.colno}: {error.msg}.",
        ) from error
    except RecursionError:
        limits.enforce("max_json_depth", limits.max_json_depth + 1)
        raise
    # A null in place of an object is no column of its own.
    parents = {name[: dot.start()] for name in chunks for dot in re.finditer(r"\.", name[:1000])}
    columns = {
        name: cells
        for name, cells in zip(chunks, map(pa.chunked_array, chunks.values()), strict=True)
        if name not in parents or cells.null_count < done
    }
    numbers = np.arange(done, dtype=np.int64) + 1
    return Grid(column_names(list(columns)), [*columns.values()], numbers, read_as, notices=notices)


def _records(
    text: str, read_as: ReadAs, options: ReadOptions, notices: list[Notice]
) -> Iterator[Any]:
    start = _skip_space(text, 0)
    if text.startswith("[", start):
        read_as.format = "json"
        return _list_items(text, start + 1)
    values = _lines(text, start)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0], dict) and options.format != "jsonl":
        lists = [
            key
            for key, value in first[0].items()
            if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if len(lists) == 1:
            message = f"The rows are those under the key {shown(lists[0])}."
            notices.append(Notice(code="records_unwrapped", message=message))
            wrapped: list[Any] = first[0][lists[0]]
            return iter(wrapped)
        if lists or all(isinstance(value, list | dict) for value in first[0].values()):
            raise InvalidInput("not_records", f"The JSON is not one list of records. {_WANTED}")
    read_as.format = "jsonl"
    return chain(first, values)


def _lines(text: str, at: int) -> Iterator[Any]:
    while at < len(text):
        value, at = _DECODER.raw_decode(text, at)
        yield value
        at = _skip_space(text, at)


def _list_items(text: str, at: int) -> Iterator[Any]:
    """One item at a time, since all of them as objects take ten times the file's size."""
    while not text.startswith("]", at := _skip_space(text, at)):
        value, at = _DECODER.raw_decode(text, at)
        yield value
        at = _skip_space(text, at)
        if text.startswith(",", at):
            at += 1
        elif not text.startswith("]", at):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
    if (at := _skip_space(text, at + 1)) < len(text):
        raise json.JSONDecodeError("Expecting nothing after the list of objects", text, at)


def _skip_space(text: str, at: int) -> int:
    return found.start() if (found := _NOT_SPACE.search(text, at)) else len(text)


def _columns(
    records: list[dict[str, Any]], prefix: str, depth: int, options: ReadOptions, limits: ReadLimits
) -> Iterator[tuple[str, pa.Array]]:
    """The records' cells by dotted name. A list stays one cell: its JSON text."""
    limits.enforce("max_json_depth", depth)
    for key in dict.fromkeys(chain.from_iterable(records)):
        values = list(map(dict.get, records, repeat(key)))
        kinds = set(map(type, values)) - {NoneType}
        if dict in kinds:
            inner = [value if isinstance(value, dict) else {} for value in values]
            yield from _columns(inner, f"{prefix}{key}.", depth + 1, options, limits)
            if kinds == {dict} and any(inner):
                continue
            values = [None if isinstance(value, dict) else value for value in values]
        if list in kinds:
            limits.enforce("max_json_depth", depth + max(map(_depth, values)))
            values = [_LIST_TEXT(it) if isinstance(it, list) else it for it in values]
        yield prefix + key, _cells(values, kinds, options)


def _cells(values: list[Any], kinds: set[type], options: ReadOptions) -> pa.Array:
    if kinds in ({int}, {bool}):  # Arrow spells these as Python does, and several times as fast
        with suppress(OverflowError):
            return pa.array(values).cast(pa.string())
    return as_cells(values if kinds == {str} else [as_text(value, options) for value in values])


def _joined(name: str, dotted: pa.Array, nested: pa.Array) -> pa.Array:
    """Some records may have the key `a.b`, and others `b` within `a`, but none may have both."""
    if pc.and_(dotted.is_valid(), nested.is_valid()).true_count:
        raise _repeated(name)
    return pc.coalesce(dotted, nested)


def _depth(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise _repeated(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


def _repeated(name: str) -> InvalidInput:
    return InvalidInput(
        "duplicate_column", f"A record has the key {shown(name)} twice. Give each its own name."
    )


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
