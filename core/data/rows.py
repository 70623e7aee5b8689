"""From JSON rows, or from an Arrow table, to the matrix that models answer."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from core.arrays import Floats
from core.compiled import kernel
from core.data.cells import Column, Read, Unreadable, plain_numbers, read_cells, read_column
from core.data.schema import Feature, Schema
from core.data.spelling import tidy
from core.errors import InvalidInput, Notice, nearest

Row = dict[str, Any]
Columns: TypeAlias = pa.Table | Mapping[str, Column]
"""Of one length."""
RowWarnings = defaultdict[int, list[Notice]]
RowName = Callable[[int], str]
"""What a message calls the row at an index."""

MOST_WARNINGS = 10
"""Of one kind on one row, so that an answer stays in proportion to its request."""

_FEW_ROWS = 16
"""So few are read sooner by row than by column."""
_EXPECTED = {
    "number": "a number",
    "category": "text",
    "boolean": "true or false",
    "date": "a date, such as 2024-01-31",
}
_NOTHING_KNOWN = Notice(
    code="nothing_known",
    message="No feature has a known value, so this is the answer for an average row.",
)


class Encoded(NamedTuple):
    inputs: Floats
    warnings: RowWarnings
    """By row index."""
    row_name: RowName


def json_row(index: int, first: int = 0) -> str:
    return f"rows[{first + index}]"


def encode_rows(
    schema: Schema, rows: Sequence[Row], allow_absent: bool = False, row_name: RowName = json_row
) -> Encoded:
    """Features are matched by name, other keys are ignored, and `None` is unknown."""
    inputs = np.empty((schema.shape.inputs, len(rows)))
    encoded = Encoded(inputs, defaultdict(list), row_name)
    try:
        rest = {place: schema.features[place].name for place in _fill_plain(schema, rows, inputs)}
        columns = {place: [row[name] for row in rows] for place, name in rest.items()}
    except KeyError:
        return encode_rows(
            schema, _completed(schema, rows, allow_absent, row_name), False, row_name
        )
    for place, cells in columns.items():
        _fill(schema, place, encoded, read_cells, cells)
    return _checked(schema, encoded)


def encode_pieces(schema: Schema, pieces: Iterable[Sequence[Row]], allow_absent: bool) -> Encoded:
    """`encode_rows` for rows that come a few at a time, so that they need not all be held."""
    warnings: RowWarnings = defaultdict(list)
    inputs, done = [], 0
    for rows in pieces:
        piece = encode_rows(schema, rows, allow_absent, partial(json_row, first=done))
        inputs.append(piece.inputs)
        warnings.update({done + index: notices for index, notices in piece.warnings.items()})
        done += len(rows)
    return Encoded(np.hstack(inputs) if inputs[1:] else inputs[0], warnings, json_row)


def encode_columns(
    schema: Schema, table: Columns, allow_absent: bool = False, row_name: RowName = json_row
) -> Encoded:
    """As `encode_rows`, for columns of any type: `3`, `3.0` and `"3"` agree."""
    if isinstance(table, pa.Table):
        table = dict(zip(table.column_names, table.columns, strict=True))
    require_features(schema, table, allow_absent)
    rows = next(len(table[each.name]) for each in schema.features if each.name in table)
    if 0 < rows <= _FEW_ROWS and all(type(each) is list and each for each in table.values()):
        as_rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        return encode_rows(schema, as_rows, allow_absent, row_name)
    encoded = Encoded(np.empty((schema.shape.inputs, rows)), defaultdict(list), row_name)
    for place, feature in enumerate(schema.features):
        column = table.get(feature.name)
        if column is None or not rows:
            encoded.inputs[schema.spans[place]] = np.nan
        else:
            _fill(schema, place, encoded, read_column, column)
    return _checked(schema, encoded)


def require_features(
    schema: Schema, names: Collection[str], allow_absent: bool, where: str = "The table"
) -> None:
    """Refuse columns or keys that lack a feature; with `allow_absent`, that lack them all."""
    if schema.names.issubset(names):
        return
    absent = [feature.name for feature in schema.features if feature.name not in names]
    if not allow_absent or len(absent) == len(schema.features):
        unused = set(names) - schema.names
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


def _fill_plain(schema: Schema, rows: Sequence[Row], inputs: Floats) -> list[int]:
    """Fill in all numbers at once, and all labels, if they are as programs write them.

    Returns the places of the features that are left to be read one by one.
    """
    numbers, labels = schema.numbers, schema.labels
    rest = list(schema.dates)
    if numbers.places:
        if (values := plain_numbers(numbers.cells(rows))) is not None:
            numbers.fill(inputs, values)
        else:
            rest += numbers.places
    if labels.places:
        codes = map(getitem, schema.label_codes * len(rows), labels.cells(rows))
        try:
            labels.fill(inputs, np.fromiter(codes, np.float64))
        except (KeyError, TypeError):
            rest += labels.places
    return sorted(rest)


def _completed(
    schema: Schema, rows: Sequence[Row], allow_absent: bool, row_name: RowName
) -> list[Row]:
    """Rows that hold every feature."""
    tidied = tidy_names({key for row in rows for key in row})
    unknown = dict.fromkeys(feature.name for feature in schema.features)
    completed = []
    for index, given in enumerate(rows):
        row = {tidied[key]: cell for key, cell in given.items()} | given
        require_features(schema, row, allow_absent, row_name(index))
        completed.append(unknown | row)
    return completed


def _fill(
    schema: Schema, place: int, encoded: Encoded, read: Callable[[Feature, Any], Read], cells: Any
) -> None:
    feature = schema.features[place]
    try:
        values, unseen = read(feature, cells)
    except Unreadable as fault:
        raise InvalidInput(
            "invalid_cell",
            f"{encoded.row_name(fault.position)} has {reprlib.repr(fault.cell)} for "
            f"{feature.name!r}, which takes {_EXPECTED[feature.spelling.type]}, "
            "or null if unknown.",
        ) from None
    for at, part in enumerate(feature.expand(values), schema.spans[place].start):
        encoded.inputs[at] = part
    for index, notice in unseen.items():
        if len(notices := encoded.warnings[index]) < MOST_WARNINGS:
            notices.append(notice)


def _checked(schema: Schema, encoded: Encoded) -> Encoded:
    """Blank the numbers that mark a missing value, and flag the doubtful rows."""
    inputs, warnings, _ = encoded
    for at, marks in schema.missing_numbers:
        inputs[at, np.isin(inputs[at], marks)] = np.nan
    if _any_doubt(inputs, schema.usual):
        _flag_far_numbers(schema, inputs, warnings)
        for index in np.flatnonzero(np.isnan(inputs).all(axis=0)).tolist():
            warnings[index].append(_NOTHING_KNOWN)
    return encoded


@kernel
def _any_doubt(inputs: Floats, usual: Floats) -> bool:
    """Whether a number is outside what is usual, or a row has nothing known."""
    far = 0
    for at in range(inputs.shape[0]):
        low, high, values = usual[0, at, 0], usual[1, at, 0], inputs[at]
        for row in range(values.size):
            far += (values[row] < low) | (values[row] > high)
    for row in range(inputs.shape[1]):
        at = 0
        while at < inputs.shape[0] and np.isnan(inputs[at, row]):
            at += 1
        far += at == inputs.shape[0]
    return far > 0


def _flag_far_numbers(schema: Schema, inputs: Floats, warnings: RowWarnings) -> None:
    (low, high), (least, most) = schema.ranges, schema.usual
    far = (inputs < least) | (inputs > most)
    rows = np.flatnonzero(far.any(axis=0))
    far = far[:, rows]
    columns, places = (far & (far.cumsum(axis=0, dtype=np.int32) <= MOST_WARNINGS)).nonzero()
    for column, index in zip(columns.tolist(), rows[places].tolist(), strict=True):
        message = (
            f"{inputs[column, index]:g} is far outside the training range, "
            f"{low[column, 0]:g} to {high[column, 0]:g}."
        )
        name = schema.inputs[column].name
        warnings[index].append(Notice(code="out_of_range", column=name, message=message))
