"""Answers as the JSON of the predict route."""

from collections.abc import Sequence
from typing import Any

import orjson
from fastapi import Response

from core.answers import Answers
from core.errors import Notice
from service.models.cache import Served
from service.predictions.pacing import pieces
from service.web.requests import json_response

_FEW_NUMBERS = 64


def written(served: Served, answers: Answers, notices: Sequence[Notice] = ()) -> Response:
    head: dict[str, Any] = {"model": served.id}
    if answers.rule:
        head["rule"] = answers.rule.model_dump()
    if notices:
        head["warnings"] = [notice.model_dump() for notice in notices]
    if answers.outputs.size <= _FEW_NUMBERS:
        return json_response(head | {"predictions": answers.rows()})

    rows, width = answers.outputs.shape
    width += 8 + (len(answers.schema.features) if answers.explanation else 0)
    texts = [orjson.dumps(answers.rows(part))[1:-1] for part in pieces(rows, width)]
    content = b'%b,"predictions":[%b]}' % (orjson.dumps(head)[:-1], b",".join(texts))
    return Response(content, media_type="application/json")
