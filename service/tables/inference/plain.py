"""Columns that need no searching: the bulk of large files, read without hashing their cells."""

import re
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.date_text import in_calendar, read_iso
from core.data.number_text import NO_TEXT, DecimalMark, either_way, finite
from core.data.spelling import ColumnType, Spelling, is_mark, without_marked_numbers
from service.tables.grid import EXACT
from service.tables.inference.column import SAMPLE, Column, Typed, any_true
from service.tables.shapes import like_date, like_number

_SHOWS_MARK = re.compile(rf"(?!{either_way('.,')})[-+]?\d*([.,])\d")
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
    cells, marks = column.cells, column.marks
    head = [cell for cell in cells[:SAMPLE].to_pylist() if cell]
    first = [cell for cell in head if cell.lower() not in marks]
    if not first or column.known_type not in (None, "number") or column.options.missing is not None:
        return None
    if not (like_number(first[0]) or like_date(first[0])):
        return None
    shows = next((cast(DecimalMark, it[1]) for it in map(_SHOWS_MARK.match, first) if it), None)
    spelling = Spelling(type="number", decimal=column.decimal or shows or ".")
    read = partial(_decimals, mark=spelling.decimal) if shows else _integers
    if like_date(first[0]) and not column.known_type:
        spelling, shows, read = Spelling(type="date"), None, _dates
    met: list[str] = []
    values = read(cells) if len(first) == len(head) else None
    if values is None and read(pa.chunked_array([first])) is not None:
        marked = is_mark(cells, marks)
        met = [mark for mark in cells.filter(marked).unique().to_pylist() if mark]
        values = read(pc.if_else(marked, NO_TEXT, cells))
    return None if values is None else Typed(values, spelling, met, shows)


def _dates(cells: pa.ChunkedArray) -> pa.Array | None:
    values = read_iso(cells.combine_chunks())
    return values if values is not None and values.null_count == cells.null_count else None


def _decimals(cells: pa.ChunkedArray, mark: DecimalMark) -> pa.Array | None:
    if mark == ",":
        if any_true(pc.match_substring(cells, ".")):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        values = cells.cast(pa.float64()).combine_chunks()
    except pa.ArrowInvalid:
        return None
    numbers = values.to_numpy(zero_copy_only=False)
    whole = cells.filter((numbers > 0) & (numbers == np.floor(numbers)))
    return None if _are_codes(whole) or pc.is_finite(values).false_count else values


def _integers(cells: pa.ChunkedArray) -> pa.Array | None:
    try:
        values = cells.cast(pa.int64()).cast(pa.float64()).combine_chunks()
    except pa.ArrowInvalid:
        return None
    return None if _are_codes(cells) or (pc.max(pc.abs(values)).as_py() or 0) >= EXACT else values


def _are_codes(whole: pa.ChunkedArray) -> bool:
    """Whether one of these whole numbers has a leading zero, as 042 has."""
    zeros = whole.filter(pc.starts_with(whole, "0")).unique()
    return len(zeros) > 0 and any_true(pc.match_substring_regex(zeros, "^0[^.]"))
