"""One feature's cells as numbers or codes, from JSON values or from an Arrow column."""

import reprlib
import sys
from collections import defaultdict
from datetime import datetime
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from core.arrays import Floats
from core.data.arrow import Arrow, Factor, as_numbers, whole
from core.data.blocks import plain_numbers
from core.data.schema import Feature, label_text, plain_label, plain_number
from core.data.spelling import parse
from core.errors import Notice

Column: TypeAlias = Arrow | list[Any]
"""A list holds JSON values, or NaN for null."""


class Read(NamedTuple):
    values: Floats
    unseen: dict[int, Notice]
    """By position."""


class Unreadable(Exception):
    """The caller knows what the user calls the row at `position`."""

    def __init__(self, position: int, cell: object) -> None:
        self.position, self.cell = position, cell


def read_column(feature: Feature, column: Column) -> Read:
    """A column of any type, which need not be the type that the feature had in training.

    Text is read as the training file spelt it.
    """
    if isinstance(column, list):
        return _codes(feature, column) if feature.is_coded else Read(_numbers(feature, column), {})
    kind, held = feature.spelling.type, column.type
    is_numeric = pa.types.is_floating(held) or pa.types.is_integer(held)
    if (kind == "number" and is_numeric) or (kind == "date" and pa.types.is_timestamp(held)):
        return Read(as_numbers(column), {})
    if not feature.is_coded and pa.types.is_string(held):
        return Read(_parsed(feature, whole(column)), {})
    return _by_distinct_value(feature, Factor(column))


def _by_distinct_value(feature: Feature, factor: Factor) -> Read:
    cells = factor.values()
    if feature.spelling.type == "date":  # a file's 20240131 is typed as a number
        cells = [_text(cell) if _is_known(cell) else None for cell in cells]
    try:
        values, unseen = read_column(feature, cells)
    except Unreadable as fault:
        raise Unreadable(int((factor.codes() == fault.position).argmax()), fault.cell) from None
    if unseen:
        codes = factor.codes()
        rows = np.flatnonzero(np.isin(codes, list(unseen))).tolist()
        unseen = {row: unseen[int(codes[row])] for row in rows}
    return Read(factor.spread(values), unseen)


def _numbers(feature: Feature, cells: list[Any]) -> Floats:
    """A number's or a date's cells."""
    is_number = feature.spelling.type == "number"
    if is_number and (values := plain_numbers(cells)) is not None:
        return values
    values = np.full(len(cells), np.nan)
    texts = [cell if type(cell) is str else None for cell in cells]
    for position, cell in enumerate(cells):
        if is_number and type(cell) in (int, float) and abs(cell) <= sys.float_info.max:
            values[position] = cell
        elif type(cell) is not str and _is_known(cell):
            raise Unreadable(position, cell)
    return np.asarray(np.fmax(values, _parsed(feature, pa.array(texts, pa.string()))))


def _is_known(cell: Any) -> bool:
    return cell is not None and cell == cell  # NaN is unknown


def _text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    return label_text(plain_number(cell) if isinstance(cell, float) else cell)


def _parsed(feature: Feature, texts: pa.Array) -> Floats:
    values, unreadable = parse(texts, feature.spelling)
    if unreadable.any():
        position = int(unreadable.argmax())
        raise Unreadable(position, texts[position].as_py())
    return as_numbers(values)


def _codes(feature: Feature, cells: list[Any]) -> Read:
    """A category's or a boolean's cells. Only those not spelt exactly as stored are parsed."""
    known = feature.codes
    try:
        codes = np.fromiter(map(known.get, cells, repeat(-1.0)), np.float64, len(cells))
    except TypeError:
        position = next(at for at, cell in enumerate(cells) if isinstance(cell, dict | list))
        raise Unreadable(position, cells[position]) from None
    odd: defaultdict[str, list[int]] = defaultdict(list)
    for position in np.flatnonzero(codes < 0).tolist():
        cell = cells[position]
        code = feature.number_codes.get(cell) if type(cell) in (int, float) else None
        codes[position] = code
        if code is None and _is_known(cell):
            odd[_text(cell)].append(position)
    unseen: dict[int, Notice] = {}
    if not odd:
        return Read(codes, unseen)

    parsed = parse(pa.array(list(odd), pa.string()), feature.spelling)
    for value, unreadable, positions in zip(
        parsed.values.to_pylist(), parsed.unreadable, odd.values(), strict=True
    ):
        if unreadable:
            raise Unreadable(positions[0], cells[positions[0]])
        if value is None:
            continue
        code = known.get(value, feature.plain_codes.get(plain_label(label_text(value))))
        if code is not None:
            codes[positions] = code
        else:
            message = f"{reprlib.repr(value)} was not seen in training, and counts as unknown."
            notice = Notice(code="unseen_category", column=feature.name, message=message)
            unseen.update(dict.fromkeys(positions, notice))
    return Read(codes, unseen)
