"""Large JSON bodies, read without holding the interpreter for long.

What is regular, as programs write it, is scanned straight into columns. The parser then gets the
body with that part cut out, and so still judges everything around it.
"""

import re
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import orjson

from core.data.cells import Column
from core.data.json_cells import Scan, scan
from core.errors import InvalidInput
from service.predictions.pacing import SMALL_BODY, give_way
from service.web.requests import parse_json

_SHORT_LIST = 1000
"""Bytes that the parser reads sooner than a scan is set up."""
_TEXT = rb'"(?:[^"\\]++|\\.)*+"'
_PLAIN = rb"(?:%b|[-+.\w]++)" % _TEXT
_ROWS = re.compile(rb'"rows"\s*+:\s*+\[')
_MEMBER = re.compile(rb"(\s*+(\}\s*+,\s*+)?+[{,]\s*+%b\s*+:\s*+)%b" % (_TEXT, _PLAIN))
_DATA = re.compile(rb'"data"\s*+:\s*+(\[)\s*+()%b(\s*+,\s*+)' % _PLAIN)
_LIST_END = re.compile(rb"\s*+\]")
_BETWEEN_OBJECTS = re.compile(rb"\}\s{0,200}+,(?=\s{0,200}+\{)")


def scan_rows(
    body: bytes, labels: Collection[str], most_rows: int, on_count: Callable[[int], None]
) -> tuple[Any, dict[str, Column]] | None:
    """The body with only its last two rows, and all rows as columns, if all have the same keys.

    Columns but `labels` are wanted as numbers. `on_count` may refuse the rows.
    """
    opening = _ROWS.search(body, 0, SMALL_BODY) if len(body) > SMALL_BODY else None
    members, at = [], opening.end() if opening else len(body)
    while member := _MEMBER.match(body, at, 16 * SMALL_BODY):
        members.append(member)
        at = member.end()
        if member[2]:
            break
    if len(members) < 2 or not members[-1][2]:
        return None
    start = members[0].end(1)
    found = scan(body, start, [member[1] for member in members[1:]], most_rows + 1)
    width, count = found.starts.shape
    if count < 2:
        return None
    with suppress(InvalidInput, orjson.JSONDecodeError):
        if list(parse_json(body[: members[0].start()] + b"]}"))[-1] != "rows":
            return None
        on_count(count)
        rest = parse_json(body[:start] + body[found.starts[0, -2] :])
        match rest["rows"]:
            case [dict(first), dict(last)] if list(first) == list(last) and len(last) == width:
                names = enumerate(last)
                return rest, {name: found.column(at, name not in labels) for at, name in names}
    return None


def scan_tensors(body: bytes, most_rows: int) -> tuple[bytes, dict[str, Scan]]:
    """The body with a mark in place of each long, flat `data`, and what each mark stands for."""
    parts, scans, done, at = [], {}, 0, 0
    while len(body) > SMALL_BODY and (data := _DATA.search(body, at)):
        if (at := body.find(b"]", data.end(), data.end() + _SHORT_LIST)) >= 0:
            continue
        found = scan(body, data.end(2), [data[3]], most_rows)
        if not (found.ends.size and (end := _LIST_END.match(body, int(found.ends[0, -1])))):
            break
        scans[mark := secrets.token_hex(8)] = found
        parts += [body[done : data.start(1)], orjson.dumps(mark)]
        done = at = end.end()
    return b"".join([*parts, body[done:]]), scans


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
