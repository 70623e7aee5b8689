"""Finding how a column's numbers are written, and telling them from codes made of digits."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.number_text import DecimalMark, bare, either_way, pattern
from core.data.spelling import Spelling, parse
from core.errors import InvalidInput, Notice
from service.tables.grid import EXACT, shown
from service.tables.inference.column import Column, Typed, all_whole, any_true
from service.tables.inference.distinct import Distinct, spread
from service.tables.inference.labels import as_labels
from service.tables.inference.strays import with_strays
from service.tables.shapes import unit_of


def as_numbers(cells: Distinct) -> Typed:
    column = cells.column
    unit = _unit(cells.words)
    text = bare(cells.words, unit)
    as_point = pc.match_substring_regex(text, pattern(".", grouped=True))
    as_comma = pc.match_substring_regex(text, pattern(",", grouped=True))
    only_point = pc.and_not(as_point, as_comma).true_count
    only_comma = pc.and_not(as_comma, as_point).true_count
    shows: DecimalMark | None = None
    if bool(only_point) != bool(only_comma):
        shows = "." if only_point else ","
    decimal = column.decimal or ("," if only_comma >= max(1, only_point) else ".")
    ungrouped = pc.match_substring_regex(text, pattern(decimal, grouped=False))
    grouped = any_true(pc.and_not(as_point if decimal == "." else as_comma, ungrouped))
    spelling = Spelling(
        type="number", missing=column.marks, decimal=decimal, grouped=grouped, unit=unit
    )
    values, unreadable = parse(cells.text, spelling)
    if not column.known_type and (labels := _as_codes(cells, values)):
        return labels
    typed = with_strays(cells, spelling, values, unreadable)
    if typed.spelling.type != "number":
        return typed

    typed.shows = shows
    either = text.filter(pc.match_substring_regex(text, either_way(".,")))
    if len(either) and not column.decimal:
        # Outside CSV, 1.234 may be a true number beside text with decimal commas.
        true_number = not column.delimited and any_true(pc.match_substring(either, "."))
        if only_comma and (only_point or true_number):
            typed.problem = ambiguous_decimal(column, either[0].as_py())
        elif not shows:
            typed.doubt = either[0].as_py()
        elif len(thousands := either.filter(pc.invert(pc.match_substring(either, shows)))):
            # Unless a cell has both marks, those that show the decimal mark may be the typos.
            if len(thousands) > 10 * (only_point + only_comma):
                typed.problem = ambiguous_decimal(column, thousands[0].as_py())
            elif not any_true(pc.match_substring_regex(text, r"[.,]\d+[.,]")):
                typed.notices.append(thousands_notice(column, thousands[0].as_py()))
    if unit == "%" and not column.known_type:
        typed.problem = typed.problem or _mixed_per_cents(cells, values)
    return typed


def ambiguous_decimal(column: Column, cell: str) -> InvalidInput:
    return column.problem(
        "ambiguous_decimal",
        f"has numbers such as {shown(cell)}, whose mark may start decimals or part thousands. "
        "Pass decimal=. or decimal=, to say which is the decimal mark.",
    )


def thousands_notice(column: Column, cell: str) -> Notice:
    return column.notice(
        "thousands",
        f"has numbers such as {shown(cell)}, whose mark is taken to part thousands, as other "
        f"numbers suggest. If it starts decimals, pass decimal={cell[-4]} instead.",
    )


def _unit(words: pa.Array) -> str:
    marked = words.filter(pc.match_substring_regex(words, r"[^-+\d.,eE]"))
    units = Counter(filter(None, map(unit_of, spread(marked).to_pylist())))
    return units.most_common(1)[0][0] if units else ""


def _as_codes(cells: Distinct, values: pa.Array) -> Typed | None:
    """A category, if numbers would lose something: leading zeros, last digits, or brackets."""
    words = cells.words
    padded = pc.match_substring_regex(cells.present, r"^0\d[\d -]*$").fill_null(False)
    if all_whole(values):
        long = words.filter(pc.match_substring_regex(words, r"^[-+]?\d{16,}$"))
        inexact = any_true(pc.greater_equal(pc.abs(long.cast(pa.float64())), float(EXACT)))
        bracketed = pc.all(pc.starts_with(words, "(")).as_py()
        return as_labels(cells) if padded.true_count or inexact or bracketed else None
    padded = pc.and_not(padded, pc.equal(values, 0).fill_null(False))  # among fractions, 00 is 0
    if not padded.true_count:
        return None
    typed = as_labels(cells)  # such as the diagnoses 042 and 250.01
    message = (
        f"has leading zeros ({cells.named(np.asarray(padded), most=1)}), so it is a category. "
        f"If it holds numbers, pass number={cells.column.name}."
    )
    typed.notices.append(cells.column.notice("mixed_column", message))
    return typed


def _mixed_per_cents(cells: Distinct, values: pa.Array) -> InvalidInput | None:
    lacking = pc.and_not(pc.not_equal(values, 0), pc.match_substring(cells.text, "%"))
    if not any_true(lacking):
        return None
    return cells.column.problem(
        "mixed_column",
        f"mixes per cents with plain numbers: {cells.named(np.asarray(lacking.fill_null(False)))}. "
        f"Write them one way, or pass number={cells.column.name} to read 12% as 0.12 and 12 as 12.",
    )
