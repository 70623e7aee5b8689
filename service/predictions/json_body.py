"""A JSON body's options and rows. Those of a large body are parsed a piece at a time."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from core.answers import PLAINLY, Asking
from core.data.rows import Row
from core.errors import InvalidInput
from service.predictions.pacing import SMALL_BODY, pieces
from service.predictions.schemas import PredictRequest
from service.web.requests import parse_json, validated

_OUTLINE = msgspec.json.Decoder(dict[str, list[msgspec.Raw] | float | bool | str | None])
"""Leaves each row as text."""
_NO_ROWS = 'rows must be a list of objects, such as [{"feature": 1.5}].'


def read_outline(body: bytes) -> tuple[Asking, list[Any]]:
    """The options, and the rows or their texts."""
    parsed = _outline(body)
    if type(parsed) is not dict:
        raise InvalidInput(
            "invalid_request", 'The body must be an object, such as {"rows": [{"feature": 1.5}]}.'
        )
    asked = PLAINLY if parsed.keys() == {"rows"} else validated(PredictRequest, parsed)
    if not isinstance(parsed["rows"], list):
        raise InvalidInput("invalid_request", _NO_ROWS)
    return asked, parsed["rows"]


def row_pieces(body: bytes, rows: list[Any]) -> Iterator[list[Row]]:
    for part in pieces(len(rows), len(body) // (16 * len(rows) or 1) + 1):
        piece = rows[part]
        if piece and type(piece[0]) is msgspec.Raw:
            try:
                piece = orjson.loads(b"[%b]" % b",".join(piece))
            except orjson.JSONDecodeError:
                piece = parse_json(body)["rows"][part]  # which says where in the body the fault is
        if not {dict}.issuperset(map(type, piece)):
            raise InvalidInput("invalid_request", _NO_ROWS)
        yield piece


def _outline(body: bytes) -> Any:
    if len(body) > SMALL_BODY:
        with suppress(ValueError, RecursionError):
            return _OUTLINE.decode(body)
    try:
        return parse_json(body)
    except InvalidInput as error:
        hint = "" if b"{" in body[:100] else " For a CSV, send Content-Type: text/csv."
        raise InvalidInput(error.code, error.detail + hint) from None
