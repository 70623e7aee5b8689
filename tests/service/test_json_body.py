"""Scanning a large body, or parsing it in pieces, gives what one parse of the whole does."""

import json
import math
import random

import orjson
import pytest

from core.data.cells import Distinct
from core.errors import InvalidInput, TooLarge
from service.predictions import json_body
from service.predictions.json_body import parse_in_pieces, scan_rows, scan_tensors

CELLS = [1, -2.5, 0.1 + 0.2, None, True, "a", "é", '"},{"', "\\", '"rows":[', '"data":[1,2]']
STYLES = [{}, {"separators": (",", ":")}, {"indent": 2}, {"ensure_ascii": False}]


@pytest.fixture(autouse=True)
def every_body_is_large(monkeypatch):
    monkeypatch.setattr(json_body, "SMALL_BODY", 60)
    monkeypatch.setattr(json_body, "_SHORT_LIST", 5)


def listed(column):
    if isinstance(column, Distinct):
        return [column.cells[place] for place in column.places]
    return [None if math.isnan(each) else each for each in column.to_pylist()]


def bodies(make):
    """Regular ones, and ones with a few bytes changed; each with its meaning, if it has one."""
    rng = random.Random(0)
    for turn in range(2500):
        body = bytearray(json.dumps(make(rng), **rng.choice(STYLES)).encode())
        for _ in range(turn % 3):
            at = rng.randrange(len(body))
            body[at : at + rng.randrange(2)] = rng.choices(b'{}[],:"\\ 0e.', k=rng.randrange(2))
        try:
            yield bytes(body), orjson.loads(body)
        except orjson.JSONDecodeError:
            yield bytes(body), None


def some_rows(rng):
    kinds = {name: rng.choice([CELLS[:4], CELLS]) for name in "abc"[: rng.randint(1, 3)]}
    rows = [{name: rng.choice(cells) for name, cells in kinds.items()} for _ in range(12)]
    if rng.random() < 0.2:
        rng.choice(rows)["more"] = [{"a": 1}, {"a": 2}]
    decoy = {"other": {"rows": rows[:3]}} if rng.random() < 0.1 else {}
    return {**decoy, "rows": rows, "strict": True}


def test_scanned_rows_are_the_parsed_ones():
    scans = 0
    for body, meant in bodies(some_rows):
        if found := scan_rows(body, {"b"}, 100, lambda _: None):
            rest, columns = found
            by_row = zip(*map(listed, columns.values()), strict=True)
            assert (
                rest | {"rows": [dict(zip(columns, row, strict=True)) for row in by_row]} == meant
            )
            scans += 1
    assert scans > 500


def test_pieces_make_up_the_whole():
    for body, meant in bodies(some_rows):
        if meant is None:
            with pytest.raises(InvalidInput, match="not JSON"):
                parse_in_pieces(body, "rows")
        else:
            assert parse_in_pieces(body, "rows") == meant


def test_scanned_tensors_are_the_parsed_ones():
    def some_tensors(rng):
        return [{"data": rng.choices(rng.choice([CELLS[:4], CELLS]), k=9)} for _ in range(3)]

    def restored(value, scans):
        if isinstance(value, dict):
            return {key: restored(each, scans) for key, each in value.items()}
        if isinstance(value, list):
            return [restored(each, scans) for each in value]
        return listed(scans[value].column(0, True)) if value in scans else value

    count = 0
    for body, meant in bodies(some_tensors):
        short, scans = scan_tensors(body, 100)
        count += len(scans)
        try:
            found = restored(orjson.loads(short), scans)
        except orjson.JSONDecodeError:
            found = None
        assert found == meant
    assert count > 2000


@pytest.mark.parametrize("read", ["scan", "pieces"])
def test_too_many_rows_are_refused_before_all_are_read(read):
    def refuse(count):
        if count > 50:
            raise TooLarge("too_many_rows", str(count))

    body = orjson.dumps({"rows": [{"a": 1}] * 10_000})
    arguments = (body, (), 50, refuse) if read == "scan" else (body, "rows", refuse)
    with pytest.raises(TooLarge, match=r"^5\d$"):
        (scan_rows if read == "scan" else parse_in_pieces)(*arguments)
