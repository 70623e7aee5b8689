"""Uploaded Parquet. Its types are kept; only plain strings go through the typing layer."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from core.data.date_text import TIMESTAMP
from core.data.spelling import Spelling
from core.errors import InvalidInput
from service.tables.grid import BYTES_A_CELL, Grid, column_names, shown
from service.tables.options import ReadAs, ReadLimits, ReadOptions

_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    file = pq.ParquetFile(pa.BufferReader(data))
    schema = file.schema_arrow
    limits.enforce("max_columns", len(schema))
    names = column_names(schema.names)
    for field in schema:
        if pa.types.is_nested(field.type):
            raise _unsupported(field.name, field.type)
    groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
    limits.enforce("max_expanded_bytes", sum(group.total_byte_size for group in groups))
    limits.enforce("max_expanded_bytes", file.metadata.num_rows * len(schema) * BYTES_A_CELL)

    # The metadata may lie, and says nothing of repeated strings: count those before decoding them.
    text = [place for place, field in enumerate(schema) if field.type in _TEXT]
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=text)
    batches, size = [], 0
    for batch in file.iter_batches():
        size += sum(map(_decoded_size, batch.columns))
        limits.enforce("max_expanded_bytes", size)
        batches.append(batch)
    table = pa.Table.from_batches(batches, file.schema_arrow)
    table.validate(full=True)
    columns = [_plain(name, cells) for name, cells in zip(names, table.columns, strict=True)]
    declared = {
        name: Spelling(type="category")
        for name, field, cells in zip(names, schema, columns, strict=True)
        if pa.types.is_dictionary(field.type) and cells.type == pa.string()
    }
    return Grid(names, columns, np.arange(table.num_rows, dtype=np.int64) + 1, read_as, declared)


def _decoded_size(cells: pa.Array) -> int:
    size: int = len(cells) * BYTES_A_CELL
    if pa.types.is_dictionary(cells.type) and cells.type.value_type in _TEXT:
        lengths = pc.binary_length(cells.dictionary).take(cells.indices)
        return max(size, int(pc.sum(lengths, min_count=0).as_py()))
    return max(size, int(cells.nbytes))


def _plain(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as float64, bool, timestamps or, failing those, text."""
    kind = cells.type
    if pa.types.is_boolean(kind) or pa.types.is_float64(kind):
        return cells
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(options=pc.CastOptions(TIMESTAMP, allow_time_truncate=True))
    try:
        if pa.types.is_integer(kind):
            return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        pass  # too long to be exact as numbers: as text, they become labels
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise _unsupported(name, kind) from None
    # By way of text, a float32 or a decimal 0.1 is the 0.1 of a CSV.
    is_number = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return text.cast(pa.float64()) if is_number else text


def _unsupported(name: str, kind: pa.DataType) -> InvalidInput:
    return InvalidInput(
        "unsupported_column",
        f"Column {shown(name)} has the type {shown(str(kind))}. A column must hold numbers, text, "
        "booleans or dates: flatten it or leave it out.",
    )
