"""From a file to a typed table, with its profile and warnings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from core.errors import InvalidInput, Notice
from service.tables import checks, totals
from service.tables.formats import read_grid
from service.tables.grid import Grid, listed, shown
from service.tables.inference import type_columns
from service.tables.inference.column import Typed
from service.tables.options import ReadAs, ReadLimits, ReadOptions
from service.tables.profile import ColumnProfile, profile
from service.tables.shapes import like_number

_MOST_OF_A_KIND = 20
_MANY_CELLS = 30_000_000


@dataclass(frozen=True)
class Reading:
    """A typed table (null is missing), and all that a dataset says about it.

    The profile is made when it is first asked for, so that the table can be written meanwhile.
    """

    table: pa.Table
    read_as: ReadAs
    _typed: list[Typed]
    _numbers: NDArray[np.int64]
    _notices: list[Notice]

    @cached_property
    def columns(self) -> list[ColumnProfile]:
        named = zip(self.table.column_names, self._typed, strict=True)
        return [profile(name, column.values, column.spelling) for name, column in named]

    @cached_property
    def warnings(self) -> list[Notice]:
        notices, values = list(self._notices), [column.values for column in self._typed]
        for column, described in zip(self._typed, self.columns, strict=True):
            notices += column.notices + checks.column_notices(described, column.values)
        return _capped(notices + checks.duplicate_notices(values, self.columns, self._numbers))


def read_table(path: Path, options: ReadOptions, limits: ReadLimits) -> Reading:
    """Read a file in any format. Bad input raises InvalidInput or TooLarge."""
    grid = read_grid(path.read_bytes(), options, limits)
    if not grid.names or not len(grid.numbers):
        raise InvalidInput("empty_table", "The file has no rows of data.")
    longest = max(map(len, grid.names))
    limits.enforce("max_cell_length", longest, f"A column name of {longest:,} characters")
    typed = totals.without_totals(grid, options, limits) or type_columns(grid, options, limits)
    _refuse_problems(grid, typed)
    _record_spellings(grid.read_as, typed)
    notices = [*grid.notices, *totals.summary_notices(grid, typed), *_unused_marks(options, typed)]
    grid.columns.clear()  # the text is the largest thing held
    if len(grid.numbers) * len(typed) > _MANY_CELLS:  # or the next upload can reuse that memory
        pa.default_memory_pool().release_unused()
    table = pa.table([column.values for column in typed], names=grid.names)
    return Reading(table, grid.read_as, typed, grid.numbers, notices)


def _refuse_problems(grid: Grid, typed: list[Typed]) -> None:
    """Refuse with several columns' problems at once, to spare the user an upload for each."""
    worded = [place for place, column in enumerate(typed) if column.first_is_word]
    if len(worded) > 1 and grid.read_as.header is not None:
        row = grid.row(0)
        cells = listed([f"{shown(row[at])} in {shown(grid.names[at])}" for at in worded])
        raise InvalidInput(
            "units_row",
            f"Row {grid.numbers[0]} has words above numbers ({cells}), like a row of units or a "
            "second header. Delete it, or pass number= for each of those columns to keep it.",
        )
    if problems := [column.problem for column in typed if column.problem]:
        details = [problem.detail for problem in problems[:5]]
        if len(problems) > 5:
            details.append(f"{len(problems) - 5:,} more columns have such problems.")
        raise InvalidInput(problems[0].code, " ".join(details))


def _unused_marks(options: ReadOptions, typed: list[Typed]) -> Iterator[Notice]:
    met = {mark.lower() for column in typed for mark in column.marks}
    for mark in options.missing or ():
        if mark.strip() and mark.strip().lower() not in met and not like_number(mark):
            message = f"No cell is {shown(mark)}. For several marks, repeat missing= for each."
            yield Notice(code="unused_mark", message=message)


def _record_spellings(read_as: ReadAs, typed: list[Typed]) -> None:
    """State the marks that were met, and the decimal mark and date order if columns agree."""
    read_as.missing = sorted({mark for column in typed for mark in column.marks})[:100]
    spellings = [column.spelling for column in typed]
    if any(spelling.type == "number" for spelling in spellings):
        comma = any(spelling.decimal == "," for spelling in spellings)
        point = any(column.shows == "." == column.spelling.decimal for column in typed)
        read_as.decimal = None if comma and point else "," if comma else "."
    orders = {spelling.date_order for spelling in spellings} - {None}
    read_as.date_order = orders.pop() if len(orders) == 1 else None


def _capped(notices: list[Notice]) -> list[Notice]:
    """The first few of each kind, so that a wide table does not bury the others."""
    seen: Counter[str] = Counter()
    kept = []
    for notice in notices:
        seen[notice.code] += 1
        if seen[notice.code] <= _MOST_OF_A_KIND:
            kept.append(notice)
    return kept + [
        Notice(code=code, message=f"{count - _MOST_OF_A_KIND:,} more columns have this warning.")
        for code, count in seen.items()
        if count > _MOST_OF_A_KIND
    ]
