"""Numbers and names as they are written for people. The command line imports it, so it is light."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.data.schema import Label

UNDEFINED = "n/a"
_LONGEST = 80


def number(value: float | None, digits: int = 3) -> str:
    """`digits` significant digits, or all those before the point."""
    if value is None:
        return UNDEFINED
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    if value == round(value):
        return f"{value:,.0f}"
    if 0.999 < value < 1:  # a score that is nearly perfect must not look it
        return f"{value:.{_decimals(value)}f}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def percent(share: float | None) -> str:
    """Never 0% or 100% unless it is so."""
    if share is None:
        return UNDEFINED
    return f"{share:.{max(_decimals(share) - 2, 0)}%}"


def _decimals(share: float) -> int:
    """Three, or as many as tell it from 0 and 1; none if only rounding does."""
    nearness = round(min(abs(share), abs(1 - share)), 9)
    return max(-math.floor(math.log10(nearness)), 3) if nearness else 0


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{number(count, 2)} {noun if count == 1 else plural or noun + 's'}"


def shortened(label: "Label", longest: int = _LONGEST) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    from core.data.schema import label_text

    text, tail = label_text(label), longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def quoted(label: "Label") -> str:
    return f"“{shortened(label)}”"


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    shown = [*names[:most], *([f"{len(names) - most:,} more"] if names[most:] else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the rest as it is."""
    return text[:1].upper() + text[1:]
