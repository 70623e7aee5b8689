"""Finding the table on a sheet or in a CSV: its header, and the rows around it that are no data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from core.errors import InvalidInput
from service.tables.grid import Grid, column_names, listed, shown
from service.tables.options import ReadAs, ReadOptions
from service.tables.shapes import like_missing, like_value

Numbered = tuple[int, list[str]]

SAMPLE_ROWS = 100

_NOTE = re.compile(r"(?i)#\s|(sources?|notes?|quelle)\s?:|(generated|exported) |\(?\d+ rows")
_MOST_NOTES = 20
_AROUND_NAME = ' \t\N{BYTE ORDER MARK}"'  # after a joined file's mark, quotes are read as text


def find_start(sample: Sequence[Numbered], options: ReadOptions) -> int:
    """Where the table starts, below any titles, in the first rows that are not blank."""
    width = Counter(len(row) for _, row in reversed(sample)).most_common(1)[0][0]
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for _, row in sample]
    used = {place for places in filled for place in places}
    like_names = [
        not any(like_value(cell.strip()) for cell in row) for _, row in sample[:_MOST_NOTES]
    ]
    # Details of an export, set apart by a blank row from names that fill the whole width.
    fullest = max(range(len(sample)), key=lambda index: len(filled[index]))
    if 0 < fullest < len(like_names) - 1 and like_names[fullest] and options.header is not False:
        above, number, below = (number for number, _ in sample[fullest - 1 : fullest + 2])
        if above + 1 < number == below - 1:
            return fullest
    for index, (_, row) in enumerate(sample[:-1]):
        count, above_names = len(filled[index]), like_names[index + 1 : index + 2] == [True]
        if len(row) != width:
            title = count == 1 or row[0].startswith("#") or (2 * count < width and above_names)
        elif options.header is False or len(used) < 2:
            title = False
        elif count == 1:  # but `,price` is a header above row labels
            title = len(used) > 2 or filled[index][0] == min(used)
        else:  # a spreadsheet pads a title to full width
            title = 2 * count <= len(used) and above_names
        if not title:
            return index
    return len(sample) - 1 if len(filled[-1]) > 1 else 0


def frame(
    columns: list[pa.ChunkedArray],
    numbers: NDArray[np.int64],
    sample: Sequence[Numbered],
    start: int,
    read_as: ReadAs,
    options: ReadOptions,
) -> Grid:
    """Name the columns of a table that begins at `sample[start]`, and keep only its data."""
    titles, (first, *below) = sample[:start], [row[: len(columns)] for _, row in sample[start:]]
    read_as.header = options.header is not False
    header = [cell.strip() for cell in first] if read_as.header else []
    header += [""] * (len(columns) - len(header))
    if options.header is None and _is_data(header, below):
        raise InvalidInput(
            "header_unclear",
            f"Row {numbers[0]} ({_cells(header)}) looks like data, not like column names. Pass "
            "header=false if the file has no header, or header=true if these are the names.",
        )
    kept = [place for place, cells in enumerate(columns) if header[place] or _filled(cells).any()]
    header, columns[:] = [header[place] for place in kept], [columns[place] for place in kept]
    grid = Grid(column_names(header), columns, numbers, read_as)
    if titles:
        what = f"a title above the table, {_cells(titles[0][1])}"
        grid.report_skipped([number for number, _ in titles], "title_skipped", what)
    if read_as.header:
        grid.drop([0])
        for name in (name for name, typed in zip(grid.names, header, strict=True) if not typed):
            message = f"A column has values but no name, so it is called {name!r}."
            grid.warn("unnamed_column", message, name)
        _drop_repeated_headers(grid, header)
        _drop_rule(grid)
    grid.drop(_rows_where(grid, lambda _, cells: ~_filled(cells)))
    if len(columns) != 1:
        _drop_notes(grid)
    elif blank := int((np.diff(grid.numbers) - 1).sum()):
        advice = "In a table of one column, write NA for a missing value."
        grid.warn("blank_rows", f"Blank rows were skipped ({blank:,}). {advice}")
    return grid


def _is_data(first: list[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is like the rest: values above values, or labels that recur."""
    alike, labels, recurring = [], 0, 0
    for name, column in zip(first, zip_longest(*below[:30], fillvalue=""), strict=False):
        cells = [cell for cell in map(str.strip, column) if not like_missing(cell)]
        if like_missing(name) or not cells:
            continue
        if 2 * sum(map(like_value, cells)) <= len(cells):
            labels += 1
            recurring += name in cells
        elif like_value(name):
            alike.append(name)
        else:
            return False
    if not alike:
        repeated = any([cell.strip() for cell in row] == first for row in below)
        return recurring >= 2 and 2 * recurring > labels and not repeated
    years = all(re.fullmatch(r"(19|20)\d\d", name) for name in alike)
    return not (years and len(alike) > 1 and alike == sorted(set(alike)) and not recurring)


def _filled(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.invert(pc.utf8_is_space(cells)).fill_null(False), np.bool_)


def _rows_where(
    grid: Grid, holds: Callable[[int, pa.ChunkedArray], NDArray[np.bool_]]
) -> NDArray[np.intp]:
    """The rows in which every cell passes a test. The first column rules out nearly all."""
    rows = np.flatnonzero(holds(0, grid.columns[0]))
    for place, cells in enumerate(grid.columns[1:], 1):
        if not len(rows):
            break
        rows = rows[holds(place, cells[rows[0] : rows[-1] + 1].take(rows - rows[0]))]
    return rows


def _drop_repeated_headers(grid: Grid, header: list[str]) -> None:
    """Files joined end to end, and printed reports, repeat their header."""

    def is_name(place: int, cells: pa.ChunkedArray) -> NDArray[np.bool_]:
        text = pc.utf8_trim(cells, _AROUND_NAME).fill_null("")
        return np.asarray(pc.equal(text, header[place].strip(_AROUND_NAME)), np.bool_)

    if len(header) > 1 and not any(map(like_value, header)):
        grid.skip(_rows_where(grid, is_name), "header_repeated", "the header again")


def _drop_rule(grid: Grid) -> None:
    """Markdown and database shells draw a line of dashes under the header."""
    if len(grid.numbers) > 1 and all(
        re.fullmatch(r":?[-=]{2,}:?", (cells[0].as_py() or "").strip()) for cells in grid.columns
    ):
        grid.skip([0], "rule_skipped", "a line of dashes")


def _drop_notes(grid: Grid) -> None:
    """Drop lines of prose under the table: set apart by a blank row, or plainly notes."""
    end = start = len(grid.numbers)
    for index in range(end - 1, max(0, end - _MOST_NOTES), -1):
        if any((cells[index].as_py() or "").strip() for cells in grid.columns[1:]):
            break
        text = grid.row(index)[0]
        if like_value(text):
            break
        if _NOTE.match(text) or (" " in text and grid.numbers[index] > grid.numbers[index - 1] + 1):
            start = index
    if start < end:
        what = f"a note below the table, {shown(grid.row(start)[0])}"
        grid.skip(range(start, end), "note_skipped", what)


def _cells(row: Sequence[str]) -> str:
    return listed([shown(cell) for cell in row if cell.strip()], most=3)
