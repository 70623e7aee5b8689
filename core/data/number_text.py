"""Numbers as people write them: decimal commas, thousands marks, currencies and per cent."""

import re
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

DecimalMark = Literal[".", ","]

NO_TEXT = pa.scalar(None, pa.string())
NO_NUMBER = pa.scalar(None, pa.float64())

_EXPONENT = r"(?:[eE][-+]?\d+)?"


def either_way(mark: str) -> str:
    """The pattern of a number such as 1.234, whose mark may start decimals or part thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def pattern(decimal: DecimalMark, grouped: bool) -> str:
    """The pattern of a number without its unit. Groups are of three, or Indian (12,34,567)."""
    whole = r"\d+"
    if grouped:
        mark = rf"[{',' if decimal == '.' else '.'}'\x{{2019}} ]"
        whole += rf"|[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"
        if decimal == ".":
            whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"
    return rf"^[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}$"


def bare(cells: pa.Array, unit: str) -> pa.Array:
    """The cells without `unit`, and with an accountant's brackets or a true minus as `-`.

    A spreadsheet's accounting format writes zero as a dash beside the currency sign.
    """
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    if unit:
        mark = f" *{re.escape(unit)} *"
        if unit != "%":
            cells = pc.replace_substring_regex(cells, f"^(?:{mark}-|-{mark})$", "0")
        cells = pc.replace_substring_regex(cells, rf"^([-+(]?){mark}|{mark}(\)?)$", r"\1\2")
    return pc.replace_substring_regex(cells, r"^\((.+)\)$", r"-\1")


def finite(values: pa.Array) -> pa.Array:
    """The values, with null in place of NaN and the infinities."""
    keep = pc.is_finite(values)
    return values if keep.false_count == 0 else pc.if_else(keep, values, NO_NUMBER)


def read_plain(cells: pa.Array) -> pa.Array | None:
    """The cells as float64, if all are written as programs write them."""
    try:
        return finite(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def read_numbers(cells: pa.Array, decimal: DecimalMark, grouped: bool, unit: str) -> pa.Array:
    """Trimmed cells as float64; null where a cell is not surely a number in this spelling."""
    if decimal == "." and (values := read_plain(cells)) is not None:
        return values
    text = bare(cells, unit)
    spelt = pc.match_substring_regex(text, pattern(decimal, grouped))
    digits = pc.replace_substring_regex(text, rf"[^-+\deE{decimal}]", "") if grouped else text
    digits = pc.if_else(spelt, pc.replace_substring(digits, decimal, "."), NO_TEXT)
    if decimal == "," and spelt.false_count:
        # A program writes 3.5 whatever the training file did. Only 3.500 is in doubt.
        plain = pc.and_not(
            pc.match_substring_regex(text, pattern(".", grouped=False)),
            pc.match_substring_regex(text, either_way(".")),
        )
        digits = pc.coalesce(digits, pc.if_else(plain, text, NO_TEXT))
    if unit == "%":
        # Shifting the exponent gives the double nearest to 0.123; dividing 12.3 by 100 does not.
        shifted = pc.replace_substring_regex(digits, ".+", r"\0e-2")
        shifted = pc.if_else(pc.match_substring_regex(digits, "[eE]"), NO_TEXT, shifted)
        digits = pc.if_else(pc.match_substring(cells, "%"), shifted, digits)
    return finite(digits.cast(pa.float64()))
