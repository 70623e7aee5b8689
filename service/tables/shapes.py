"""Quick looks at single cells, to decide which reading of a column is worth trying."""

import re

from core.data.date_text import DATE
from core.data.spelling import FALSE_WORDS, TRUE_WORDS, USUAL_MISSING

_SIGNS = "\N{MINUS SIGN}+-"
_CURRENCY = (
    r"[A-Z]{0,3}[$\u00a2-\u00a5\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|PLN|SEK"
    r"|NOK|DKK|kr|z\u0142|K\u010d"
)
_NUMBER = re.compile(
    rf"[({_SIGNS}]?(?:(?P<before>{_CURRENCY}|%)\s*[({_SIGNS}]?)?"
    r"[.,]?[0-9](?:[0-9.,'\u2019]|\s[0-9])*+(?:[eE][-+]?[0-9]+)?"
    rf"(?:\s*(?P<after>{_CURRENCY}|%))?\)?"
)
_VERSION = re.compile(r"(?!\d\d\.\d\d\.\d\d$)\d\d?\.\d\d?\.\d\d?")
BOOLEAN_WORDS = frozenset(TRUE_WORDS + FALSE_WORDS)


def like_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def like_date(cell: str) -> bool:
    return DATE.match(cell) is not None and not _VERSION.fullmatch(cell)


def like_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a boolean, which a column's name seldom is."""
    return like_number(cell) or like_date(cell) or cell.lower() in BOOLEAN_WORDS


def like_missing(cell: str) -> bool:
    return not cell or cell.lower() in USUAL_MISSING


def unit_of(cell: str) -> str:
    """A number's currency or per cent sign, if it has one."""
    found = _NUMBER.fullmatch(cell)
    return (found["before"] or found["after"] or "") if found else ""
