"""From raw rows to numbers, and the saved form."""

import io
import json
import zipfile
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from core.answers import PLAINLY
from core.assess.goal import Goal
from core.assess.validation import NoValidation
from core.data.arrow import framed_texts
from core.data.rows import encode_columns, encode_rows
from core.data.schema import Schema
from core.data.spelling import Spelling
from core.data.table import Roles, encode_table
from core.errors import CorruptModel, InvalidInput
from core.learners.tree.c45 import C45
from core.predictor import Predictor
from core.run import Run
from core.saved import Saved, pack, unpack
from core.training import train
from tests.core.support import mixed_table, roles_of, table_of

TABLE = table_of(
    count=[3, 5, None],
    code=["3", "café", "true"],
    flag=[True, False, True],
    when=[datetime(2024, 2, 29, 13, 30), datetime(1969, 12, 31), None],
    y=["a", "b", "a"],
)
SCHEMA, DATA, _ = encode_table(TABLE, roles_of(TABLE, "y"))
ROW = {"count": 3, "code": "3", "flag": True, "when": "2024-02-29T13:30:00"}


def encoded(**cells):
    found = encode_rows(SCHEMA, [ROW | cells])
    return found.inputs[:, 0], [notice.code for notice in found.warnings[0]]


def test_a_date_becomes_its_time_and_calendar_parts():
    assert [each.name for each in SCHEMA.inputs[3:]] == [
        "when",
        *(f"when ({part})" for part in ("month", "day", "weekday", "hour")),
    ]
    expected = [[1709213400, 2, 29, 4, 13], [-86400, 12, 31, 3, 0], [np.nan] * 5]
    np.testing.assert_array_equal(DATA.dense()[3:].T, expected)


def test_a_request_gives_the_numbers_that_training_saw():
    table = mixed_table()
    schema, data, _ = encode_table(table, roles_of(table, "y"))
    rows = json.loads(json.dumps(table.to_pylist(), default=str))
    np.testing.assert_array_equal(encode_rows(schema, rows).inputs, data.dense())
    np.testing.assert_array_equal(encode_columns(schema, table).inputs, data.dense())
    as_text = pa.table({name: table[name].cast(pa.string()) for name in table.column_names})
    np.testing.assert_array_equal(encode_columns(schema, as_text).inputs, data.dense())


def labels(*cells):
    return pa.array(cells, pa.string()).dictionary_encode()


@pytest.mark.parametrize(
    ("name", "column", "cells"),
    [
        ("count", pa.array([3, None], pa.int8()), [3, None]),
        ("count", pa.array([3, np.nan], pa.float32()), [3, None]),
        ("count", labels("003", "NA"), [3, None]),
        ("count", labels("junk", "4", None)[1:], [4, None]),
        ("code", pa.array([3.0, 4.5, np.nan]), ["3", "4.5", None]),
        ("code", pa.array([True, None, False]), ["true", None, "false"]),
        ("code", labels("03", "3", "03"), ["03", "3", "03"]),
        ("flag", pa.array([1.0, 0.0]), [True, False]),
        ("flag", labels("yes", "FALSE"), [True, False]),
        ("when", pa.array([20240229.0, None]), ["2024-02-29", None]),
        ("when", labels("29 Feb 2024", "?"), ["2024-02-29", None]),
        *((name, pa.nulls(2, kind), [None] * 2) for name in ROW for kind in ("null", "f8", "bool")),
    ],
)
def test_a_column_of_another_type_gives_what_json_does(name, column, cells):
    table = pa.table({key: [cell] * len(cells) for key, cell in ROW.items()} | {name: column})
    found = encode_columns(SCHEMA, table)
    expected = encode_rows(SCHEMA, [ROW | {name: cell} for cell in cells])
    np.testing.assert_array_equal(found.inputs, expected.inputs)
    assert found.warnings == expected.warnings


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("count", labels("1", "1", "many")),
        ("count", pa.array(["1", "1", "many"])),
        ("count", pa.array([1, 1, np.inf])),
        ("count", pa.array([None, None, True])),
        ("flag", pa.array([1, 1, 2])),
        ("when", pa.array([None, None, 45322.0])),
    ],
)
def test_a_columns_unreadable_cell_is_named_by_its_row(name, column):
    with pytest.raises(InvalidInput, match=rf"Row 12 has .* for '{name}'"):
        encode_columns(SCHEMA, pa.table({name: column}), True, lambda index: f"Row {index + 10}")


def test_a_table_that_lacks_features_is_refused():
    with pytest.raises(InvalidInput, match=r"'count' \(and 3 more\).*'Count'"):
        encode_columns(SCHEMA, pa.table({"Count": [1]}), allow_absent=True)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("count", [3, 3.0, "3", "3.0", " 3 ", "3e0"]),
        ("code", ["3", 3, 3.0, " 3"]),
        ("code", ["café", "cafe\u0301"]),
        ("code", ["true", True]),
        ("flag", [True, "true", "TRUE", 1, 1.0]),
        ("when", ["2024-02-29T13:30:00", "2024-02-29 13:30", "2024-02-29T14:30:00+01:00"]),
        *((name, [None, "", "NA", "?", np.nan]) for name in ROW),
    ],
)
def test_spellings_of_one_value_agree(name, spellings):
    found = encode_rows(SCHEMA, [ROW | {name: cell} for cell in spellings])
    inputs, warnings = found.inputs, found.warnings
    np.testing.assert_array_equal(inputs, np.tile(inputs[:, :1], len(spellings)))
    assert np.isnan(inputs).any() == (spellings[0] is None)
    assert not warnings


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("count", cell) for cell in ("three", True, [3], "inf", "1e999", np.inf, 2**1024)),
        *(("flag", cell) for cell in ("maybe", 2, {})),
        *(("when", cell) for cell in (20240229, "2023-02-29", "01/02/2024")),
        ("code", ["3"]),
    ],
)
def test_a_cell_that_cannot_be_read_is_named(name, cell):
    with pytest.raises(InvalidInput, match=rf"rows\[1\] has .* for '{name}'"):
        encode_rows(SCHEMA, [ROW, ROW | {name: cell}])


@pytest.mark.parametrize("allow_absent", [False, True])
def test_keys_may_be_padded_as_the_files_header_was(allow_absent):
    padded = {f" {name}\xa0": cell for name, cell in ROW.items()}
    inputs = encode_rows(SCHEMA, [ROW, padded], allow_absent).inputs
    np.testing.assert_array_equal(inputs[:, 0], inputs[:, 1])


@pytest.mark.parametrize(
    ("labels", "cells", "codes"),
    [
        (["1.0", "2.0", "x"], [2, 2.0, "2", "2.0"], [1] * 4),
        (["1", "2", "3+"], [2, "2.0", "02"], [1, 1, np.nan]),
        (["False", "True", "Unknown"], [True, "true", "unknown"], [1, 1, np.nan]),
        (["1", "1.0", "x"], ["1", "1.0"], [0, 1]),
        (["1.50", "007", "x"], [1.5, "1.5", 7], [0, np.nan, np.nan]),
    ],
)
def test_plain_json_finds_labels_spelt_as_numbers_or_booleans(labels, cells, codes):
    table = table_of(x=labels, y=["a", "b", "a"])
    schema = encode_table(table, roles_of(table, "y"))[0]
    np.testing.assert_array_equal(encode_rows(schema, [{"x": x} for x in cells]).inputs[0], codes)


def test_a_missing_mark_that_is_a_number_is_missing_however_it_is_sent():
    roles = Roles("y", "classification", {"count": Spelling(type="number", missing=("-999",))})
    rows = [{"count": cell} for cell in (-999, -999.0, "-999", 4)]
    inputs = encode_rows(encode_table(TABLE, roles)[0], rows).inputs
    np.testing.assert_array_equal(inputs[0], [np.nan] * 3 + [4])


def test_minus_zero_is_the_class_zero():
    table = table_of(x=[1, 2, 3], y=[-0.0, 0.0, 1.0])
    schema, data, _ = encode_table(table, roles_of(table, "y"))
    assert (schema.classes, data.labels.tolist()) == ((0, 1), [0, 0, 1])


def test_only_doubtful_rows_are_flagged():
    assert encoded(count=5.9, when="2999-01-01")[1] == []
    assert encoded(count=6.1)[1] == encoded(count=1.9)[1] == ["out_of_range"]
    assert encoded(code="03")[1] == ["unseen_category"]
    assert encoded(**dict.fromkeys(ROW))[1] == ["nothing_known"]


@pytest.mark.parametrize(
    ("weights", "expected"), [([2, 0, 4], [2, 4]), ([0.001, 0, 0.003], [0.5, 1.5])]
)
def test_whole_weights_stay_and_others_get_a_mean_of_one(weights, expected):
    table = table_of(x=[1, 2, 3], w=weights, y=["a", "a", "b"])
    assert encode_table(table, roles_of(table, "y", weight="w"))[1].weights.tolist() == expected


@pytest.fixture(scope="module")
def packed():
    table = mixed_table()
    found = train(table, roles_of(table, "y"), C45(), Goal(validation=NoValidation()), Run())
    return found.predictor.to_bytes()


def test_damaged_bytes_are_refused_or_change_nothing(packed):
    rng = np.random.default_rng(0)
    for at in rng.integers(len(packed), size=600):
        for damaged in (packed[:at], packed[:at] + rng.bytes(2) + packed[at + 2 :]):
            try:
                loaded = Predictor.from_bytes(damaged)
            except CorruptModel:
                continue
            assert loaded.to_bytes() == packed


def test_a_newer_format_is_refused_as_such(packed):
    newer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(packed)) as old, zipfile.ZipFile(newer, "w") as new:
        new.writestr(
            "manifest.json", json.dumps(json.loads(old.read("manifest.json")) | {"format": 3})
        )
    with pytest.raises(CorruptModel, match="Upgrade"):
        Predictor.from_bytes(newer.getvalue())


def test_a_model_stored_without_the_optional_parts_answers_and_says_what_it_lacks():
    table = table_of(x=[1, 2, 3, 4], y=["a", "a", "b", "b"])
    whole = train(table, roles_of(table, "y"), C45(), Goal(validation=NoValidation()), Run())
    saved = unpack(whole.predictor.to_bytes())
    bare = Predictor.from_bytes(pack(Saved(values=saved.values, parts=saved.parts[:1])))
    assert bare.predict([{"x": 4}]) == [{"value": "b", "probabilities": {"a": 0, "b": 1}}]
    for options in ({"explain": True}, {"interval": 0.5}, {"threshold": 0.5}):
        with pytest.raises(InvalidInput, match="Train it again"):
            bare.predict([{"x": 4}], **options)


def test_a_row_gets_only_so_many_warnings():
    table = table_of(**{f"x{at}": [1, 2] for at in range(30)}, y=["a", "b"])
    schema = encode_table(table, roles_of(table, "y"))[0]
    warnings = encode_rows(schema, [dict.fromkeys(schema.by_name, x) for x in (1, 99)]).warnings
    assert {row: [each.column for each in found] for row, found in warnings.items()} == {
        1: [f"x{at}" for at in range(10)]
    }


@pytest.mark.parametrize("cells", [[-3, -1.5], [None, 5e-324, -1e308, 2], [0, 7], [None, np.nan]])
def test_a_range_spans_the_known_numbers(cells):
    table = pa.table({"x": pa.array(cells * 50, pa.float64()), "y": ["a", "b"] * 25 * len(cells)})
    known = [cell for cell in cells if cell is not None and not np.isnan(cell)]
    (feature,) = encode_table(table, roles_of(table, "y"))[0].features
    assert feature.range == ((min(known), max(known)) if known else None)


def test_a_stored_range_must_be_finite():
    stored = SCHEMA.model_dump()
    assert Schema.model_validate(stored).features == SCHEMA.features
    stored["features"][0]["range"] = (0, np.inf)
    with pytest.raises(ValidationError, match="finite"):
        Schema.model_validate(stored)


def test_an_infinite_number_is_refused_even_on_a_row_with_its_fill_of_warnings():
    table = table_of(**{f"x{at}": [1, 2] for at in range(30)}, y=["a", "b"])
    schema = encode_table(table, roles_of(table, "y"))[0]
    with pytest.raises(InvalidInput, match="-inf for 'x29'"):
        encode_rows(schema, [dict.fromkeys(schema.by_name, 99) | {"x29": -np.inf}])


def test_framed_texts_are_read_whole_or_not_at_all():
    cells = [b"", b"a", b"\0" * 300, b"\xff" * 70_000, b""]
    raw = b"".join(len(cell).to_bytes(4, "little") + cell for cell in cells)
    assert framed_texts(raw, 5).to_pylist() == cells
    for wrong, count in [(raw, 4), (raw, 6), (raw, 2**40), (raw[:-1], 5), (b"\xff" * 8, 1)]:
        assert framed_texts(wrong, count) is None


@pytest.mark.parametrize("rows", [0, 1, 101])
def test_threads_do_not_change_the_answers(packed, rows):
    predictor = Predictor.from_bytes(packed)
    encoded = encode_columns(predictor.schema, mixed_table()[:rows])
    assert predictor.answer(encoded, PLAINLY, 3).json() == predictor.answer(encoded, PLAINLY).json()


@pytest.mark.parametrize("absent", [[], ["count"], ["code", "when"]])
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_table_in_sliced_chunks_gives_what_its_rows_do(absent, rows):
    table = pa.concat_tables([TABLE[1:], TABLE]).drop_columns(absent)[:rows]
    as_rows = json.loads(json.dumps(table.to_pylist(), default=str))
    found = encode_columns(SCHEMA, table.select(table.column_names[::-1]), True).inputs
    np.testing.assert_array_equal(found, encode_rows(SCHEMA, as_rows, True).inputs)
    assert found.flags.c_contiguous
    assert found.flags.writeable
