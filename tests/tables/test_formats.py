"""What is particular to JSON, xlsx, Parquet, ARFF, gzip and encodings."""

import gzip
import io
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.tables.files import cells, codes, parquet, warning, workbook

ROWS = [["x", "y"], [1, "a"], [2, "b"]]


def test_json_keys_may_appear_late_and_nest(read):
    content = '{"x": 1, "at": null}\n' * 3 + '{"late": [1], "at": {"city": "Oslo"}, "x": NaN}'
    reading = read(content)
    assert reading.read_as.format == "jsonl"
    assert reading.table.to_pylist()[2:] == [
        {"x": 1, "late": None, "at.city": None},
        {"x": None, "late": "[1]", "at.city": "Oslo"},
    ]


def test_json_keys_may_change_their_kind_far_down(read):
    first = '{"id": 12345678901.0, "a.b": 1, "early": true}\n' * 1500
    table = read(first + '{"id": "x7", "a": {"b": 2}, "late": 0.5}', category=["id"]).table
    assert table.to_pylist()[-2:] == [
        {"id": "12345678901", "a.b": 1, "early": True, "late": None},
        {"id": "x7", "a.b": 2, "early": None, "late": 0.5},
    ]


def test_json_numbers_keep_their_value(read, refusal):
    assert cells(read('[{"x": 12345678901234567890123}]')) == ["12345678901234567890123"]
    mixed = '[{"x": 1.234}, {"x": "2,5"}]'
    assert refusal(mixed).code == "ambiguous_decimal"
    assert cells(read(mixed, decimal=",")) == [1.234, 2.5]
    assert cells(read('[{"x": 1.234, "y": "2,5"}]', decimal=",")) == [1.234]


def test_json_records_under_a_key(read):
    reading = read('{"count": 2, "data": [{"x": 1}, {"x": 2}]}')
    assert cells(reading) == [1, 2]
    assert "'data'" in warning(reading, "records_unwrapped")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('[{"x": 1},\n{"x": 2}', "line 2"),
        ('{"x": 1}\n{"x": }', "line 2"),
        ('[{"x": 1}] [{"x": 2}]', "column 12"),
        ('// note\n[{"x": 1}]', "JSON breaks in line 1"),
        ('[{"x": 1}, 2]', "Record 2"),
        ('{"x": [1, 2], "y": [3, 4]}', "list of objects"),
        ('{"x": {"0": 1, "1": 2}}', "list of objects"),
        ('[{"x": 1, "x": 2}]', "'x' twice"),
        ('[{"a.b": 1, "a": {"b": 2}}]', "'a.b' twice"),
    ],
)
def test_bad_json_is_named(refusal, content, named):
    assert named in refusal(content).detail


def test_a_header_that_looks_like_another_format_is_csv(read):
    for name in ("[id]", "{id}", "PAR1", "% share", "PK"):
        assert read(f"{name},y\n1,2\n").table.column_names == [name, "y"]


def test_xlsx_cells(read):
    def zip_code(book):
        book["S"]["B4"].number_format = "00000"

    rows = [["Report"], [], [None, "zip", "n", "at", "ok", "when"]]
    rows += [[None, 1067, 1.234, datetime(2024, 1, 2, 3, 4), True, time(9, 30)]]
    rows += [[None, 80331, "2.5", date(2024, 1, 3), "FALSE"]]
    reading = read(workbook({"S": rows}, zip_code))
    assert reading.table.to_pydict() == {
        "zip": ["01067", "80331"],
        "n": [1.234, 2.5],
        "at": [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 3)],
        "ok": [True, False],
        "when": ["09:30:00", None],
    }
    assert (reading.read_as.sheet, reading.read_as.skipped_rows) == ("S", [1])


def test_xlsx_sheets(read, refusal):
    content = workbook({"Cover": [["Read me"]], "One": ROWS, "Two": [["x", "y"], [5, "c"]]})
    assert "'Two'" in warning(read(content), "other_sheets")
    assert cells(read(content)) == [1, 2]
    assert cells(read(content, sheet="two")) == cells(read(content, sheet="3")) == [5]
    assert "'Cover', 'One', 'Two'" in refusal(content, sheet="Three").detail


def test_xlsx_cells_that_only_look_filled_are_named(read):
    content = workbook({"S": [*ROWS, ["=1+1", "c"]]}, lambda book: book["S"].merge_cells("B2:B3"))
    assert "B2:B3" in warning(read(content), "merged_cells")
    assert "A4" in warning(read(content), "formula_without_value")


def test_parquet_types(read):
    moment = datetime(2024, 1, 2, 3, tzinfo=UTC)
    columns = {
        "small": pa.array([0.1, None], pa.float32()),
        "exact": [Decimal("1.234"), Decimal("2.000")],
        "long": [2**53 + 1, 1],
        "float": [float("nan"), float("inf")],
        "zoned": pa.array([moment, None], pa.timestamp("ns", "Asia/Tokyo")),
        "day": [date(2024, 1, 2), None],
        "label": pa.array(["1", "NA"]).dictionary_encode(),
        "text": ["1.5", "NA"],
        "none": pa.nulls(2),
    }
    reading = read(parquet(columns))
    assert reading.table.to_pydict() == {
        "small": [0.1, None],
        "exact": [1.234, 2],
        "long": ["9007199254740993", "1"],
        "float": [None, None],
        "zoned": [datetime(2024, 1, 2, 3), None],
        "day": [datetime(2024, 1, 2), None],
        "label": ["1", "NA"],
        "text": [1.5, None],
        "none": [None, None],
    }
    assert "stray_cells" in codes(reading)


def test_parquet_takes_overrides(read, refusal):
    content = parquet({"x": [1.0, -999.0]})
    assert cells(read(content, category=["x"])) == ["1", "-999"]
    assert cells(read(content, missing=["-999"])) == [1, None]
    assert "'x'" in refusal(parquet({"x": [[1], [2]]})).detail


ARFF = """% a comment
@RELATION\tmy data
@attribute 'a b'\tinteger % kept whole or not
@attribute level {1, 2, 'NA'}
@attribute day date "dd/MM/yyyy"
@attribute ok {TRUE, FALSE}
@data
"""


def test_arff_declarations(read):
    reading = read(ARFF + "1.500, 'NA', 01/02/2024, TRUE\n% more\n?,2,?,?\n{2 03/02/2024}\n")
    assert reading.table.to_pydict() == {
        "a b": [1.5, None, 0],
        "level": ["NA", "2", "1"],
        "day": [datetime(2024, 2, 1), None, datetime(2024, 2, 3)],
        "ok": [True, None, True],
    }


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (ARFF + "1,3,?,?\n", "line 8"),
        (ARFF + "1,2\n", "line 8"),
        (ARFF + "1,2,?,?\nabc,2,?,?\n", "'abc' in row 9"),
        ("@relation r\n@attribute x {" + "a," * 200 + "\n@data\n", "line 2"),
    ],
)
def test_bad_arff_is_named(refusal, content, named):
    assert named in refusal(content).detail


def test_encodings(read, refusal):
    text = "x,y\n" + "plain,1\n" * 50_000 + "Besançon €,2\n"
    reading = read(gzip.compress(text.encode("cp1252")))
    assert cells(reading)[-1] == "Besançon €"
    assert (reading.read_as.encoding, reading.read_as.compression) == ("cp1252", "gzip")
    assert cells(read("x,y\nŁódź,1\n".encode("cp1250"), encoding="cp1250")) == ["Łódź"]
    for encoding in ("utf-8", "no such thing", "base64"):
        assert refusal(b"x,y\n\xe9,1\n", encoding=encoding).code == "bad_encoding"


def test_other_formats_are_named(refusal):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("table.csv", "x\n1\n")
    for content in (archive.getvalue(), b"\xd0\xcf\x11\xe0\0", b"%PDF-1.4 x", "<!DOCTYPE html>\na"):
        assert refusal(content).code == "unsupported_format"
