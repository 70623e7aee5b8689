"""A stored table as JSON rows or as CSV."""

import io
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from service.tables.grid import EXACT, in_digits
from service.tables.profile import iso_text
from service.tables.stored import open_parquet, whole_day_columns

_FORMULA_START = r"^[-+=@\t\r\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]"


def read_rows(source: IO[bytes], start: int, count: int) -> list[dict[str, Any]]:
    """Up to `count` rows from `start`, ready for JSON; never more than a row group has."""
    file = open_parquet(source)
    count = min(count, file.metadata.row_group(0).num_rows)
    whole_days = whole_day_columns(file)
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
    file = open_parquet(source)
    whole_days = whole_day_columns(file)
    names = file.schema_arrow.names
    header = _as_text(pa.array(names)).to_pylist()
    yield _csv(pa.table([pa.nulls(0)] * len(names), names=header), include_header=True)
    for index in range(file.num_row_groups):
        group = file.read_row_group(index, use_threads=False)
        cells = [_csv_ready(group[name], name in whole_days) for name in names]
        yield _csv(pa.table(cells, names=names), include_header=False)


def _json_ready(column: pa.ChunkedArray, whole_days: bool) -> list[Any]:
    is_label = pa.types.is_dictionary(column.type)  # far quicker to list once it is text
    values: list[Any] = (column.cast(pa.string()) if is_label else column).to_pylist()
    if pa.types.is_timestamp(column.type):
        return [moment and iso_text(moment, whole_days) for moment in values]
    if pa.types.is_floating(column.type):
        return [
            int(x) if x is not None and x.is_integer() and abs(x) <= EXACT else x for x in values
        ]
    return values


def _csv_ready(column: pa.ChunkedArray, whole_days: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        labels = column.combine_chunks()
        return _as_text(labels.dictionary).take(labels.indices)
    if whole_days:
        return column.cast(pa.date32())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring(column.cast(pa.string()), ".000000", "")
    return in_digits(column)


def _as_text(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, _FORMULA_START, r"'\0")


def _csv(table: pa.Table, include_header: bool) -> bytes:
    buffer = io.BytesIO()
    arrow_csv.write_csv(table, buffer, arrow_csv.WriteOptions(include_header=include_header))
    return buffer.getvalue()
