"""From the JSON rows of a request to the matrix that models answer."""

import math
import reprlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from core.arrays import Floats
from core.data.schema import Feature, Schema, label_text, plain_label, plain_number
from core.data.spelling import parse, tidy
from core.data.table import as_numbers
from core.errors import InvalidInput, Notice, nearest

Row = dict[str, Any]
RowWarnings = defaultdict[int, list[Notice]]

_FAR = 0.5
"""A number is flagged when it lies outside the training range by this share of that range."""
_PLAIN_NUMBERS = frozenset({int, float, type(None)})
_EXPECTED = {
    "number": "a number",
    "category": "text",
    "boolean": "true or false",
    "date": "a date, such as 2024-01-31",
}


class Encoded(NamedTuple):
    inputs: Floats
    warnings: RowWarnings
    """By row number."""


def encode_rows(schema: Schema, rows: Sequence[Row], allow_absent: bool = False) -> Encoded:
    """Features are matched by name, other keys are ignored, and `None` is unknown."""
    inputs = np.empty((schema.shape.inputs, len(rows)))
    warnings: RowWarnings = defaultdict(list)
    tidied = False
    for feature, span in zip(schema.features, schema.spans, strict=True):
        name = feature.name
        try:
            cells = [row[name] for row in rows]
        except KeyError:
            rows, tidied = rows if tidied else _with_tidy_keys(rows), True
            if not allow_absent and not all(name in row for row in rows):
                raise _absent(schema, rows, name) from None
            cells = [row.get(name) for row in rows]
        if feature.spelling.type == "date":
            inputs[span] = feature.expand(_values(feature, cells))
        elif feature.spelling.type == "number":
            inputs[span.start] = values = _values(feature, cells)
            if feature.missing_numbers:
                inputs[span.start, np.isin(values, feature.missing_numbers)] = np.nan
        else:
            inputs[span.start] = _codes(feature, cells, warnings)
    _flag_far_numbers(schema, inputs, warnings)
    for index in np.flatnonzero(np.isnan(inputs).all(axis=0)).tolist():
        if not any(feature.name in rows[index] for feature in schema.features):
            raise _absent(schema, rows[index : index + 1], schema.features[0].name, index)
        message = "No feature has a known value, so this is the answer for an average row."
        warnings[index].append(Notice(code="nothing_known", message=message))
    return Encoded(inputs, warnings)


def _with_tidy_keys(rows: Sequence[Row]) -> list[Row]:
    """Column names lost their padding when the file was read; keys copied from it may have it."""
    keys = list({key for row in rows for key in row})
    tidied = dict(zip(keys, tidy(pa.array(keys, pa.string())).to_pylist(), strict=True))
    return [{tidied[key]: cell for key, cell in row.items()} | row for row in rows]


def _absent(schema: Schema, rows: Sequence[Row], name: str, first: int = 0) -> InvalidInput:
    index, row = next((i, row) for i, row in enumerate(rows, first) if name not in row)
    unused = row.keys() - {feature.name for feature in schema.features}
    hint = nearest(name, unused, "The nearest key sent is")
    return InvalidInput(
        "absent_feature",
        f"rows[{index}] lacks the feature {name!r}.{hint}"
        " Send null for an unknown value, or set allow_absent and send at least one feature.",
    )


def _unreadable(feature: Feature, index: int, cell: object) -> InvalidInput:
    return InvalidInput(
        "invalid_cell",
        f"rows[{index}] has {reprlib.repr(cell)} for {feature.name!r}, which takes "
        f"{_EXPECTED[feature.spelling.type]}, or null if unknown.",
    )


def _values(feature: Feature, cells: list[Any]) -> Floats:
    """A number's or a date's cells. Text is read as the training file spelt it."""
    plain = _PLAIN_NUMBERS if feature.spelling.type == "number" else {type(None)}
    if plain.issuperset(map(type, cells)):
        return np.array(cells, np.float64)
    spelt = [index for index, cell in enumerate(cells) if type(cell) not in plain]
    for index in spelt:
        if not isinstance(cells[index], str):
            raise _unreadable(feature, index, cells[index])
    parsed = parse(pa.array([cells[index] for index in spelt], pa.string()), feature.spelling)
    if parsed.unreadable.any():
        index = spelt[parsed.unreadable.argmax()]
        raise _unreadable(feature, index, cells[index])
    values = np.array([cell if type(cell) in plain else None for cell in cells], np.float64)
    values[spelt] = as_numbers(parsed.values)
    return values


def _codes(feature: Feature, cells: list[Any], warnings: RowWarnings) -> list[float]:
    """A category's or a boolean's cells. Only those not spelt exactly as stored are parsed."""
    known = feature.codes
    codes = []
    odd: defaultdict[str, list[int]] = defaultdict(list)
    for index, cell in enumerate(cells):
        if isinstance(cell, dict | list):
            raise _unreadable(feature, index, cell)
        code = math.nan if cell is None else known.get(cell)
        if code is None:
            odd[label_text(plain_number(cell) if isinstance(cell, float) else cell)].append(index)
        codes.append(math.nan if code is None else code)
    if not odd:
        return codes

    parsed = parse(pa.array(list(odd), pa.string()), feature.spelling)
    for value, unreadable, indices in zip(
        parsed.values.to_pylist(), parsed.unreadable, odd.values(), strict=True
    ):
        if unreadable:
            raise _unreadable(feature, indices[0], cells[indices[0]])
        if value is None:
            continue
        code = known.get(value, feature.plain_codes.get(plain_label(label_text(value))))
        for index in indices:
            if code is not None:
                codes[index] = code
            else:
                message = f"{reprlib.repr(value)} was not seen in training, and counts as unknown."
                warnings[index].append(
                    Notice(code="unseen_category", column=feature.name, message=message)
                )
    return codes


def _flag_far_numbers(schema: Schema, inputs: Floats, warnings: RowWarnings) -> None:
    low, high = schema.ranges
    reach = _FAR * high - _FAR * low
    for column, index in zip(
        *((inputs < low - reach) | (inputs > high + reach)).nonzero(), strict=True
    ):
        message = (
            f"{inputs[column, index]:g} is far outside the training range, "
            f"{low[column, 0]:g} to {high[column, 0]:g}."
        )
        name = schema.inputs[column].name
        warnings[int(index)].append(Notice(code="out_of_range", column=name, message=message))
