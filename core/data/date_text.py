"""Dates as people write them. The order of day and month is always given, never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

DateOrder = Literal["dmy", "mdy", "ymd"]

TIMESTAMP = pa.timestamp("us")
MICROS_A_DAY = 86_400_000_000
CENTURY_TURN = 69  # as in POSIX, the year 68 is 2068 and 69 is 1969

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBER = {"sept": 9} | {
    spelt: number for number, name in enumerate(_MONTHS.split(), 1) for spelt in (name, name[:3])
}
_PART = rf"\d\d?|{'|'.join(_MONTH_NUMBER)}"
_GAP = r"(?:st|nd|rd|th)?(?:[-/]|[.,] ?| )"
DATE = re.compile(
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|{_PART}){_GAP}(?P<b>{_PART}){_GAP}(?P<c>\d{{4}}|\d\d?)"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_FIRST, _LAST = pa.scalar(datetime.min, TIMESTAMP), pa.scalar(datetime.max, TIMESTAMP)
_NO_DATE = pa.scalar(None, TIMESTAMP)


def in_calendar(values: pa.Array) -> pa.Array:
    """The timestamps, with null outside the years 1 to 9999, which ISO text cannot hold."""
    inside = pc.and_(pc.greater_equal(values, _FIRST), pc.less_equal(values, _LAST))
    return values if inside.false_count == 0 else pc.if_else(inside, values, _NO_DATE)


def read_iso(cells: pa.Array) -> pa.Array | None:
    """The timestamps, if every cell is ISO 8601 and all or none have an offset."""
    for kind in (TIMESTAMP, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(kind)  # a failing cast is slow, so fail on a few
            return in_calendar(cells.cast(kind).cast(TIMESTAMP))
    return None


def read_in_orders(
    cells: pa.Array, orders: Sequence[DateOrder | None]
) -> dict[DateOrder | None, pa.Array]:
    """Trimmed cells as timestamps, in each order; null where a cell is no date, or needs an order
    and has none. A leading four-digit year or a month's name settles the order by itself."""
    if (values := read_iso(cells)) is not None:
        return dict.fromkeys(orders, values)
    text = _parts(cells)
    micros, real_time = _time_of_day(text)
    readings = {}
    for order in orders:
        days, real_day = _days(text["a"], text["b"], text["c"], order)
        stamps = pa.array(days * MICROS_A_DAY + micros, TIMESTAMP, mask=~(real_day & real_time))
        readings[order] = in_calendar(stamps)
    return readings


def _parts(cells: pa.Array) -> dict[str, pa.Array]:
    """Each group of the pattern, empty where a cell lacks it."""
    cells = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    cells = pc.replace_substring_regex(cells, r"^\d{4}-\d\d$", r"\0-01")
    found = pc.extract_regex(cells, DATE.pattern)
    return {name: pc.struct_field(found, name).fill_null("") for name in DATE.groupindex}


def _days(
    first: pa.Array, second: pa.Array, third: pa.Array, order: DateOrder | None
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Days since 1970 from a date's three parts as written, and which of them exist."""
    parts = (first, second, third)
    a, b, c = (_integers(part) for part in parts)
    a_size, c_size = (pc.binary_length(part).to_numpy() for part in (first, third))
    a_named, b_named = (_flags(pc.ascii_is_alpha(part)) for part in parts[:2])
    year_first = ~a_named & ((a_size == 4) | ((order == "ymd") & (c_size <= 2)))
    month_first = a_named | (~year_first & ~b_named & (order == "mdy"))
    day_first = ~year_first & ~a_named & (b_named | (order == "dmy"))
    year, year_size = np.where(year_first, a, c), np.where(year_first, a_size, c_size)
    year = np.where(year_size == 2, year + np.where(year < CENTURY_TURN, 2000, 1900), year)
    month = np.where(month_first, a, b)
    day = np.select([year_first, month_first], [c, b], a)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    following = months + np.timedelta64(1, "M")
    start, end = (each.astype("datetime64[D]").astype(np.int64) for each in (months, following))
    valid = (year_first | month_first | day_first) & ~(a_named & b_named)
    valid &= (year_size == 2) | (year_size == 4)
    valid &= (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return start + day - 1, valid


def _time_of_day(text: dict[str, pa.Array]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Microseconds since midnight UTC, and which of the times exist."""
    hour, minute, second, zone_hour, zone_minute = (
        _integers(text[name]) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    am, pm = (_flags(pc.equal(pc.ascii_lower(text["half"]), half)) for half in "ap")
    valid = (hour <= np.where(am | pm, 12, 23)) & (minute < 60) & (second < 60)
    valid &= (zone_hour < 24) & (zone_minute < 60)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    offset = (zone_hour * 60 + zone_minute) * np.where(_flags(pc.equal(text["sign"], "-")), -1, 1)
    micros = _integers(pc.utf8_slice_codeunits(pc.ascii_rpad(text["part"], 6, "0"), 0, 6))
    return ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + micros, valid


def _integers(parts: pa.Array) -> NDArray[np.int64]:
    """Digits as their number, a month's name as its number, and nothing as 0."""
    encoded = parts.dictionary_encode()
    numbers = [
        int(part) if part.isdigit() else _MONTH_NUMBER.get(part.lower(), 0)
        for part in encoded.dictionary.to_pylist()
    ]
    result: NDArray[np.int64] = np.array(numbers, np.int64)[encoded.indices.to_numpy()]
    return result


def _flags(mask: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(mask, dtype=np.bool_)
