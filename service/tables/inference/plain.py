"""Columns that need no searching: the bulk of large files, read without hashing their cells."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.date_text import in_calendar, read_iso
from core.data.number_text import NO_TEXT, finite
from core.data.spelling import ColumnType, Spelling, is_mark, without_marked_numbers
from service.tables.inference.column import EXACT, SAMPLE, Column, Typed, any_true
from service.tables.shapes import like_date, like_number

_SHOWS_POINT = re.compile(r"(?![-+]?[1-9]\d{0,2}\.\d{3}$)[-+]?\d*\.\d")
_STORED: dict[pa.DataType, ColumnType] = {pa.float64(): "number", pa.bool_(): "boolean"}


def as_stored(column: Column) -> Typed | None:
    """A column that came with its type, unless the user asks for another."""
    values = column.cells.combine_chunks()
    spelling = Spelling(type=_STORED.get(values.type, "date"), missing=column.marks)
    if column.forced not in (None, spelling.type):
        return None
    typed, lost = Typed(values, spelling), 0
    if spelling.type == "number":
        typed.values = without_marked_numbers(finite(values), spelling)
        lost = pc.is_inf(values).true_count
    elif spelling.type == "date":
        typed.values = in_calendar(values)
        lost = typed.values.null_count - values.null_count
    if lost:
        message = f"has values that are infinite or out of range ({lost:,}). They are missing."
        typed.notices.append(column.notice("stray_cells", message))
    return typed


def as_programs_write(column: Column) -> Typed | None:
    """Plain numbers or ISO dates, if every cell is one and none leaves a doubt."""
    cells, options = column.cells, column.options
    if column.known_type or options.missing is not None or options.decimal == ",":
        return None
    head = [cell for cell in cells[:SAMPLE].to_pylist() if cell]
    first = [cell for cell in head if cell.lower() not in column.marks]
    if not first or not (like_number(first[0]) or like_date(first[0])):
        return None
    marks: list[str] = []
    values = _cast(cells, first[0]) if len(first) == len(head) else None
    if values is None and _cast(pa.chunked_array([first]), first[0]) is not None:
        marked = is_mark(cells, column.marks)
        marks = [mark for mark in cells.filter(marked).unique().to_pylist() if mark]
        cells = pc.if_else(marked, NO_TEXT, cells)
        values = _cast(cells, first[0])
    if values is None:
        return None
    if values.type != pa.float64():
        return Typed(values, Spelling(type="date"), marks)
    if any(map(_SHOWS_POINT.match, first)) and not _has_padded_codes(cells, values):
        return Typed(values, Spelling(type="number"), marks, shows=".")
    return Typed(values, Spelling(type="number"), marks) if _are_integers(cells, values) else None


def _cast(cells: pa.ChunkedArray, first: str) -> pa.Array | None:
    """The cells as dates or numbers, whichever the first is, if every one of them is too."""
    values = None
    if like_date(first):
        values = read_iso(cells.combine_chunks())
    else:
        with suppress(pa.ArrowInvalid):
            values = finite(cells.cast(pa.float64()).combine_chunks())
    return values if values is not None and values.null_count == cells.null_count else None


def _has_padded_codes(cells: pa.ChunkedArray, values: pa.Array) -> bool:
    """Whether a whole number among decimals has a leading zero, as 042 has among 250.01."""
    numbers = values.to_numpy(zero_copy_only=False)
    whole = (numbers > 0) & (numbers == np.floor(numbers))
    return any_true(pc.starts_with(cells.filter(whole), "0"))


def _are_integers(cells: pa.ChunkedArray, values: pa.Array) -> bool:
    """Whether the cells have no point, no leading zero and no more digits than a float keeps."""
    if pc.max(pc.abs(values)).as_py() >= EXACT or any_true(pc.match_substring(cells, ".")):
        return False
    return not any_true(pc.and_(pc.starts_with(cells, "0"), pc.not_equal(cells, "0")))
