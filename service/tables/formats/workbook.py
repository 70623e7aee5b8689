"""Excel workbooks. A cell is read as its value, but keeps the zeros that its format shows."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any
from zipfile import ZipFile

import openpyxl

from core.errors import InvalidInput, Notice
from service.tables.grid import Grid, as_text, gather, listed, shown
from service.tables.layout import SAMPLE_ROWS, find_start, frame
from service.tables.options import ReadAs, ReadLimits, ReadOptions

_LAST_ROW = 2**20
_ZERO_PADDED = re.compile(r"0(?:[- ]?0)+")
# openpyxl's streaming reader shows neither of these, and gives empty cells for both.
_UNSEEN = {
    "merged_cells": (
        re.compile(rb'<mergeCell ref="([A-Z]+(\d+):[A-Z]+(?!\2")\d+)"'),
        "Cells are merged across rows, first at {}. Only the top row has the value, and the others "
        "are missing: unmerge and fill them if that is wrong.",
    ),
    "formula_without_value": (
        re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'),
        "Formulas that were never calculated are missing values, first at {}. Open the workbook "
        "in a spreadsheet and save it.",
    ),
}


def read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    with ZipFile(io.BytesIO(data)) as archive:
        # zipfile stops at a part's declared size, so the sum is a true bound.
        limits.enforce("max_expanded_bytes", sum(part.file_size for part in archive.infolist()))
        if "[Content_Types].xml" not in archive.namelist():
            raise InvalidInput(
                "unsupported_format",
                "This zip archive is not an xlsx workbook. Unpack it, or save it as xlsx or CSV.",
            )
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
        book = openpyxl.load_workbook(
            io.BytesIO(data), read_only=True, data_only=True, keep_links=False
        )
        sheet, notices = _choose(book.worksheets, options)
        read_as.sheet = sheet.title
        rows = _rows(sheet, options)
        head = list(islice(rows, SAMPLE_ROWS))
        if not head:
            raise InvalidInput("empty_table", f"The sheet {shown(sheet.title)} is empty.")
        width = max(len(row) for _, row in head)
        sample = [(number, row + [""] * (width - len(row))) for number, row in head]
        start = find_start(sample, options)
        columns, numbers = gather(chain(head[start:], rows), limits, sparse=True)
    grid = frame(columns, numbers, sample, start, read_as, options)
    grid.notices += notices + _unseen(sheet)
    return grid


def _choose(sheets: list[Any], options: ReadOptions) -> tuple[Any, list[Notice]]:
    """The sheet asked for, or the first visible one that holds a table."""
    if options.sheet is not None:
        by_name = {str(place): sheet for place, sheet in enumerate(sheets, 1)}
        by_name |= {sheet.title.strip().casefold(): sheet for sheet in sheets}
        if (sheet := by_name.get(options.sheet.strip().casefold())) is None:
            raise InvalidInput(
                "unknown_sheet",
                f"There is no sheet {shown(options.sheet)}. The workbook has {_titles(sheets)}.",
            )
        return sheet, []
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    # How many cells the second fullest of a sheet's first rows has: a cover has one at most.
    widths = [
        sorted([0, 0, *(sum(map(bool, row)) for _, row in islice(_rows(sheet, options), 20))])[-2]
        for sheet in visible
    ]
    chosen = max(zip(widths, visible, strict=True), key=lambda pair: min(pair[0], 2))[1]
    others = [sheet for sheet, n in zip(visible, widths, strict=True) if n and sheet is not chosen]
    message = f"Read the sheet {shown(chosen.title)}, not {_titles(others)}. Pass sheet to choose."
    return chosen, [Notice(code="other_sheets", message=message)] if others else []


def _titles(sheets: list[Any]) -> str:
    return listed([shown(sheet.title) for sheet in sheets], most=20)


def _rows(sheet: Any, options: ReadOptions) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their numbers."""
    sheet.reset_dimensions()  # some programs state the size of a sheet wrongly
    for number, cells in enumerate(islice(sheet.iter_rows(), _LAST_ROW + 1), 1):
        if number > _LAST_ROW:
            raise ValueError("a sheet has more rows than Excel allows")
        row = [_text(cell, options) for cell in cells]
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield number, row


def _text(cell: Any, options: ReadOptions) -> str:
    text = as_text(cell.value, options) or ""
    if cell.data_type == "n" and text.isdigit():
        shape = cell.number_format.replace("\\", "")
        if _ZERO_PADDED.fullmatch(shape):
            return text.zfill(shape.count("0"))
    return text


def _unseen(sheet: Any) -> list[Notice]:
    found: dict[str, Notice] = {}
    with sheet._get_source() as xml:
        tail = b""
        while block := xml.read(2**20):
            for code, (pattern, message) in _UNSEEN.items():
                if code not in found and (match := pattern.search(tail + block)):
                    found[code] = Notice(code=code, message=message.format(match[1].decode()))
            tail = block[-(2**13) :]
    return list(found.values())
