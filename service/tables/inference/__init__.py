"""Finding each column's type and spelling. One layer serves every format."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from core.data.number_text import DecimalMark
from core.data.spelling import ColumnType, Spelling, tidy
from core.errors import InvalidInput, nearest
from service.tables.grid import Grid, in_digits, shown
from service.tables.inference.column import SAMPLE, Column, Typed
from service.tables.inference.dates import as_dates
from service.tables.inference.distinct import Distinct, spread
from service.tables.inference.labels import as_labels
from service.tables.inference.numbers import ambiguous_decimal, as_numbers, thousands_notice
from service.tables.inference.plain import as_programs_write, as_stored
from service.tables.options import ReadAs, ReadLimits, ReadOptions
from service.tables.shapes import BOOLEAN_WORDS, like_date, like_number

_THREADED_ROWS = 20_000
_MOST_THREADS = 4


def type_columns(grid: Grid, options: ReadOptions, limits: ReadLimits) -> list[Typed]:
    forced = _forced_types(grid.names, options)
    delimited = grid.read_as.delimiter is not None
    columns = []
    for name, cells in zip(grid.names, grid.columns, strict=True):
        kind, declared = forced.get(name), grid.declared.get(name)
        if kind and declared and kind != declared.type:
            declared = None
        columns.append(Column(name, cells, grid.numbers, options, kind, declared, delimited))

    # Arrow releases the GIL, which repays threads only where columns are long.
    with ThreadPoolExecutor(min(_MOST_THREADS, pa.cpu_count())) as pool:
        each = pool.map if len(grid.numbers) >= _THREADED_ROWS else map
        typed = list(each(lambda column: _infer(column, limits), columns))
    shown_marks = {column.shows for column in typed if column.shows}
    for place, column in enumerate(columns):
        if not (cell := typed[place].doubt):
            continue
        decimal = _settle_decimal(cell, shown_marks, grid.read_as)
        if decimal is None:
            typed[place].problem = ambiguous_decimal(column, cell)
            continue
        if decimal == ",":
            settled = options.model_copy(update={"decimal": decimal})
            typed[place] = _infer(replace(column, options=settled), limits)
        if decimal not in cell:
            typed[place].notices.append(thousands_notice(column, cell))
    return typed


def _settle_decimal(cell: str, others: set[DecimalMark], read_as: ReadAs) -> DecimalMark | None:
    """What the rest of the file says of a column whose numbers are all like 1,234 or 1.234."""
    if "." in cell and read_as.delimiter in (",", " ", None):
        if "," not in others:
            return "."
        if read_as.delimiter is None:  # it may be a true number, beside text with decimal commas
            return None
    return next(iter(others)) if len(others) == 1 else None


def _forced_types(names: list[str], options: ReadOptions) -> dict[str, ColumnType]:
    forced: dict[str, ColumnType] = {}
    kinds: tuple[ColumnType, ...] = ("category", "number", "date")
    known = set(names)
    for kind in kinds:
        asked = getattr(options, kind)
        for name in tidy(pa.array(asked, pa.string())).to_pylist() if asked else ():
            if name not in known:
                raise InvalidInput(
                    "unknown_column",
                    f"{kind}: there is no column {shown(name)}.{nearest(name, names)}",
                )
            if forced.setdefault(name, kind) != kind:
                raise InvalidInput(
                    "bad_option", f"Column {shown(name)} cannot be both {forced[name]} and {kind}."
                )
    return forced


def _infer(column: Column, limits: ReadLimits) -> Typed:
    """What is truly ambiguous comes back as a `problem` or a `doubt`."""
    if column.cells.type != pa.string():
        if typed := as_stored(column):
            return typed
        column = replace(column, cells=in_digits(column.cells).cast(pa.string()))
    elif (pc.max(pc.binary_length(column.cells)).as_py() or 0) > limits.max_cell_length:
        longest = pc.max(pc.utf8_length(column.cells)).as_py()
        what = f"A cell of {longest:,} characters in column {shown(column.name)}"
        limits.enforce("max_cell_length", longest, what)
    if typed := as_programs_write(column):
        return typed
    cells = Distinct(column)
    match column.known_type or _likely_type(cells):
        case "number":
            return as_numbers(cells)
        case "date":
            return as_dates(cells)
        case "boolean":
            return cells.read(Spelling(type="boolean", missing=column.marks))
    return as_labels(cells)


def _likely_type(cells: Distinct) -> str:
    """The type that most cells suggest. Reading them all may still end in a category."""
    sample = cells.sample
    if not sample:
        return "number"
    if len(cells.words) <= SAMPLE and BOOLEAN_WORDS.issuperset(map(str.lower, sample)):
        return "boolean"
    # By distinct value, a common placeholder counts once; by row, a few words do not outweigh 0/1.
    by_row = cells.present.take(spread(cells.codes)).drop_null().to_pylist()
    for kind, like in (("date", like_date), ("number", like_number)):
        if any(2 * sum(map(like, some)) > len(some) for some in (sample, by_row)):
            return kind
    return "category"
