"""What the user typed, as parts of a request. Options written NAME=VALUE carry the API's own
names, and are checked by the service."""

import json
import re
from typing import Any
from urllib.parse import quote

from service.cli.failure import usage

Json = dict[str, Any]
Query = dict[str, list[str]]

_OVERRIDES = (
    "format|delimiter|encoding|decimal|date_order|missing|sheet|header|category|number|date"
)
_ADVICE = {
    rf" (?=({_OVERRIDES})=)": " --read ",
    r'Send "(\w+)": true': r"Add --set \1=true",
    r'"validation": \{"method": "(\w+)"\}': r"--validation \1",
    r"Send null for an unknown value, or set allow_absent.*": "Add it, even as an empty column, "
    "or add --set allow_absent=true.",
    r"validation\.(time|group)\.column is required": r"Name the column: --validation \1:COLUMN",
    r'set "task": "(\w+)"': r"add --task \1",
    r"Raise time_limit": "Raise --time-limit",
    r"add it to ignore": "leave it out with --ignore",
    r"It is in ignore": "It is named by --ignore",
    r"features can name it": "--set features=[...] can name it",
    r"GET /v1/(models|jobs) lists them": r"`fityard \1` lists them",
    r"GET /v1/aliases lists the aliases": "`fityard models` lists them",
}


def path_of(kind: str, ref: str, *rest: str) -> str:
    """`ref` is typed by the user, so nothing in it may lead to another route."""
    return "/".join(["", kind, quote(ref, safe="").replace(".", "%2E") or "-", *rest])


def query_of(pairs: list[str] | None) -> Query:
    query: Query = {}
    for name, value in _split(pairs, "--read"):
        query.setdefault(name, []).append(value)
    return query


def as_options(message: str) -> str:
    """The service's advice, which speaks of requests, as it would be typed here."""
    for theirs, ours in _ADVICE.items():
        message = re.sub(theirs, ours, message)
    return message


def with_fields(body: Json, pairs: list[str] | None, option: str = "--set") -> Json:
    """What is set in `body`, and the pairs. A dotted name reaches into an object."""
    body = {name: value for name, value in body.items() if value is not None}
    for name, value in _split(pairs, option):
        *parents, last = name.split(".")
        within = body
        for parent in parents:
            within = within.setdefault(parent, {})
            if not isinstance(within, dict):
                raise usage(f"{option} {name}: {parent} already has a plain value.")
        within[last] = _value(value)
    try:
        json.dumps(body, allow_nan=False)
    except ValueError:
        raise usage("Numbers must be finite.") from None
    return body


def _split(pairs: list[str] | None, option: str) -> list[tuple[str, str]]:
    split = []
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise usage(f"{option} takes NAME=VALUE, but got '{pair}'.")
        split.append((name.replace("-", "_"), value))
    return split


def _value(text: str) -> Any:
    """JSON if it is that, or else text."""
    try:
        return json.loads(text)
    except ValueError:
        return text
