"""CSV and TSV. Arrow reads a regular file; the csv module reads the rest, and names a bad line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from core.errors import InvalidInput
from service.tables.grid import Grid, Row, gather, rows_named, shown
from service.tables.layout import SAMPLE_ROWS, find_start, frame
from service.tables.options import ReadAs, ReadLimits, ReadOptions
from service.tables.shapes import like_number

_USUAL = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_SEP_LINE = re.compile(rb'(?i)"?sep=([^"\r\n\x80-\xff])"?[\t;|,]*(?=[\r\n])')
_HEAD = re.compile(rb"(?:[^\r\n]*+[\r\n]*+){%d}" % (3 * SAMPLE_ROWS))
_HEAD_BYTES = 2**21
_LINE_BREAK = re.compile(rb"[\r\n]")
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class _Record(NamedTuple):
    number: int
    line: int  # differs from the number below a cell of several lines
    cells: list[str]


def read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    csv.field_size_limit(2**31 - 1)  # the limit on a cell is ours, and has its own message
    head = next(_HEAD.finditer(data, 0, _HEAD_BYTES))[0]
    lines = head.splitlines(keepends=True)
    text = [line.decode(errors="ignore") for line in lines]  # the last may be cut anywhere
    given = _given_delimiter(options)
    if declared := _SEP_LINE.match(data):
        given, text[0] = given or declared[1].decode(), "\n"
    delimiter = given or _steadiest_delimiter(text, options)
    read_as.delimiter, read_as.format = delimiter, "tsv" if delimiter == "\t" else "csv"
    records = _sample(text, delimiter)
    if not records:
        what = "is empty" if len(head) == len(data) else "starts with nothing but empty cells"
        raise InvalidInput("empty_table", f"The file {what}.")
    sample = [(record.number, record.cells) for record in records]
    start = find_start(sample, options)
    first = records[start]
    width = len(first.cells)
    limits.enforce("max_columns", _last_filled(first.cells))
    longest = max(map(len, first.cells))
    limits.enforce("max_cell_length", longest, f"The length of a cell in line {first.line}")
    if width == 1 and not given:
        _refuse_spaced_columns(text)

    offset = [0, *accumulate(map(len, lines))][first.line - 1]
    lone: list[_Record] = []
    if width <= limits.max_columns and (columns := _read_regular(data, offset, delimiter, width)):
        numbers = np.arange(len(columns[0]), dtype=np.int64) + first.number
    else:
        _check_quotes(data, offset, delimiter)
        body = _records(_lines(data, offset, delimiter, limits), delimiter, first)
        rows = _even_rows(body, first.cells, options, lone)
        columns, numbers = gather(rows, limits, sparse=False)
    grid = frame(columns, numbers, sample, start, read_as, options)
    if lone and lone[0].number in grid.numbers:
        raise _uneven(lone[0], width)
    if width > 1 and _quotes_below(data, offset) and data.count(b"\n", offset) > len(numbers):
        _note_swallowed_rows(grid, delimiter, width)
    return grid


def _note_swallowed_rows(grid: Grid, delimiter: str, width: int) -> None:
    """Two stray quotes in a column, such as ditto marks, make one cell of the rows between them."""
    for name, cells in zip(grid.names, grid.columns, strict=True):
        rows = np.flatnonzero(pc.match_substring(cells, "\n").fill_null(False))
        breaks, edges = (pc.count_substring(cells.take(rows), x) for x in ("\n", delimiter))
        like_rows = edges.to_numpy() == breaks.to_numpy() * (width - 1)
        if 2 * like_rows.sum() > len(rows):  # among addresses, some fit by chance
            message = (
                f"In {rows_named(grid.numbers[rows[like_rows]].tolist())}, a quoted cell of "
                f"{shown(name)} holds lines that look like rows. If they are, delete its quotes."
            )
            grid.warn("rows_in_cell", message, name)


def _given_delimiter(options: ReadOptions) -> str | None:
    if not options.delimiter:
        return "\t" if options.format == "tsv" else None
    delimiter = _NAMED.get(options.delimiter.lower(), options.delimiter)
    if len(delimiter) > 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InvalidInput(
            "bad_option", "delimiter must be one ASCII character other than a quote, tab or space."
        )
    return delimiter


def _steadiest_delimiter(lines: list[str], options: ReadOptions) -> str:
    """The separator that gives most rows the same width, and then the greatest."""
    scores = {}
    for delimiter in _USUAL:
        if any(delimiter in line for line in lines):
            rows = [record.cells for record in _sample(lines, delimiter)]
            widths = Counter(len(row) for row in rows if len(row) > 1)
            for width, count in widths.most_common(1):
                # Commas abound inside cells, so a tab or a semicolon wins a tie.
                rank = (delimiter in "\t;", width)
                scores[delimiter] = (count / len(rows), rank)
    best = max(scores, key=scores.__getitem__, default=",")
    filled = [line.strip() for line in lines if line.strip()]
    if best == "," and scores and "," not in filled[0] and options.decimal != ".":
        # A name above 1,5 and 2,25 is one column of numbers, not a title above two.
        with_commas = [line for line in filled if "," in line]
        if all(re.fullmatch(r"[-+]?[\d.]+(,\d+|(,\d{3})+(\.\d+)?)\D{0,2}", x) for x in with_commas):
            return ";"
    return best


def _refuse_spaced_columns(lines: list[str]) -> None:
    rows = [record.cells[: _last_filled(record.cells)] for record in _sample(lines, " ")][:-1]
    steady = len({len(row) for row in rows[1:]}) == 1 and len(rows[0]) > 1 < len(rows[1])
    if steady and all(any(map(like_number, row)) for row in rows[1:]):
        raise InvalidInput(
            "delimiter_unclear",
            "The columns seem to be parted by spaces. Pass delimiter=space if so, or "
            "delimiter=comma if the file has one column.",
        )


def _sample(lines: list[str], delimiter: str) -> list[_Record]:
    return list(islice(_records(lines, delimiter, _Record(1, 1, [])), SAMPLE_ROWS))


def _records(lines: Iterable[str], delimiter: str, first: _Record) -> Iterator[_Record]:
    """The rows that are not blank, numbered on from `first`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first.line
    for number, cells in enumerate(reader, first.number):
        if any(map(str.strip, cells)):
            yield _Record(number, line, cells)
        line = first.line + reader.line_num


def _read_regular(data: bytes, offset: int, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    """The columns, or none unless all rows are equally wide and all quotes as in RFC 4180."""
    if delimiter == " ":
        return []
    if width > 32 and (data.count(b"\n") + data.count(b"\r")) * width > 4 * len(data):
        return []  # mostly blank lines, each of which Arrow would pad to full width
    last_quote = data.rfind(b'"', offset)
    quoted = pa.py_buffer(data)[offset : last_quote + 2]
    with ThreadPoolExecutor(1) as beside, suppress(pa.ArrowInvalid):
        regular = beside.submit(_quotes_are_regular, quoted, delimiter) if last_quote >= 0 else None
        table = _split(data, offset, delimiter, width)
        if regular is None or regular.result():
            return list(table.columns)
    return []


def _quotes_below(data: bytes, offset: int) -> bool:
    """Whether a cell may hold a line break. Many files have quotes around the header alone."""
    return _LINE_BREAK.search(data, offset, max(data.rfind(b'"'), 0)) is not None


def _quotes_are_regular(body: pa.Buffer, delimiter: str) -> bool:
    """Arrow checks no quotes: after one that never closes, it swallows the rest of the file."""
    edge = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {edge}][^{edge}]*)?)'
    ends = pa.array([0, body.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, body])
    return bool(pc.match_substring_regex(whole, rf"^(?:{cell}[{edge}])*{cell}$").true_count)


def _split(data: bytes, offset: int, delimiter: str, width: int) -> pa.Table:
    names, quoted = [str(place) for place in range(width)], _quotes_below(data, offset)
    block = max(2**20, min(2**27, width * 2**13))  # blocks of enough rows, however wide they are
    return arrow_csv.read_csv(
        pa.py_buffer(data)[offset:],
        arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=len(data) > block),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _check_quotes(data: bytes, offset: int, delimiter: str) -> None:
    """As the csv module's strict mode would, but allowing spaces after a closing quote."""
    if data.find(b'"', offset) < 0:
        return
    edge = rf"{re.escape(delimiter)}\r\n"
    cells = rf'(?:(?: *+{_QUOTED} *|(?! *+")[^{edge}]*+)(?:[{edge}]++|\Z))*+'
    end = next(re.compile(cells.encode()).finditer(data, offset)).end()
    if end < len(data):
        line = 1 + (data.count(b"\n", 0, end) or data.count(b"\r", 0, end))
        raise InvalidInput(
            "bad_quote",
            f"A quote opens in line {line} and does not close at the end of its cell. Close it, "
            'and write any quote inside a quoted cell twice ("").',
        )


def _lines(data: bytes, offset: int, delimiter: str, limits: ReadLimits) -> Iterator[str]:
    """The lines from `offset` on, refusing one whose cells alone would fill the memory."""
    stream = io.BytesIO(data)
    stream.seek(offset)
    allowance = limits.max_cell_length
    for line in io.TextIOWrapper(stream, "utf-8", newline=""):
        if len(line) > allowance:
            cells = re.sub(_QUOTED, "", line).count(delimiter) + 1
            limits.enforce("max_columns", cells - allowance, f"A row of {cells:,} cells")
        yield line


def _even_rows(
    records: Iterable[_Record], first: list[str], options: ReadOptions, lone: list[_Record]
) -> Iterator[tuple[int, Row]]:
    """Rows as wide as the first, but for trailing separators.

    A row of one cell is let through and put in `lone`, since it may be a note under the table.
    """
    width = len(first)
    needed = width if options.header is False else _last_filled(first)
    example: dict[int, _Record] = {}
    ends_empty = False
    for record in records:
        cells = record.cells
        if len(cells) == 1 < needed and len(lone) < SAMPLE_ROWS:
            lone.append(record)
        elif len(cells) < needed or (len(cells) > width and _last_filled(cells) > width):
            raise _uneven(lone[0] if lone else record, needed)
        elif cells != first:
            example.setdefault(len(cells), record)
            ends_empty = ends_empty or not cells[needed - 1].strip()
        yield record.number, cells[:width]
    if len(example) > 1 and ends_empty:
        # A stray separator that pushed an empty last cell over the edge would look the same.
        raise _uneven(example[max(example)], needed)


def _uneven(record: _Record, width: int) -> InvalidInput:
    count = len(record.cells)
    return InvalidInput(
        "uneven_row",
        f"The first row has {width:,} cell{'s' * (width > 1)}, but line {record.line} has "
        f"{count:,}. Give every row the same number, and put quotes around a cell that holds the "
        "separator; or pass delimiter if the file has another.",
    )


def _last_filled(cells: list[str]) -> int:
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)
