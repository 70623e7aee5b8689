"""Real tables, and files that other readers got wrong."""

import json
import os
from pathlib import Path

import pytest

from tests.tables.files import cells, warning

SHARED = Path(os.environ.get("FITYARD_TEST_SHARED", ""))
pytestmark = pytest.mark.skipif(
    not os.environ.get("FITYARD_TEST_SHARED"), reason="FITYARD_TEST_SHARED is not set"
)


def tricky(name):
    return (SHARED / "inputs" / "tricky" / name).read_bytes()


def test_every_table_has_its_types_and_no_identifier(read):
    for entry in json.loads((SHARED / "data" / "index.json").read_text()):
        reading = read((SHARED / "data" / entry["file"]).read_bytes())
        assert reading.table.shape == (entry["rows"], entry["columns"])
        labels = {*entry["nominal_columns"], entry["task"] == "classification" and entry["target"]}
        for found in reading.columns:
            dated = found.name in entry["date_columns"]
            expected = "category" if found.name in labels else "date" if dated else "number"
            assert found.type.replace("boolean", "category") == expected, (entry["name"], found)
            assert not found.identifier, (entry["name"], found.name)


def test_arff_files_equal_their_csv(read):
    for name in ("labor", "soybean", "vote", "weather.nominal"):
        table = read((SHARED / "data" / "arff" / f"{name}.arff").read_bytes()).table
        assert table.equals(read((SHARED / "data" / f"{name}.csv").read_bytes()).table)


def test_one_table_in_many_forms(read):
    folder = SHARED / "inputs" / "same"
    clean = read((folder / "churn.csv").read_bytes()).table
    assert {"02134", "NA"} <= {*clean["zip"].to_pylist(), *clean["country"].to_pylist()}
    for path in folder.iterdir():
        assert read(path.read_bytes()).table.equals(clean), path.name


@pytest.mark.parametrize(
    ("name", "column", "rows", "some"),
    [
        ("zip.csv", "z", 2, {"01067"}),
        ("bigint.csv", "a", 2, {"12345678901234567890123", "12345678901234567890124"}),
        ("na.csv", "c", 3, {"NA", "DE", "US"}),
        ("na.csv", "v", 3, {1, None, 3}),
        ("semi-dec.csv", "a", 2, {1.5, 3.5}),
        ("single-dec.csv", "fee", 3, {1.5, 2.5, 3.25}),
        ("title.csv", "a", 5, {0, 4}),
        ("hash-row.csv", "a", 11, {"#9"}),
        ("inch.csv", "b", 11, {'5" tv', '7" tv'}),
        ("apos.csv", "b", 3, {"'t Zand", "kids'"}),
        ("late.xlsx", "z", 1502, {"01067"}),
    ],
)
def test_tricky_files_that_read(read, name, column, rows, some):
    values = cells(read(tricky(name)), column)
    assert len(values) == rows
    assert some <= set(values)


def test_what_tricky_files_report(read):
    assert "'Report'" in warning(read(tricky("title.csv")), "title_skipped")
    assert any("'abc' in row 1502" in x.message for x in read(tricky("late.xlsx")).warnings)
    assert read(tricky("headerless.csv"), header=False).table.num_rows == 5


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("ambig-date.csv", "date_order"),
        ("dup-head.csv", "'a'"),
        ("headerless.csv", "header"),
        ("long-last.csv", "line 7"),
        ("short-row.csv", "line 7"),
        ("unclosed-last-column.csv", "line 2"),
    ],
)
def test_tricky_files_that_are_refused(refusal, name, named):
    assert named in refusal(tricky(name)).detail
