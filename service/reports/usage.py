"""How to call a model: commands that run as they are printed."""

import json
import shlex
from dataclasses import dataclass
from itertools import islice

from service.models.schemas import Model
from service.reports.blocks import Code, Figure, first_of

_FEATURES = 40


@dataclass(frozen=True)
class Server:
    """The service, as the reader reached it."""

    url: str
    needs_key: bool


def usage_figures(model: Model, server: Server) -> list[Figure]:
    typical: dict[str, object] = next(iter(model.example_request.get("rows") or []), {})
    body: dict[str, object] = {"rows": [typical]}
    if len(typical) > _FEATURES:
        ranked = dict.fromkeys([*(each.feature for each in model.importance), *typical])
        row = {name: typical.get(name) for name in islice(ranked, _FEATURES)}
        body = {"rows": [row], "allow_absent": True}
    text = json.dumps(body, ensure_ascii=False)
    lines = [
        f"curl {shlex.quote(f'{server.url}/v1/models/{model.id}/predict')}",
        *(['-H "Authorization: Bearer $FITYARD_API_KEY"'] if server.needs_key else []),
        # What the page could not show as it is goes as JSON's escapes.
        f"-d {shlex.quote(text if text.isprintable() else json.dumps(body))}",
    ]
    return [
        Figure(
            "One row",
            "The values are typical ones; put in your own, with null for any that is unknown."
            + first_of(_FEATURES, len(typical), "chief columns"),
            Code(" \\\n  ".join(lines)),
            wide=True,
        ),
        Figure(
            "A whole file",
            "Give it a table with the same columns, and get one with a prediction for each row.",
            Code(f"fityard predict {model.id} rows.csv"),
            wide=True,
        ),
    ]
