"""A typed table as Parquet, and out of it again as a table, as JSON rows or as CSV."""

import hashlib
import io
import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from core.data.date_text import MICROS_A_DAY
from service.tables.grid import integers_if_whole
from service.tables.profile import iso_text

_GROUP_ROWS = 65_536
_GROUP_BYTES = 32_000_000
_WHOLE_DAYS = b"fityard.whole_days"  # the date columns that hold no time of day
_FORMULA_START = r"^[-+=@\t\r\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]"


def write_parquet(tables: pa.Table | Iterator[pa.Table], sink: IO[bytes]) -> str:
    """Write a table or its pieces, in row groups small enough that a page of rows is cheap to read
    back. Gives the file's SHA-256."""
    import pyarrow.parquet as pq

    batches = iter([tables]) if isinstance(tables, pa.Table) else tables
    first = next(batches)
    schema = first.schema
    whole_days = names = schema.names
    repetitive = [name for name in names if _repeats(first[name])]
    # Floats that seldom repeat hardly shrink, and trying takes two thirds of the time.
    plain = {field.name for field in schema if field.type == pa.float64()} - set(repetitive)
    codecs = {name: "none" if name in plain else "snappy" for name in names}
    with pq.ParquetWriter(
        sink, schema, use_dictionary=repetitive, compression=codecs, write_statistics=False
    ) as writer:
        for table in chain([first], batches):
            whole_days = [name for name in whole_days if _holds_whole_days(table[name])]
            rows = min(_GROUP_ROWS, math.ceil(_GROUP_BYTES / sum(map(_cell_bytes, table.columns))))
            for start in range(0, table.num_rows, rows):
                group = [_with_own_labels(column[start : start + rows]) for column in table.columns]
                writer.write_table(pa.table(group, schema=schema))
        writer.add_key_value_metadata({_WHOLE_DAYS: json.dumps(whole_days)})
    sink.seek(0)
    return hashlib.file_digest(cast(io.BufferedRandom, sink), "sha256").hexdigest()


def read_parquet(source: IO[bytes], columns: Sequence[str] | None = None) -> pa.Table:
    """The stored table, or the named columns in that order, each in one chunk."""
    return _read(_open(source), columns)


def read_batches(source: IO[bytes], columns: Sequence[str], rows: int) -> Iterator[pa.Table]:
    """The named columns, at most `rows` rows at a time. Only one row group is held."""
    file = _open(source)
    for index in range(file.num_row_groups):
        group = _read(file, columns, [index])
        yield from (group.slice(start, rows) for start in range(0, group.num_rows, rows))


def read_columns(source: IO[bytes], columns: Sequence[str]) -> Iterator[pa.Array]:
    """The named columns, one at a time. A category has only the labels that occur."""
    file = _open(source)
    for name in columns:
        column = _read(file, [name])[name].chunk(0)
        yield _used_labels(column) if pa.types.is_dictionary(column.type) else column


def _read(file: Any, columns: Sequence[str] | None, groups: list[int] | None = None) -> pa.Table:
    names = None if columns is None else list(columns)
    table = file.read_row_groups(groups or range(file.num_row_groups), names, use_threads=False)
    if names is not None:  # Parquet takes a name as a dotted path, so `a` may also bring `a.b`
        table = table.select(names)
    return table.replace_schema_metadata().unify_dictionaries().combine_chunks()


def read_rows(source: IO[bytes], start: int, count: int) -> list[dict[str, Any]]:
    """Up to `count` rows from `start`, ready for JSON; never more than a row group has."""
    file = _open(source)
    count = min(count, file.metadata.row_group(0).num_rows)
    whole_days = _whole_days(file)
    rows: list[dict[str, Any]] = []
    for index in range(file.num_row_groups):
        size = file.metadata.row_group(index).num_rows
        if start < size and len(rows) < count:
            page = file.read_row_group(index, use_threads=False).slice(start, count - len(rows))
            names = page.column_names
            cells = [_json_ready(page[name], name in whole_days) for name in names]
            rows += (dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True))
        start = max(0, start - size)
    return rows


def csv_chunks(source: IO[bytes]) -> Iterator[bytes]:
    """The stored table as UTF-8 CSV. Text that a spreadsheet would run gets a leading `'`."""
    file = _open(source)
    whole_days = _whole_days(file)
    names = file.schema_arrow.names
    header = _as_text(pa.array(names)).to_pylist()
    yield _csv(pa.table([pa.nulls(0)] * len(names), names=header), include_header=True)
    for index in range(file.num_row_groups):
        group = file.read_row_group(index, use_threads=False)
        cells = [_csv_ready(group[name], name in whole_days) for name in names]
        yield _csv(pa.table(cells, names=names), include_header=False)


def _cell_bytes(column: pa.ChunkedArray) -> float:
    """About what a cell takes once its label is written out."""
    if not pa.types.is_dictionary(column.type):
        return 8
    sample = column.take(np.arange(0, len(column), len(column) // 256 + 1)).cast(pa.string())
    return 8 + float(sample.nbytes / len(sample))


def _open(source: IO[bytes]) -> Any:
    import pyarrow.parquet as pq  # it loads every cloud's file system, which an idle API can spare

    # Reading ahead would call a Python file object from Arrow's own threads.
    return pq.ParquetFile(source, pre_buffer=False)


def _whole_days(file: Any) -> set[str]:
    return set(json.loads(file.metadata.metadata[_WHOLE_DAYS]))


def _holds_whole_days(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_timestamp(column.type):
        return False
    return not (column.drop_null().cast(pa.int64()).to_numpy() % MICROS_A_DAY).any()


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether Parquet's dictionary encoding is worth its time."""
    return pa.types.is_dictionary(column.type) or len(column[:2048].unique()) < 1024


def _with_own_labels(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Drop the labels that these rows lack, or every row group would store them all."""
    if not pa.types.is_dictionary(column.type):
        return column
    labels = column.combine_chunks()
    return labels if labels.dictionary.nbytes < 2**15 else _used_labels(labels)


def _used_labels(labels: pa.Array) -> pa.Array:
    used = labels.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, labels.dictionary.take(used.dictionary))


def _json_ready(column: pa.ChunkedArray, whole_days: bool) -> list[Any]:
    is_label = pa.types.is_dictionary(column.type)  # far quicker to list once it is text
    values: list[Any] = (column.cast(pa.string()) if is_label else column).to_pylist()
    if pa.types.is_timestamp(column.type):
        return [moment and iso_text(moment, whole_days) for moment in values]
    if pa.types.is_floating(column.type):
        return [
            int(x) if x is not None and x.is_integer() and abs(x) <= 2**53 else x for x in values
        ]
    return values


def _csv_ready(column: pa.ChunkedArray, whole_days: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        return _as_text(column.cast(pa.string()))
    if whole_days:
        return column.cast(pa.date32())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring(column.cast(pa.string()), ".000000", "")
    return integers_if_whole(column)


def _as_text(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, _FORMULA_START, r"'\0")


def _csv(table: pa.Table, include_header: bool) -> bytes:
    buffer = io.BytesIO()
    arrow_csv.write_csv(table, buffer, arrow_csv.WriteOptions(include_header=include_header))
    return buffer.getvalue()
