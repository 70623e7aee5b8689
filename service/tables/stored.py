"""A typed table as Parquet, which is how a dataset is stored."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa

from core.data.date_text import MICROS_A_DAY

_GROUP_ROWS = 65_536
_GROUP_BYTES = 32_000_000
_WHOLE_DAYS = b"fityard.whole_days"  # the date columns that hold no time of day


def write_parquet(tables: pa.Table | Iterator[pa.Table], sink: IO[bytes]) -> None:
    """A table or its pieces, in row groups small enough that a page of rows is cheap to read."""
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


def read_parquet(source: IO[bytes], columns: Sequence[str]) -> pa.Table:
    """The named columns in that order, each in one chunk."""
    return _read(open_parquet(source), columns)


def read_batches(source: IO[bytes], columns: Sequence[str], rows: int) -> Iterator[pa.Table]:
    """The named columns, at most `rows` rows at a time. Only one row group is held."""
    file = open_parquet(source)
    for index in range(file.num_row_groups):
        group = _read(file, columns, [index])
        yield from (group.slice(start, rows) for start in range(0, group.num_rows, rows))


def read_columns(source: IO[bytes], columns: Sequence[str]) -> Iterator[pa.Array]:
    """The named columns, one at a time. A category has only the labels that occur."""
    file = open_parquet(source)
    for name in columns:
        column = _read(file, [name])[name].chunk(0)
        yield _used_labels(column) if pa.types.is_dictionary(column.type) else column


def _read(file: Any, columns: Sequence[str], groups: list[int] | None = None) -> pa.Table:
    table = file.read_row_groups(groups or range(file.num_row_groups), columns, use_threads=False)
    table = table.select(columns)  # Parquet takes a name as a dotted path, so `a` may bring `a.b`
    return table.replace_schema_metadata().unify_dictionaries().combine_chunks()


def _cell_bytes(column: pa.ChunkedArray) -> float:
    """About what a cell takes once its label is written out."""
    if not pa.types.is_dictionary(column.type):
        return 8
    sample = column.take(np.arange(0, len(column), len(column) // 256 + 1)).cast(pa.string())
    return 8 + float(sample.nbytes / len(sample))


def open_parquet(source: IO[bytes]) -> Any:
    import pyarrow.parquet as pq  # it loads every cloud's file system, which an idle API can spare

    # Reading ahead would call a Python file object from Arrow's own threads.
    return pq.ParquetFile(source, pre_buffer=False)


def whole_day_columns(file: Any) -> set[str]:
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
