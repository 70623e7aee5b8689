"""Options written NAME=VALUE, which carry the API's own names and are checked by the service."""

import json
import re
from typing import Any

from service.cli.client import Json
from service.cli.failure import usage

Query = dict[str, list[str]]

_ADVICE = re.compile(
    r" (?=(format|delimiter|encoding|decimal|date_order|missing|sheet|header"
    r"|category|number|date)=)"
)


def query_of(pairs: list[str] | None) -> Query:
    query: Query = {}
    for name, value in _split(pairs, "--read"):
        query.setdefault(name, []).append(value)
    return query


def as_options(message: str) -> str:
    """The reader's advice, which names query parameters, as it would be typed here."""
    return _ADVICE.sub(" --read ", message)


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
