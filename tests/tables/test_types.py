"""Which type a column gets, and what is said when its cells disagree."""

from datetime import datetime

import pyarrow as pa
import pytest

from core.data.spelling import parse
from tests.tables.files import cells, codes, column, warning

DAY = datetime(2024, 2, 13)
MEASURES = [f"{n}.5" for n in range(200)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["1.234,5", "7"], [1234.5, 7]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.234", "2.000"], [1.234, 2]),
        (["15.282,58", "1.964,56"], [15282.58, 1964.56]),
        (["$5", "($1,200.50)", "3"], [5, -1200.5, 3]),
        (["5,5 €", ""], [5.5, None]),
        ([" $1,200.00 ", " $-   ", " $(3.50)"], [1200, 0, -3.5]),
        (["1.200,00 €", " -   € ", "-3,50 €"], [1200, 0, -3.5]),
        (["12%", "0", "7.5 %"], [0.12, 0, 0.075]),
        (["1e3", "?", "NULL", "N/A", "nan", "NA"], [1000, None, None, None, None, None]),
        (["02134", "2134"], ["02134", "2134"]),
        (["2134"] * 100 + ["02134"], ["2134"] * 100 + ["02134"]),
        (["250.01", "00"], [250.01, 0]),
        (["1,250.5", "00"], [1250.5, 0]),
        (["2,5", "00"], [2.5, 0]),
        (["250.01", "042"], ["250.01", "042"]),
        (["250.01"] * 100 + ["042"], ["250.01"] * 100 + ["042"]),
        (["2,5"] * 100 + ["07"], ["2,5"] * 100 + ["07"]),
        (["2,5"] * 100 + ["1.234,5"], [2.5] * 100 + [1234.5]),
        (["2"] * 100 + ["2.5"], [2] * 100 + [2.5]),
        (["0000-00-00", "2024-02-13", "2024-02-13"], [None, DAY, DAY]),
        (["01.5", "10.5"], [1.5, 10.5]),
        (["9007199254740993", "1"], ["9007199254740993", "1"]),
        (["9007199254740991", "1"], [2**53 - 1, 1]),
        (["(1)", "(2)"], ["(1)", "(2)"]),
        (["1.2.10", "1.10.12"], ["1.2.10", "1.10.12"]),
        (["10.0.0.1", "10.0.0.2"], ["10.0.0.1", "10.0.0.2"]),
        (["TRUE", "true", "False", "NA"], [True, True, False, None]),
        (["yes", "no"], ["yes", "no"]),
        (["hid", "hId", "None", "NA", "null"], ["hid", "hId", "None", None, None]),
        (["NA", "DE", "US", "N/A"], ["NA", "DE", "US", None]),
        (["Na", "Mg", "Ca", "K"], ["Na", "Mg", "Ca", "K"]),
        (["NA", "M", "F"], [None, "M", "F"]),
        (["NA", "YES", "NO"], [None, "YES", "NO"]),
        (["13/02/2024", "01/02/2024"], [DAY, DAY.replace(day=1)]),
        (["2/13/24", "2/1/24"], [DAY, DAY.replace(day=1)]),
        (["13.02.24", "NA"], [DAY, None]),
        (["Feb 13, 2024", "2024-02-13"], [DAY, DAY]),
        (["2024-02-13T01:00:00+01:00", "NA"], [DAY, None]),
    ],
)
def test_columns_read_as_meant_and_again_from_their_spelling(read, text, expected):
    reading = read(column(*text))
    assert cells(reading) == expected
    assert [type(x) is bool for x in cells(reading)] == [type(x) is bool for x in expected]
    again = parse(pa.array(text), reading.columns[0].spelling)
    assert (again.values.to_pylist(), again.unreadable.any()) == (expected, False)


@pytest.mark.parametrize(
    ("content", "named", "override", "expected"),
    [
        (column("1,234", "12"), "decimal=", {"decimal": ","}, [1.234, 12]),
        (column("1,234", "12"), "'1,234'", {"decimal": "."}, [1234, 12]),
        (column("1.234", "12", delimiter=";"), "decimal=", {"decimal": ","}, [1234, 12]),
        (column("1,5", "2.5", "1.234"), "decimal=", {"decimal": ","}, [1.5, 2.5, 1234]),
        (column("02/01/2024"), "date_order=", {"date_order": "mdy"}, [DAY.replace(day=1)]),
        (column("24-02-13"), "date_order=ymd", {"date_order": "ymd"}, [DAY]),
        (column("1.5", "<2", "3"), "'<2' in row 3", {"number": ["x"]}, [1.5, None, 3]),
        (column("1.5", "abc", "3"), "category=x", {"category": ["x"]}, ["1.5", "abc", "3"]),
        (column("1.5", "abc", "3"), "'abc' in row 3", {"missing": ["abc"]}, [1.5, None, 3]),
        (column("$1.5", "€2", "$3"), "'€2' in row 3", {"number": ["x"]}, [1.5, None, 3]),
        (column("5%", "7", "9%"), "'7' in row 3", {"number": ["x"]}, [0.05, 7, 0.09]),
        (
            column("13/02/2024", "02/13/2024"),
            "'02/13/2024' in row 3",
            {"date_order": "dmy", "date": ["x"]},
            [DAY, None],
        ),
    ],
)
def test_an_ambiguous_column_is_refused_until_overridden(
    read, refusal, content, named, override, expected
):
    detail = refusal(content).detail
    assert "'x'" in detail
    assert named in detail
    assert cells(read(content, **override)) == expected


def test_other_columns_settle_a_mark(read):
    german = read("x;y;z\n1.234;1,5;2,500\n")
    assert german.table.to_pylist() == [{"x": 1234, "y": 1.5, "z": 2.5}]
    assert german.read_as.decimal == ","
    assert "'1.234'" in warning(german, "thousands")
    assert cells(read('x,y\n"3,750",39.1\n')) == [3750]


def test_one_typo_does_not_turn_decimals_into_thousands(read, refusal):
    assert refusal(column(*(f"1.{n:03}" for n in range(50)), "1,5")).code == "ambiguous_decimal"
    assert "'1,234'" in warning(read(column(*MEASURES, "1,234")), "thousands")


def test_several_problems_are_told_at_once(refusal):
    detail = refusal('a,b\n01/02/2024,"1,234"\n').detail
    assert "date_order=" in detail
    assert "decimal=" in detail


@pytest.mark.parametrize("stray", ["abc", "#DIV/0!", "-", "inf"])
def test_a_rare_word_among_numbers_is_missing_and_named(read, stray):
    reading = read(column(*MEASURES, stray))
    assert cells(reading)[-2:] == [199.5, None]
    assert f"'{stray}' in row 202" in warning(reading, "stray_cells")
    assert not parse(pa.array([stray]), reading.columns[0].spelling).unreadable[0]


def test_a_rare_stray_that_holds_a_value_is_never_dropped(refusal):
    assert "'about 7' in row 202" in refusal(column(*MEASURES, "about 7")).detail


def test_a_placeholder_in_most_rows_does_not_make_a_category(read):
    reading = read(column(*MEASURES, *["unknown"] * 1000))
    assert (reading.columns[0].type, reading.columns[0].missing) == ("number", 1000)


def test_levels_with_a_word_are_a_category_and_say_so(read):
    reading = read(column("0", "1", "2", "3+", "1", "0"))
    assert cells(reading)[3] == "3+"
    assert "'3+' in row 5" in warning(reading, "mixed_column")


def test_marks_taken_are_listed_and_can_be_replaced(read):
    content = "x,y\nNA,-999.0\nab,?\nnull,2\n"
    assert read(content).read_as.missing == ["?", "NA", "null"]
    reading = read(content, missing=["-999", "?"])
    assert reading.table.to_pydict() == {"x": ["NA", "ab", "null"], "y": [None, None, 2]}
    assert cells(read(column("NA", "ab", ""), missing=[""])) == ["NA", "ab", None]


def test_a_missing_mark_that_matches_nothing_is_told(read):
    reading = read(column("1", "-999.0", "x"), missing=["-999", "x", "NA,?"])
    assert warning(reading, "unused_mark").startswith("No cell is 'NA,?'.")


def test_forced_types(read, refusal):
    assert cells(read(column("007", "8"), number=["x"])) == [7, 8]
    assert cells(read(column("1.0", "1"), category=["x"])) == ["1.0", "1"]
    assert "date=x" in warning(read(column("20240213", "20240301")), "may_be_dates")
    assert cells(read(column("20240213"), date=["x"])) == [DAY]
    assert "Did you mean 'other'" in refusal(column("1"), number=["Other"]).detail
    assert "both" in refusal(column("1"), number=["x"], date=["x"]).detail
    assert "'k' in row 2" in refusal(column("1"), number=["other"]).detail


def test_doubtful_readings_warn(read):
    assert "na_may_be_a_code" in codes(read(column("NA", "EU", "APAC", "LATAM")))
    assert "na_may_be_a_code" in codes(read(column("NA", "EMEA", "APAC", "LATAM")))
    assert "na_may_be_a_code" not in codes(read(column("NA", "FEMALE", "MALE")))
    assert "may_be_dates" in codes(read(column("13. März 2024", "14. Mai 2024")))
    assert "two_digit_year" in codes(read(column("13/02/24")))
    assert "may_be_numbers" in codes(read(column(*(f"{x} kg" for x in MEASURES))))
    assert "may_be_dates" in codes(read("signup_date,y\n45322,a\n45400,b\n"))


@pytest.mark.parametrize(
    "text", [("Jan-24", "Feb-24"), ("01JAN2024", "15FEB2024"), ("01/2024", "11/2024")]
)
def test_dates_that_stay_labels_are_named(read, text):
    assert "like 2024-01-31" in warning(read(column(*text)), "may_be_dates")


def test_short_dotted_dates_are_named_with_their_override(read):
    content = column("13.2.24", "1.2.24")
    assert "date=x" in warning(read(content), "may_be_dates")
    assert cells(read(content, date=["x"])) == [DAY, DAY.replace(day=1)]
