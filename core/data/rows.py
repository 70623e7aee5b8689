"""From JSON rows, or from an Arrow table, to the matrix that models answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from core.data.cells import Column
from core.data.encoded import Encoded, RowName
from core.data.schema import Schema
from core.data.spelling import tidy
from core.errors import InvalidInput, nearest

Row = dict[str, Any]
Columns: TypeAlias = pa.Table | Mapping[str, Column]
"""Of one length."""

FEW_ROWS = 16
"""So few are read sooner by row than by column."""


def json_row(index: int, first: int = 0) -> str:
    return f"rows[{first + index}]"


def encode_rows(
    schema: Schema, rows: Sequence[Row], allow_absent: bool = False, row_name: RowName = json_row
) -> Encoded:
    """Features are matched by name, other keys are ignored, and `None` is unknown."""
    encoded = Encoded(schema, np.empty((schema.shape.inputs, len(rows))), row_name)
    rest = schema.dates
    try:
        for block in schema.blocks:
            if not block.fill(encoded.inputs, rows):
                rest = sorted(rest + block.names, key=schema.starts.__getitem__)
        columns = {name: [row[name] for row in rows] for name in rest}
    except KeyError:
        rows = _completed(schema, rows, allow_absent, row_name)
        return encode_rows(schema, rows, row_name=row_name)
    for name, cells in columns.items():
        encoded.fill(name, cells)
    return encoded.checked()


def encode_columns(
    schema: Schema, table: Columns, allow_absent: bool = False, row_name: RowName = json_row
) -> Encoded:
    """As `encode_rows`, for columns of any type: `3`, `3.0` and `"3"` agree."""
    if isinstance(table, pa.Table):
        table = dict(zip(table.column_names, table.columns, strict=True))
    require_features(schema, table, allow_absent)
    columns = {name: table[name] for name in schema.by_name if name in table}
    rows = len(next(iter(columns.values())))
    if rows <= FEW_ROWS and {list}.issuperset(map(type, columns.values())):
        cells = zip(*columns.values(), strict=True)
        as_rows = [dict(zip(columns, row, strict=True)) for row in cells]
        return encode_rows(schema, as_rows, allow_absent, row_name)
    encoded = Encoded(schema, np.empty((schema.shape.inputs, rows)), row_name)
    if len(columns) < len(schema.features):
        encoded.inputs[:] = np.nan
    for name, column in columns.items():
        encoded.fill(name, column)
    return encoded.checked()


def require_features(
    schema: Schema, names: Collection[str], allow_absent: bool, where: str = "The table"
) -> None:
    """Refuse columns or keys that lack a feature; with `allow_absent`, that lack them all."""
    absent = [name for name in schema.by_name if name not in names]
    if absent and (not allow_absent or len(absent) == len(schema.features)):
        unused = set(names) - schema.by_name.keys()
        more = f" (and {len(absent) - 1:,} more)" if len(absent) > 1 else ""
        raise InvalidInput(
            "absent_feature",
            f"{where} lacks the feature {absent[0]!r}{more}."
            + nearest(absent[0], unused, "The nearest name sent is")
            + " Send null for an unknown value, or set allow_absent and send at least one feature.",
        )


def tidy_names(names: Collection[str]) -> dict[str, str]:
    """Column names lost their padding when the file was read; names copied from it may have it."""
    return dict(zip(names, tidy(pa.array(list(names), pa.string())).to_pylist(), strict=True))


def _completed(
    schema: Schema, rows: Sequence[Row], allow_absent: bool, row_name: RowName
) -> list[Row]:
    """Rows that hold every feature."""
    tidied = tidy_names({key for row in rows for key in row})
    unknown = dict.fromkeys(schema.by_name)
    completed = []
    for index, given in enumerate(rows):
        row = {tidied[key]: cell for key, cell in given.items()} | given
        require_features(schema, row, allow_absent, row_name(index))
        completed.append(unknown | row)
    return completed
