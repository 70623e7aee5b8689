"""A JSON body's options and rows. Those of a large body are parsed a piece at a time."""

from codecs import BOM_UTF8
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import orjson

from core.answers import PLAINLY, Asking
from core.data.encoded import Encoded
from core.data.rows import Row, encode_rows, json_row
from core.data.schema import Schema
from core.errors import InvalidInput
from service.predictions.pacing import SMALL_BODY, pieces
from service.predictions.schemas import PredictRequest
from service.web.requests import parse_json, validated

_OUTLINE = msgspec.json.Decoder(dict[str, list[msgspec.Raw] | float | bool | str | None])
"""Leaves each row as text."""
_BYTES_A_CELL = 16
_NO_ROWS = 'rows must be a list of objects, such as [{"feature": 1.5}].'


def read_outline(body: bytes) -> tuple[Asking, list[Any]]:
    """The options, and the rows or their texts."""
    if len(body) > SMALL_BODY:
        with suppress(ValueError, RecursionError, InvalidInput):  # the whole says what is wrong
            return _asked(_OUTLINE.decode(body.removeprefix(BOM_UTF8)))
    try:
        parsed = parse_json(body)
    except InvalidInput as error:
        hint = "" if b"{" in body[:100] else " For a CSV, send Content-Type: text/csv."
        raise InvalidInput(error.code, error.detail + hint) from None
    return _asked(parsed)


def _asked(parsed: Any) -> tuple[Asking, list[Any]]:
    if type(parsed) is not dict:
        raise InvalidInput(
            "invalid_request", 'The body must be an object, such as {"rows": [{"feature": 1.5}]}.'
        )
    asked = PLAINLY if parsed.keys() == {"rows"} else validated(PredictRequest, parsed)
    if not isinstance(parsed["rows"], list):
        raise InvalidInput("invalid_request", _NO_ROWS)
    return asked, parsed["rows"]


def encode_json(schema: Schema, body: bytes, rows: list[Any], allow_absent: bool) -> Encoded:
    if not rows or type(rows[0]) is not msgspec.Raw:
        return encode_rows(schema, _objects(rows), allow_absent)
    encoded = Encoded(schema, np.empty((schema.shape.inputs, len(rows))), json_row)
    width = max(len(schema.features), len(body) // len(rows) // _BYTES_A_CELL)
    for part in pieces(len(rows), width):
        try:
            parsed = orjson.loads(b"[%b]" % b",".join(rows[part]))
        except orjson.JSONDecodeError:
            parsed = parse_json(body)["rows"][part]  # which says where in the body the fault is
        first = part.start
        piece = encode_rows(schema, _objects(parsed), allow_absent, partial(json_row, first=first))
        encoded.inputs[:, part] = piece.inputs
        encoded.warnings |= {first + row: notices for row, notices in piece.warnings.items()}
    return encoded


def _objects(rows: list[Any]) -> list[Row]:
    if not {dict}.issuperset(map(type, rows)):
        raise InvalidInput("invalid_request", _NO_ROWS)
    return rows
