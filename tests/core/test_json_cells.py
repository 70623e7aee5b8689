"""The scan of JSON values, against Python's own parser."""

import json
import random

import numpy as np
import orjson
import pytest

from core.data.cells import Distinct
from core.data.json_cells import scan


def scanned(texts, as_numbers=True):
    found = scan(f"[{','.join(texts)}]".encode(), 1, [b","], len(texts))
    column = found.column(0, as_numbers)
    if isinstance(column, Distinct):
        return [column.cells[place] for place in column.places]
    return column.to_pylist()


def test_numbers_are_rounded_as_the_parser_rounds_them():
    rng = np.random.default_rng(0)
    doubles = np.frombuffer(rng.bytes(8 * 3000), np.float64)
    texts = [repr(each) for each in doubles[np.isfinite(doubles)].tolist()]
    for value in (rng.normal(size=3000) * 10.0 ** rng.integers(-25, 25, 3000)).tolist():
        digits = rng.integers(20)
        texts += [f"{value:.{digits}f}", f"{value:.{digits}E}", f"{value:.{digits}g}"]
    texts += [str(2**53 + step) for step in range(-2, 4)]
    texts += ["0", "-0", "-0.0", "1e22", "1e23", "0e999", "1e-999", "4.9e-324", "9" * 40]
    assert scanned(texts) == [float(text) for text in texts]


def test_other_values_are_those_of_the_parser():
    cells = [1, 2.5, None, True, False, "", 'a"b', "back\\", "],[", "é😀", "null", 2**63]
    for plain in (True, False):
        found = scanned([json.dumps(cell, ensure_ascii=plain) for cell in cells])
        assert [(type(each), each) for each in found] == [(type(each), each) for each in cells]


@pytest.mark.parametrize(
    "text",
    ["01", "1.", ".5", "-", "+1", "1e", "1e+", "1e999", "NaN", "nul", "nulll", '"\\x"', '"\n"'],
)
def test_what_is_no_json_is_not_taken(text):
    try:
        found = scanned(["1", text, "2"])
    except orjson.JSONDecodeError:
        return
    assert found == [1]


def test_any_bytes_are_scanned_within_their_bounds():
    rng = random.Random(0)
    for _ in range(3000):
        body = bytes(rng.choices(b'"\\-.019eEnul,,: ]', k=rng.randrange(12)))
        found = scan(body, 0, rng.choice([[b","], [b",", b": "]]), 5)
        assert np.all((found.starts < found.ends) & (found.ends < len(body)))
