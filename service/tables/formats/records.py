"""JSON records and JSON Lines. Nested objects become columns such as `address.city`."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from core.errors import InvalidInput, Notice
from service.tables.grid import Grid, Row, as_text, column_names, gather, shown
from service.tables.options import ReadAs, ReadLimits, ReadOptions, enforce

_NOT_SPACE = re.compile(r"\S|\Z")
_WANTED = 'Send a list of objects, [{"a": 1}, {"a": 2}], or one object on each line.'


def read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    text = data.decode()
    places: dict[str, int] = {}
    notices: list[Notice] = []

    def rows() -> Iterator[tuple[int, Row]]:
        for number, record in enumerate(_records(text, read_as, options, notices), 1):
            if not isinstance(record, dict):
                raise InvalidInput("not_records", f"Record {number} is not an object. {_WANTED}")
            row: list[str | None] = [None] * len(places)
            for name, value in _flat(record, "", 1, limits):
                place = places.setdefault(name, len(row))
                if place == len(row):
                    enforce(limits, "max_columns", place + 1, "The number of different keys")
                    row.append(None)
                if row[place] is not None:
                    raise _repeated(name)
                row[place] = as_text(value, options)
            yield number, row

    try:
        columns, numbers = gather(rows(), limits, sparse=True)
    except json.JSONDecodeError as error:
        raise InvalidInput(
            "bad_json",
            f"The JSON breaks in line {error.lineno}, column {error.colno}: {error.msg}.",
        ) from error
    except RecursionError:
        _enforce_depth(limits, limits.max_json_depth + 1)
        raise
    # A null in place of an object is no column of its own.
    parents = {name[: dot.start()] for name in places for dot in re.finditer(r"\.", name[:1000])}
    kept = {
        name: cells
        for name, cells in zip(places, columns, strict=False)
        if name not in parents or cells.null_count < len(cells)
    }
    return Grid(column_names(list(kept)), list(kept.values()), numbers, read_as, notices=notices)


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
    return next(_NOT_SPACE.finditer(text, at)).start()


def _flat(
    record: dict[str, Any], prefix: str, depth: int, limits: ReadLimits
) -> Iterator[tuple[str, Any]]:
    """A record's values by dotted name. A list stays one value: its JSON text."""
    _enforce_depth(limits, depth)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.", depth + 1, limits)
        elif isinstance(value, list):
            _enforce_depth(limits, depth + _depth(value))
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + key, value


def _depth(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _enforce_depth(limits: ReadLimits, depth: int) -> None:
    enforce(limits, "max_json_depth", depth, "The depth of nesting in the JSON")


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
