"""What the typing of one column starts from and ends with."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from core.data.number_text import DecimalMark
from core.data.spelling import USUAL_MISSING, ColumnType, Spelling
from core.errors import InvalidInput, Notice
from service.tables.grid import shown
from service.tables.options import ReadOptions

SAMPLE = 64


@dataclass(frozen=True)
class Column:
    """A column's cells, with all that is known before looking at them."""

    name: str
    cells: pa.ChunkedArray
    numbers: NDArray[np.int64]
    options: ReadOptions
    forced: ColumnType | None
    """The type that the user asks for."""
    declared: Spelling | None
    """What the file itself says of the column, unless the user asks for another type."""
    delimited: bool
    """Whether the file is a CSV, in which no cell is more surely a number than another."""

    @property
    def marks(self) -> tuple[str, ...]:
        return USUAL_MISSING if self.options.missing is None else tuple(self.options.missing)

    @property
    def known_type(self) -> ColumnType | None:
        return self.declared.type if self.declared else self.forced

    @property
    def decimal(self) -> DecimalMark | None:
        return (self.declared or self.options).decimal

    def notice(self, code: str, message: str) -> Notice:
        return Notice(code=code, message=f"Column {shown(self.name)} {message}", column=self.name)

    def problem(self, code: str, message: str) -> InvalidInput:
        return InvalidInput(code, self.notice(code, message).message)


@dataclass
class Typed:
    """A column's values, and what was learnt on the way to them."""

    values: pa.Array
    spelling: Spelling
    marks: list[str] = field(default_factory=list)
    """The missing marks that occur, as they are written."""
    shows: DecimalMark | None = None
    """The decimal mark, if the cells leave no doubt of it."""
    doubt: str | None = None
    """A cell such as 1,234, if only other columns can tell what it means."""
    first_is_word: bool = False
    """Whether the first cell, and no other like it, is neither a value nor missing."""
    notices: list[Notice] = field(default_factory=list)
    problem: InvalidInput | None = None


def any_true(mask: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pc.any(mask).as_py())


def all_whole(values: pa.Array) -> bool:
    return not any_true(pc.not_equal(pc.floor(values), values))
