"""A large JSON body, parsed without holding the interpreter for long."""

import re
from collections.abc import Callable
from typing import Any

import orjson

from core.errors import InvalidInput
from service.predictions.pacing import SMALL_BODY, give_way
from service.web.requests import parse_json

_BETWEEN_OBJECTS = re.compile(rb"\}\s{0,200}+,(?=\s{0,200}+\{)")


def parse_in_pieces(body: bytes, key: str, on_count: Callable[[int], None] = lambda _: None) -> Any:
    """What `parse_json` gives, for an object with a long list of objects under `key`.

    A comma that looks like one between two items may lie in a string or deeper down. Then the
    piece before it is no JSON, and the rest is parsed whole. `on_count` may stop a list that
    has grown too long.
    """
    if len(body) <= SMALL_BODY:
        return parse_json(body)
    opening = re.search(rb'"%b"\s*+:\s*+\[' % key.encode(), body[:SMALL_BODY])
    if opening is None:
        return parse_json(body)
    start, items = opening.end(), []
    head = body[:start]
    try:
        if list(parse_json(head + b"]}"))[-1] == key:
            while cut := _BETWEEN_OBJECTS.search(body, start + SMALL_BODY):
                items += orjson.loads(b"[%b]" % body[start : cut.end() - 1])
                start = cut.end()
                on_count(len(items))
                give_way()
    except (InvalidInput, orjson.JSONDecodeError):
        pass
    try:
        parsed = parse_json(head + body[start:])
    except InvalidInput:
        return parse_json(body)  # whose message has the right line and column
    if items and isinstance(parsed[key], list):
        parsed[key] = items + parsed[key]
    return parsed
