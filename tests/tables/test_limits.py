"""Each limit is exact, holds in every format, and names its setting."""

import gzip
import json
import tracemalloc

import pyarrow as pa
import pytest

from core.errors import TooLarge
from tests.tables.files import csv_text, parquet, workbook


def every_format(names, row):
    attributes = "".join(f"@attribute {name} string\n" for name in names)
    return [
        csv_text([names, row]),
        csv_text([names, [*row, ""]]),
        json.dumps([dict(zip(names, row, strict=True))]),
        workbook({"S": [names, row]}),
        parquet({name: [cell] for name, cell in zip(names, row, strict=True)}),
        f"@relation r\n{attributes}@data\n{','.join(row)}\n",
    ]


@pytest.mark.parametrize(("limit", "size"), [("max_columns", 3), ("max_cell_length", 50)])
@pytest.mark.parametrize("place", range(6))
def test_columns_and_cell_length(read, refusal, limit, size, place):
    content = every_format(["a", "b", "c"], ["é" * 50, "1", "2"])[place]
    assert read(content, {limit: size}).table.shape == (1, 3)
    error = refusal(content, {limit: size - 1})
    assert isinstance(error, TooLarge)
    assert f"FITYARD_{limit.upper()}" in error.detail


@pytest.mark.parametrize("value", ['{"b": {"c": 1}}', "[[1]]", '[{"b": 1}]'])
def test_json_depth(read, refusal, value):
    content = f'[{{"a": {value}}}]'
    assert read(content, {"max_json_depth": 3}).table.shape == (1, 1)
    assert "FITYARD_MAX_JSON_DEPTH" in refusal(content, {"max_json_depth": 2}).detail


def test_json_deeper_than_the_stack(refusal):
    assert "FITYARD_MAX_JSON_DEPTH" in refusal("[" * 1_000_000).detail


BOMBS = {
    "gzip": lambda: gzip.compress(b"1,2\n" * 2**20) * 100,
    "xlsx": lambda: workbook({"S": [[f"{n}" + "a" * 30_000] for n in range(40)]}),
    "parquet strings": lambda: parquet(
        {"x": pa.DictionaryArray.from_arrays([0] * 10_000, ["a" * 50_000])}, store_schema=False
    ),
    "parquet rows": lambda: parquet({"x": pa.nulls(10**6, pa.float64())}),
    "json keys": lambda: json.dumps({f"k{n}": 1 for n in range(1000)}) + "{}" * 10_000,
    "arff sparse": lambda: (
        "@relation r\n"
        + "".join(f"@attribute a{n} real\n" for n in range(1000))
        + "@data\n"
        + "{0 1}\n" * 10_000
    ),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_file_that_expands_is_refused_without_being_held(refusal, kind):
    content = BOMBS[kind]()
    assert len(content) < 10**6
    tracemalloc.start()
    error = refusal(content, {"max_expanded_bytes": 10**6})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(error, TooLarge)
    assert "FITYARD_MAX_EXPANDED_BYTES" in error.detail
    assert peak < 50e6


def test_a_late_line_of_separators(refusal):
    assert "FITYARD_MAX_COLUMNS" in refusal("a,b\n" + "1,2\n" * 400 + "," * 10**6).detail
