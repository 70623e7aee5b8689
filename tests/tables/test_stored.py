"""The stored Parquet, and the rows and CSV that come out of it."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

from service.tables import csv_chunks, read_parquet, read_rows, write_parquet
from tests.tables.files import csv_text

ROWS = 140_000


def stored(table):
    sink = io.BytesIO()
    write_parquet(table, sink)
    return sink


@pytest.fixture(scope="module")
def long(read):
    """Long enough for threads, for several of Arrow's blocks and for three row groups."""
    rows = ([n / 4, f"user\n{n}", n % 3 == 0, "NA" if n % 2 else "2024-01-31"] for n in range(ROWS))
    return read(csv_text([["a", "a.b", "flag", "day"], *rows])).table


def test_a_long_table_comes_back_equal(read, long):
    source = stored(long)
    assert long["a"].to_pylist() == [n / 4 for n in range(ROWS)]
    assert read_parquet(source, long.column_names).equals(long)
    assert read_parquet(source, ["flag", "a"]).equals(long.select(["flag", "a"]))
    assert read(source.getvalue()).table.equals(long)
    assert read(b"".join(csv_chunks(source))).table.equals(long)


def test_parquet_keeps_what_a_csv_would_need_overrides_for(read):
    content = "code,mark,none,day\n1,NA,,\n2,true,,\n"
    table = read(content, category=["code", "none"], date=["day"], missing=[""]).table
    assert read(stored(table).getvalue()).table.equals(table)


def test_a_page_reads_only_its_row_groups(long):
    class Counting(io.BytesIO):
        taken = 0

        def read(self, size=-1):
            self.taken += size
            return super().read(size)

    source = Counting(stored(long).getvalue())
    assert len(read_rows(source, ROWS - 2, 10)) == 2
    assert 0 < source.taken < len(source.getvalue()) / 4
    assert read_rows(source, ROWS, 10) == []
    assert read_rows(source, 65_535, 2) == [
        {"a": 16383.75, "a.b": "user\n65535", "flag": True, "day": None},
        {"a": 16384, "a.b": "user\n65536", "flag": False, "day": "2024-01-31"},
    ]


def test_rows_are_ready_for_json(read):
    table = read("n,at\n3.0,2024-01-31\n1e300,2024-01-31 09:30\n").table
    assert repr(read_rows(stored(table), 0, 5)) == repr(
        [{"n": 3, "at": "2024-01-31T00:00:00"}, {"n": 1e300, "at": "2024-01-31T09:30:00"}]
    )


def test_long_whole_numbers_keep_their_digits_as_text(read):
    source = stored(read("id,big,mixed\n12345678901,1e17,0.5\n,1.5e17,-98765432101\n").table)
    rows = b'12345678901,1e+17,"0.5"\n,1.5e+17,"-98765432101"\n'
    assert b"".join(csv_chunks(source)) == b'"id","big","mixed"\n' + rows
    labels = read(source.getvalue(), category=["id", "mixed"]).table
    assert labels["id"].to_pylist() == ["12345678901", None]
    assert labels["mixed"].to_pylist() == ["0.5", "-98765432101"]


def test_text_stays_text_in_a_spreadsheet(read):
    labels = ["=1+1", "+a", "-b", "@c", 'd,"=e"', "f\n=g"]
    table = read(csv_text([["=name", "n"], *([label, -1.5] for label in labels)])).table
    text = b"".join(csv_chunks(stored(table))).decode()
    first, second = zip(*csv.reader(io.StringIO(text)), strict=True)
    assert first == ("'=name", "'=1+1", "'+a", "'-b", "'@c", 'd,"=e"', "f\n=g")
    assert set(second) == {"n", "-1.5"}


def test_reading_needs_no_pandas_and_importing_no_reader(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,x,31.01.2024\n2,y,\n")
    (tmp_path / "pandas.py").write_text("raise ImportError")
    script = f"""
import io, pathlib, sys
sys.path.insert(0, {str(tmp_path)!r})
from service.tables import *
assert not {{"openpyxl", "chardet", "arff", "numba"}} & set(sys.modules)
reading = read_table(pathlib.Path({str(tmp_path / "t.csv")!r}), ReadOptions(), ReadLimits())
write_parquet(reading.table, sink := io.BytesIO())
assert read_rows(sink, 0, 1) == [{{"a": 1, "b": "x", "c": "2024-01-31"}}]
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
