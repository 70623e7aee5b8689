"""Finding the table in a CSV: separators, quotes, headers, and rows that are no data."""

import pytest

from tests.tables.files import cells, codes, warning

BODY = "p,1,2.5\nq,2,3.5\nr,4,4.5\n"
CLEAN = "a,b,c\n" + BODY
TABLE = {"a": ["p", "q", "r"], "b": [1, 2, 4], "c": [2.5, 3.5, 4.5]}


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        (CLEAN.replace("\n", "\r"), []),
        (CLEAN.replace("\n", "\r\r\n"), []),
        ("\n\n" + CLEAN.replace("\n", "\n,,\n \n"), []),
        (CLEAN.replace("\n", ",\n"), []),
        ("a,b,c,,\n" + BODY, []),
        ("a,b,c\n" + BODY.replace("\n", ",\n"), []),
        (CLEAN.replace("3.5", "3.5,"), []),
        (CLEAN.replace(",", " , ").replace("q", ' "q"'), []),
        ("," + CLEAN.replace("\n", "\n,"), []),
        ("sep=:\n" + CLEAN.replace(",", ":"), []),
        ("Report\n\n" + CLEAN, [1]),
        ("Report,,\nby Sales,,\n,,\n" + CLEAN, [1, 2]),
        ("Report, final\n\n" + CLEAN, [1]),
        ("Exported,2024-01-01\nBy,me\n\n" + CLEAN, [1, 2]),
        ("Exported,2024-01-01,\nBy,me,\n,,\n" + CLEAN, [1, 2]),
        ("|a|b|c|\n|---|--:|---|\n|p|1|2.5|\n|q|2|3.5|\n|r|4|4.5|\n", [2]),
        ("# made by a, b, c, d\n" + CLEAN, [1]),
        ('5" screens\n' + CLEAN, [1]),
        (CLEAN.replace("q", "a,b,c\nq"), [3]),
        (CLEAN.replace("q", '\ufeff"a","b","c"\nq'), [3]),
        (CLEAN + "\nAll figures in euros\n", [6]),
        (CLEAN + "Source: a survey,,\n", [5]),
        (CLEAN + "Total,7,10.5\n", [5]),
        (CLEAN + "\nGrand total:,7,\n\n(3 rows)\n", [6, 8]),
    ],
)
def test_the_same_table_and_what_was_skipped(read, content, skipped):
    reading = read(content)
    assert reading.table.to_pydict() == TABLE
    assert reading.read_as.skipped_rows == skipped
    assert bool(reading.warnings) == bool(skipped)


@pytest.mark.parametrize("cell", ['5" tv', "'t Zand", "#9", 'a "b" c', "a\\", "a;b|c"])
def test_cells_stay_as_typed(read, cell):
    assert cells(read(f"x,y\n{cell},1\nb,2\n{cell},3\n")) == [cell, "b", cell]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (CLEAN + "s,1,2,3\n", 5),
        (CLEAN + "s,1\n" + BODY, 5),
        (CLEAN + "s", 5),
        (CLEAN + "s\n" + BODY, 5),
        (CLEAN + '"two\nlines",1,2\n\ns,1\n', 8),
        (CLEAN + 's,1,"2\n' + BODY, 5),
        (CLEAN + '"s,1,2\n' + BODY + '"t",1,2\n', 5),
        (CLEAN + "s,1,\nt,1,5,\n", 6),
        ('"a","b"\n"1","p",3\n"2","q",4\n"3","r",5\n', 2),
        ("a,b\n1,5,2,5\n3,5,4,5\n7,5,1,5\n", 2),
        (CLEAN + BODY * 200 + 's,1,"2\n' + BODY, 605),
    ],
)
def test_a_broken_row_is_named(refusal, content, line):
    assert f"line {line} " in refusal(content).detail


@pytest.mark.parametrize(
    "content",
    [BODY, "p,NA,2.5\n" + BODY, "n,y,n\nn,n,y\ny,y,n\nn,y,n\n", "2024-01-01\n2024-01-02\n"],
)
def test_a_first_row_like_the_rest_is_not_taken_for_names(read, refusal, content):
    assert "header=false" in refusal(content).detail
    reading = read(content, header=False)
    assert reading.table.num_rows == content.count("\n")
    assert reading.table.column_names[0] == "column_1"


def test_rows_between_two_stray_quotes_are_named(read):
    ditto = CLEAN + '",5,5.5\n' + BODY + '",6,6.5\n'
    assert "row 5," in warning(read(ditto), "rows_in_cell")
    assert "rows_in_cell" not in codes(read(CLEAN + '"two, or\nthree lines",5,5.5\n'))


def test_names_stay_as_typed(read, refusal):
    assert read("CO(GT), a.b ,A.B\n1,2,3\n").table.column_names == ["CO(GT)", "a.b", "A.B"]
    assert read("land,2019,2020\np,1,2\n").table.column_names == ["land", "2019", "2020"]
    assert read("0,1\n5,6\n", header=True).table.column_names == ["0", "1"]
    assert read(",price\n0,5\n1,6\n").table.column_names == ["column_1", "price"]
    assert "'a'" in refusal("a,a ,b\n1,2,3\n").detail


def test_one_column(read, refusal):
    assert cells(read("x\n1,5\n2\n3,25\n")) == [1.5, 2, 3.25]
    assert cells(read("x\nNew York\nOslo\n")) == ["New York", "Oslo"]
    assert "blank_rows" in codes(read("x\n1\n\n2\n"))
    spaced = CLEAN.replace(",", "  ")
    assert "delimiter=space" in refusal(spaced).detail
    assert read(spaced, delimiter="space").table.to_pydict() == TABLE


@pytest.mark.parametrize("content", ["", " \n\n", "a,b\n", "a,b\n,\n", "[]", "{}"])
def test_no_rows(refusal, content):
    assert refusal(content).code in ("empty_table", "not_records")


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (CLEAN + "Total,9,99\n", 5),
        (CLEAN + "Average,2.3,3.5\n", 5),
        (CLEAN + ",7,10.5\n", 5),
        (CLEAN + "Subtotal,7,10.5\n" + BODY, 5),
    ],
)
def test_a_doubtful_total_is_kept_and_named(read, content, row):
    reading = read(content)
    assert reading.table.num_rows == content.count("\n") - 1
    assert f"row {row}," in warning(reading, "summary_row")


def test_a_total_labelled_in_a_column_of_numbers(read):
    assert cells(read("x,y\n1,600.5\n2,700\nTotal,1300.5\n")) == [1, 2]


@pytest.mark.parametrize(
    "content",
    [
        "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n",
        "a,b\npoor,1\naverage,5\ngood,9\naverage,4\n",
        "a,b\nHeat,1\nUp,2\nTotal Recall,3\n",
    ],
)
def test_an_ordinary_last_row_stays(read, content):
    reading = read(content)
    assert (reading.table.num_rows, reading.warnings) == (content.count("\n") - 1, [])


@pytest.mark.parametrize("units", [",kg,mm", ",$,%", "name,count,size"])
def test_a_row_of_units_is_named(refusal, units):
    error = refusal(f"a,b,c\n{units}\n" + BODY * 100)
    assert error.code == "units_row"
    assert "Row 2 " in error.detail
