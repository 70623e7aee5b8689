"""One feature's cells as numbers or codes, from JSON values or from an Arrow column."""

import math
import reprlib
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from pydantic import FailFast, StrictFloat, TypeAdapter, ValidationError

from core.arrays import Floats
from core.data.schema import Feature, date_text, label_text, plain_label, plain_number
from core.data.spelling import parse
from core.data.table import as_numbers
from core.errors import Notice

_NUMBERS = TypeAdapter(Annotated[list[StrictFloat | None], FailFast()]).validator

Column: TypeAlias = pa.Array | pa.ChunkedArray | list[Any]
"""A list holds JSON values, or NaN for null."""


class Read(NamedTuple):
    values: Floats
    unseen: dict[int, Notice]
    """By position."""


class Unreadable(Exception):
    """The caller knows what the user calls the row at `position`."""

    def __init__(self, position: int, cell: object) -> None:
        self.position, self.cell = position, cell


def plain_numbers(cells: Sequence[Any]) -> Floats | None:
    """None unless every cell is a finite number or unknown."""
    try:
        values = np.fromiter(_NUMBERS.validate_python(cells), np.float64, len(cells))
    except ValidationError:
        return None
    return None if np.count_nonzero(np.isinf(values)) else values


def read_cells(feature: Feature, cells: Sequence[Any]) -> Read:
    """JSON values. Text is read as the training file spelt it."""
    if feature.is_coded:
        return _codes(feature, cells)
    is_number = feature.spelling.type == "number"
    if is_number and (values := plain_numbers(cells)) is not None:
        return Read(values, {})
    values = np.full(len(cells), np.nan)
    texts = [cell if type(cell) is str else None for cell in cells]
    for position, cell in enumerate(cells):
        if is_number and type(cell) in (int, float) and abs(cell) <= sys.float_info.max:
            values[position] = cell
        elif type(cell) is not str and _is_known(cell):
            raise Unreadable(position, cell)
    return Read(np.fmax(values, _parsed(feature, pa.array(texts, pa.string()))), {})


def read_column(feature: Feature, column: Column) -> Read:
    """A column of any type, which need not be the type that the feature had in training."""
    if isinstance(column, list):
        return read_cells(feature, column)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind, held = feature.spelling.type, column.type
    if kind == "number" and (pa.types.is_floating(held) or pa.types.is_integer(held)):
        values = as_numbers(column)
        if (infinite := np.isinf(values)).any():
            raise Unreadable(int(infinite.argmax()), float(values[infinite][0]))
        return Read(values, {})
    if kind == "date" and pa.types.is_timestamp(held):
        return Read(as_numbers(column.cast(pa.timestamp("us"), safe=False)), {})
    if not feature.is_coded and pa.types.is_string(held):
        return Read(_parsed(feature, column), {})
    return _by_distinct_value(feature, column)


def _by_distinct_value(feature: Feature, column: pa.Array) -> Read:
    if pa.types.is_dictionary(column.type):
        # A slice keeps its whole dictionary, and what only other rows hold is not its fault.
        used = column.indices.dictionary_encode(null_encoding="encode")
        distinct = column.dictionary.take(used.dictionary)
    else:
        used = column.dictionary_encode(null_encoding="encode")
        distinct = used.dictionary
    places = used.indices.to_numpy(zero_copy_only=False)
    try:
        values, unseen = read_cells(feature, _as_json(feature, distinct))
    except Unreadable as fault:
        raise Unreadable(int((places == fault.position).argmax()), fault.cell) from None
    rows = np.flatnonzero(np.isin(places, list(unseen))).tolist() if unseen else []
    return Read(values[places], {row: unseen[places[row]] for row in rows})


def _as_json(feature: Feature, distinct: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(distinct.type):
        seconds = as_numbers(distinct.cast(pa.timestamp("us"), safe=False)).tolist()
        return [None if math.isnan(each) else date_text(each) for each in seconds]
    cells: list[Any] = distinct.to_pylist()
    if feature.spelling.type == "date":  # a file's 20240131 is typed as a number
        return [_text(cell) if _is_known(cell) else None for cell in cells]
    return cells


def _is_known(cell: Any) -> bool:
    return cell is not None and cell == cell  # NaN is unknown


def _text(cell: Any) -> str:
    return label_text(plain_number(cell) if isinstance(cell, float) else cell)


def _parsed(feature: Feature, texts: pa.Array) -> Floats:
    values, unreadable = parse(texts, feature.spelling)
    if unreadable.any():
        position = int(unreadable.argmax())
        raise Unreadable(position, texts[position].as_py())
    return as_numbers(values)


def _codes(feature: Feature, cells: Sequence[Any]) -> Read:
    """A category's or a boolean's cells. Only those not spelt exactly as stored are parsed."""
    with suppress(KeyError, TypeError):
        return Read(np.fromiter(map(feature.cell_codes.__getitem__, cells), np.float64), {})
    known = feature.codes
    codes = np.full(len(cells), np.nan)
    odd: defaultdict[str, list[int]] = defaultdict(list)
    for position, cell in enumerate(cells):
        if isinstance(cell, dict | list):
            raise Unreadable(position, cell)
        code = known.get(cell)
        if code is None and type(cell) in (int, float):
            code = feature.number_codes.get(cell)
        if code is not None:
            codes[position] = code
        elif _is_known(cell):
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
