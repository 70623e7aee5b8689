"""What every format is read into: named columns of cells that have no type yet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from core.data.number_text import NO_TEXT
from core.data.spelling import Spelling, tidy
from core.errors import InvalidInput, Notice
from service.tables.options import ReadAs, ReadLimits, ReadOptions

Row = Sequence[str | None]

EXACT = 2**53  # whole numbers from here on lose digits as floats
BYTES_A_CELL = 8  # what a cell counts for against the limit on expansion, even an empty one
_BATCH_CELLS = 500_000
_BATCH_ROWS = 2048  # more would keep the garbage collector busy
_EMPTY = pa.scalar("")


@dataclass
class Grid:
    """Columns of strings, null where empty. Only Parquet hands over columns with a type."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    numbers: NDArray[np.int64]
    """Each row's number as the user sees it: in a spreadsheet, or among the records."""
    read_as: ReadAs
    declared: dict[str, Spelling] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def row(self, index: int) -> list[str]:
        return [(column[index].as_py() or "").strip() for column in self.columns]

    def drop(self, indices: Sequence[int] | NDArray[np.intp]) -> None:
        """Leave rows out. Dropping them from either end copies nothing."""
        if len(indices) == 0:
            return
        keep = np.ones(len(self.numbers), np.bool_)
        keep[indices] = False
        self.numbers = self.numbers[keep]
        start = int(keep.argmax())
        run = slice(start, start + len(self.numbers))
        mask = None if keep[run].all() else pa.array(keep)
        for position, column in enumerate(self.columns):
            self.columns[position] = column[run] if mask is None else column.filter(mask)

    def skip(self, indices: Sequence[int] | NDArray[np.intp], code: str, what: str) -> None:
        """Leave rows out, and say so."""
        self.report_skipped(self.numbers[indices].tolist(), code, what)
        self.drop(indices)

    def report_skipped(self, numbers: list[int], code: str, what: str) -> None:
        if numbers:
            self.read_as.skipped_rows = sorted(self.read_as.skipped_rows + numbers)[:100]
            self.warn(code, f"Skipped {rows_named(numbers)}: {what}.")

    def warn(self, code: str, message: str, column: str | None = None) -> None:
        self.notices.append(Notice(code=code, message=message, column=column))


def gather(
    rows: Iterable[tuple[int, Row]], limits: ReadLimits, sparse: bool
) -> tuple[list[pa.ChunkedArray], NDArray[np.int64]]:
    """Turn numbered rows into columns, a batch at a time. Short rows are padded with nulls.

    A `sparse` format need not spell its empty cells out, so its size says nothing of theirs.
    """
    chunks: list[list[pa.Array]] = []
    numbers = [np.empty(0, np.int64)]
    done = 0
    for batch, width in _batches(rows):
        limits.enforce("max_columns", width)
        if sparse:
            limits.enforce("max_expanded_bytes", (done + len(batch)) * width * BYTES_A_CELL)
        chunks += ([pa.nulls(done, pa.string())] for _ in range(len(chunks), width))
        by_column = zip_longest(*(row for _, row in batch))
        for column in chunks:
            column.append(as_cells(next(by_column, ()) or [None] * len(batch)))
        numbers.append(np.array([number for number, _ in batch], np.int64))
        done += len(batch)
    return [pa.chunked_array(column) for column in chunks], np.concatenate(numbers)


def as_cells(texts: Row) -> pa.Array:
    cells = pa.array(texts, pa.string())
    return pc.if_else(pc.equal(cells, _EMPTY), NO_TEXT, cells)


def _batches(rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[list[tuple[int, Row]], int]]:
    batch: list[tuple[int, Row]] = []
    width = 1
    for numbered in rows:
        batch.append(numbered)
        width = max(width, len(numbered[1]))
        if len(batch) == _BATCH_ROWS or len(batch) * width >= _BATCH_CELLS:
            yield batch, width
            batch = []
    if batch:
        yield batch, width


def as_text(value: object, options: ReadOptions) -> str | None:
    """A JSON or spreadsheet value as the text that the typing layer reads back exactly."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", options.decimal or ".")
    if isinstance(value, datetime):
        return (value.date() if value.time() == time.min else value).isoformat()
    return str(value)


def in_digits(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """For writing as text, since Arrow writes the float 12345678901 as 1.2345678901e+10."""
    if values.type != pa.float64():
        return values
    whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), float(EXACT)))
    integers = values.cast(pa.int64(), safe=False)
    if pc.all(whole).as_py():
        return integers
    if not pc.any(pc.and_(whole, pc.greater_equal(pc.abs(values), 1e10))).as_py():
        return values
    return pc.if_else(whole, integers.cast(pa.string()), values.cast(pa.string()))


def column_names(header: Row) -> list[str]:
    """The names as typed, but trimmed; a column without one is called after its place."""
    names: list[str] = tidy(pa.array([name or "" for name in header], pa.string())).to_pylist()
    counts = Counter(names)
    for name, count in counts.items():
        if name and count > 1:
            raise InvalidInput(
                "duplicate_column",
                f"{count} columns are named {shown(name)}. Give each its own name, or pass "
                "header=false if the first row is data.",
            )
    for place, name in enumerate(names, 1):
        if not name:
            name = f"column_{place}"
            while name in counts:
                name += "_"
            names[place - 1] = name
    return names


def shown(text: str) -> str:
    """A user's text as a message quotes it."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[str], most: int = 5, total: int = 0) -> str:
    """The first items, and how many more there are among `total`, or else among these."""
    more = (total or len(items)) - most
    return ", ".join(items[:most]) + (f" and {more:,} more" if more > 0 else "")


def rows_named(numbers: Sequence[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed([str(number) for number in numbers])}"
