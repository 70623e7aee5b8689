"""Text to values, as a prediction request uses it."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from core.data.spelling import Spelling, parse

UNREADABLE = object()
POINT = Spelling(type="number")
COMMA = Spelling(type="number", decimal=",")
GERMAN = Spelling(type="number", decimal=",", grouped=True, unit="€")
DOLLARS = Spelling(type="number", grouped=True, unit="$")
PER_CENT = Spelling(type="number", unit="%")
ISO = Spelling(type="date")
DMY, MDY, YMD = (Spelling(type="date", date_order=order) for order in ("dmy", "mdy", "ymd"))


def values(cells, spelling):
    parsed = parse(pa.array(cells, pa.string()), spelling)
    pairs = zip(parsed.values.to_pylist(), parsed.unreadable, strict=True)
    return [UNREADABLE if unreadable else value for value, unreadable in pairs]


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        (POINT, {"3": 3, "3.0": 3, " 1e3 ": 1000, "+.5": 0.5, "\N{MINUS SIGN}2": -2, "NaN": None}),
        (POINT, dict.fromkeys(["1,234", "1,5", "inf", "1e999", "0x1F", "$5", "5%"], UNREADABLE)),
        (COMMA, {"1,234": 1.234, "3": 3, "3.0": 3, "0.125": 0.125, "1.234": UNREADABLE}),
        (GERMAN, {"1.234": 1234, "-1.234,5 €": -1234.5, "1\u00a0234": 1234, "3.5": 3.5}),
        (GERMAN, {"1.23,4": UNREADABLE, "1,234.5": UNREADABLE, "5 $": UNREADABLE}),
        (DOLLARS, {"$1,234.5": 1234.5, "-$5": -5, "$-5": -5, "($5.00)": -5, "$ (5)": -5, "7": 7}),
        (DOLLARS, {"12,34,567": 1234567, "1'234": 1234, "1,23": UNREADABLE, "$": UNREADABLE}),
        (PER_CENT, {"12.3%": 0.123, "0.123": 0.123, "-5 %": -0.05}),
        (Spelling(type="number", missing=("-999",)), {"-999.0": None, "NA": UNREADABLE}),
        (Spelling(type="boolean"), {"TRUE": True, "Falsch": False, "1": True, "2": UNREADABLE}),
        (Spelling(type="category"), {" a ": "a", "e\u0301": "\u00e9", "n/A": None, "None": "None"}),
        (Spelling(type="category"), {"a\u00a0b": "a b", "a\r\nb": "a\nb", "a\0": "a", "": None}),
        (ISO, {"2024-02-29": datetime(2024, 2, 29), "2023-02-29": UNREADABLE}),
        (ISO, {"01/02/2024": UNREADABLE, "0000-01-01": UNREADABLE, "2024": UNREADABLE}),
        (ISO, {"2024-01-01T00:30:00.25+01:00": datetime(2023, 12, 31, 23, 30, 0, 250000)}),
        (
            ISO,
            dict.fromkeys(["3 Feb 2024", "February 3rd, 2024", "3-feb-24"], datetime(2024, 2, 3)),
        ),
        (DMY, dict.fromkeys(["3/2/2024", "03.02.24", "2024-02-03"], datetime(2024, 2, 3))),
        (DMY, {"1/13/2024": UNREADABLE, "1/1/2024 25:00": UNREADABLE}),
        (MDY, {"2/3/69 12:05 AM": datetime(1969, 2, 3, 0, 5), "2/3/2024 13:00 PM": UNREADABLE}),
        (YMD, {"24/02/03": datetime(2024, 2, 3), "03/02/2024": UNREADABLE}),
    ],
)
def test_a_cell_means_the_same_alone_and_among_others(spelling, expected):
    assert values([*expected, None], spelling) == [*expected.values(), None]
    assert {cell: values([cell], spelling)[0] for cell in expected} == expected


@pytest.mark.parametrize("kind", ["number", "category", "boolean", "date"])
def test_nothing_parses_to_nothing(kind):
    assert values([], Spelling(type=kind)) == []
    assert values([None, ""], Spelling(type=kind)) == [None, None]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_are_the_floats_that_python_reads(numbers):
    assert values([repr(x) for x in numbers], POINT) == numbers
    assert values([repr(x).replace(".", ",") for x in numbers], COMMA) == numbers
    assert values([f"${x:,.2f}" for x in numbers], DOLLARS) == [float(f"{x:.2f}") for x in numbers]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30)), min_size=1))
def test_dates_are_those_that_strptime_reads(moments):
    for spelling, form in [
        (DMY, "%d.%m.%Y %H:%M:%S.%f"),
        (MDY, "%m/%d/%y %I:%M %p"),
        (ISO, "%a, %d %b %Y %H:%M:%S GMT"),
    ]:
        text = [moment.strftime(form) for moment in moments]
        assert values(text, spelling) == [datetime.strptime(cell, form) for cell in text]
    text = [moment.strftime("%Y/%m/%d %H:%M -0530") for moment in moments]
    zoned = [datetime.strptime(cell, "%Y/%m/%d %H:%M %z").astimezone(UTC) for cell in text]
    assert values(text, ISO) == [moment.replace(tzinfo=None) for moment in zoned]


@pytest.mark.parametrize("field", [{"unit": "(a+)+"}, {"decimal": "]"}, {"date_order": "%s"}])
def test_a_damaged_spelling_is_refused(field):
    with pytest.raises(ValidationError):
        Spelling(type="number", **field)
