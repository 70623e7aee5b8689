"""How a column's cells are spelt, and the one place where such text becomes values."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from core.data.date_text import DateOrder, read_in_orders
from core.data.number_text import NO_NUMBER, NO_TEXT, DecimalMark, read_numbers, read_plain

ColumnType = Literal["number", "category", "boolean", "date"]

USUAL_MISSING = ("?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n")

# Spreadsheets save booleans in the language of their menus.
TRUE_WORDS = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
FALSE_WORDS = ("false", "falsch", "faux", "falso", "onwaar")
_TRUE = (*TRUE_WORDS, "yes", "1", "1.0")
_FALSE = (*FALSE_WORDS, "no", "0", "0.0")
_BOOLEAN_WORDS = pa.array(_TRUE + _FALSE)
_BOOLEAN_VALUES = pa.array([True] * len(_TRUE) + [False] * len(_FALSE))
_PLAIN_NUMBERS = ("number", ".", False, "")
_UNSEEN = {r"\r\n?": "\n", r"[\x{a0}\x{2009}\x{202f}]": " ", r"[\x00\x{200b}\x{feff}]": ""}


class Spelling(BaseModel, frozen=True):
    """How a column's cells are written. A model accepts cells spelt the same way."""

    type: ColumnType
    missing: tuple[str, ...] = Field(
        default=USUAL_MISSING,
        description="What marks a missing value, in any letter case. An empty cell always does.",
    )
    decimal: DecimalMark = Field(default=".", description="A number's decimal mark.")
    grouped: bool = Field(default=False, description="Whether numbers have thousands marks.")
    unit: str = Field(
        default="",
        pattern=r"^[\p{L}\p{Sc}%]{0,4}$",
        description="The currency sign that numbers carry, or `%`: 12% is 0.12.",
    )
    date_order: DateOrder | None = Field(
        default=None, description="The order of a date's parts, where they do not show it."
    )


class Parsed(NamedTuple):
    """Typed values, null where missing or unreadable, and which of the two each null is."""

    values: pa.Array
    unreadable: NDArray[np.bool_]


def parse(cells: pa.Array, spelling: Spelling) -> Parsed:
    """Read strings as values. A cell that could mean two things is unreadable, never guessed."""
    if (spelling.type, spelling.decimal, spelling.grouped, spelling.unit) == _PLAIN_NUMBERS:
        values = read_plain(cells)
        if values is not None and values.null_count == cells.null_count:  # nothing to tidy
            return Parsed(without_marked_numbers(values, spelling), np.zeros(len(cells), np.bool_))
    cells = without_marks(tidy(cells), spelling.missing)
    if spelling.type == "number":
        values = read_numbers(cells, spelling.decimal, spelling.grouped, spelling.unit)
    elif spelling.type == "date":
        (values,) = read_in_orders(cells, [spelling.date_order]).values()
    elif spelling.type == "boolean":
        values = _BOOLEAN_VALUES.take(pc.index_in(pc.ascii_lower(cells), _BOOLEAN_WORDS))
    else:
        values = cells
    if values.null_count == cells.null_count:
        unreadable = np.zeros(len(cells), np.bool_)
    else:
        unreadable = np.asarray(pc.and_(values.is_null(), cells.is_valid()), np.bool_)
    if spelling.type == "number":
        values = without_marked_numbers(values, spelling)
    return Parsed(values, unreadable)


def tidy(cells: pa.Array) -> pa.Array:
    """The cells trimmed, and without differences that nobody can see: those of composed accents,
    line ends, no-break spaces and invisible padding."""
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    utf8 = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    if utf8.view(np.int8).min(initial=ord(" ")) >= ord(" "):  # only printable ASCII
        return cells
    if pc.match_substring_regex(cells, "|".join(_UNSEEN)).true_count:
        for unseen, plain in _UNSEEN.items():
            cells = pc.replace_substring_regex(cells, unseen, plain)
        cells = pc.utf8_trim_whitespace(cells)
    return pc.utf8_normalize(cells, "NFC")


def is_mark(cells: pa.Array, marks: tuple[str, ...]) -> pa.Array:
    """Which tidy cells are empty or one of the marks."""
    return pc.is_in(pc.ascii_lower(cells), _folded(marks))


def without_marks(cells: pa.Array, marks: tuple[str, ...]) -> pa.Array:
    """Tidy cells, with null in place of the marks."""
    marked = is_mark(cells, marks)
    return pc.if_else(marked, NO_TEXT, cells) if marked.true_count else cells


def without_marked_numbers(values: pa.Array, spelling: Spelling) -> pa.Array:
    """Null in place of marks that are numbers, so that the mark -999 also takes -999.0."""
    marks = marked_numbers(spelling.missing, spelling.decimal)
    return pc.if_else(pc.is_in(values, marks), NO_NUMBER, values) if len(marks) else values


@lru_cache(maxsize=256)
def _folded(marks: tuple[str, ...]) -> pa.Array:
    return pc.ascii_lower(tidy(pa.array(["", *marks])))


@lru_cache(maxsize=256)
def marked_numbers(marks: tuple[str, ...], decimal: DecimalMark) -> pa.Array:
    return read_numbers(_folded(marks), decimal, grouped=False, unit="").drop_null()
