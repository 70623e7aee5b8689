"""Answers as the JSON of the predict route."""

from collections.abc import Sequence
from typing import Any

import numpy as np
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
    if answers.limits is None and answers.sets is None and answers.explanation is None:
        forms = _Forms(answers)
        texts = [forms.filled(part) for part in pieces(rows, width)]
    else:
        width += 8 + (len(answers.schema.features) if answers.explanation else 0)
        texts = [orjson.dumps(answers.rows(part))[1:-1] for part in pieces(rows, width)]
    content = b'%b,"predictions":[%b]}' % (orjson.dumps(head)[:-1], b",".join(texts))
    return Response(content, media_type="application/json")


class _Forms:
    """Writes what `Answers.rows` holds by filling in numbers, in a third of the time."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        shares = b",".join(_fixed(name) + b":%b" for name in answers.schema.class_names)
        self.form = b'{"value":%b' + (b',"probabilities":{%b}' % shares if shares else b"")
        self.labels = [orjson.dumps(label) for label in answers.schema.classes]

    def filled(self, part: slice) -> bytes:
        outputs, chosen = self.answers.outputs[part], self.answers.chosen
        numbers = orjson.dumps(outputs.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        cells = np.array(numbers.split(b","), object).reshape(outputs.shape)
        if chosen is not None:
            cells = np.column_stack([np.array(self.labels, object)[chosen[part]], cells])
        forms = [self.form + b"}"] * len(outputs)
        for index in self.answers.warnings.keys() & range(part.start, part.start + len(forms)):
            notices = [notice.model_dump() for notice in self.answers.warnings[index]]
            forms[index - part.start] = b'%b,"warnings":%b}' % (self.form, _fixed(notices))
        return b",".join(forms) % tuple(cells.ravel().tolist())


def _fixed(value: object) -> bytes:
    return orjson.dumps(value).replace(b"%", b"%%")
