"""The predict route, for JSON rows and for CSV, and the description of what it takes."""

import re
from collections.abc import Sequence
from typing import Any

import orjson
from anyio import from_thread
from fastapi import APIRouter, Request, Response
from starlette.routing import Route

from core.answers import Answers
from core.errors import InvalidInput, Notice
from service.models.cache import Served
from service.predictions.csv_body import encode_csv, read_csv
from service.predictions.input_schema import request_schema
from service.predictions.json_body import encode_json, read_outline
from service.predictions.limits import admit, most_rows
from service.predictions.pacing import SMALL_BODY, Work, answered, pieces, respond
from service.predictions.schemas import REF, CsvQuery, Predictions, PredictRequest, Ref
from service.store.tables import ModelRow
from service.web.requests import header, json_response, validated

router = APIRouter(prefix="/v1/models", tags=["predictions"])

_TABLE_TYPE = re.compile(r"(?i)\w+/(x-)?(csv|tsv|\w+-separated-values|vnd\.ms-excel)")
_DOCS = {
    "parameters": [
        REF,
        *(
            {
                "name": name,
                "in": "query",
                "description": f"For a CSV body only. {schema['description']}"
                + (" By default false." if schema["default"] is False else ""),
                # Clients send a default that they are shown, even beside a JSON body.
                "schema": {key: each for key, each in schema.items() if key != "default"},
            }
            for name, schema in CsvQuery.model_json_schema()["properties"].items()
        ),
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": PredictRequest.model_json_schema()},
            "text/csv": {"schema": {"type": "string", "description": "A header, then the rows."}},
        },
    },
}


@router.post("/{ref}/predict", response_model=Predictions, openapi_extra=_DOCS)
async def predict(request: Request) -> Response:
    """Answer some rows, in their order. The model's `example_request` is a body to start from.

    A `text/csv` body takes its options in the query.
    """
    if _TABLE_TYPE.match(header(request, b"content-type") or ""):
        return await respond(request, _read_csv)
    return await respond(request, _read_json)


EXPRESS = Route(router.prefix + "/{ref}/predict", predict)


@router.get("/{ref}/schema", response_model=dict[str, Any])
def get_input_schema(ref: Ref, request: Request) -> Response:
    """A JSON Schema (2020-12) of the JSON bodies that this model's `predict` takes, with an
    example."""
    state = request.state
    served: Served = from_thread.run(state.models.serve, ref)
    example = state.db.get(ModelRow, served.id).card["example_request"]
    return json_response(request_schema(served, most_rows(served, state.settings), example))


def _read_json(request: Request, served: Served, body: bytes) -> Work:
    if request.scope["query_string"]:
        raise InvalidInput(
            "unknown_field",
            "Options go in the JSON body. They go in the query only with Content-Type: text/csv.",
        )
    asked, rows = read_outline(body)
    admit(request, served, len(rows), asked)

    def answer() -> Response:
        encoded = encode_json(served.predictor.schema, body, rows, asked.allow_absent)
        return _written(served, answered(served, encoded, asked))

    return Work("json", len(rows), asked, answer)


def _read_csv(request: Request, served: Served, body: bytes) -> Work:
    query, settings = request.query_params, request.state.settings
    asked = validated(CsvQuery, {**query, "missing": query.getlist("missing") or None})

    def answer() -> Response:
        grid = read_csv(body, asked, settings)
        admit(request, served, len(grid.numbers), asked)
        encoded = encode_csv(served.predictor.schema, grid, asked, settings)
        return _written(served, answered(served, encoded, asked), grid.notices)

    return Work("csv", body.count(b"\n", 0, SMALL_BODY), asked, answer)


def _written(served: Served, answers: Answers, notices: Sequence[Notice] = ()) -> Response:
    head: dict[str, Any] = {"model": served.id}
    if answers.rule:
        head["rule"] = answers.rule.model_dump()
    if notices:
        head["warnings"] = [notice.model_dump() for notice in notices]
    rows, width = answers.outputs.shape
    width += len(answers.schema.features) if answers.explanation else 0
    texts = [orjson.dumps(head)[:-1] + b',"predictions":[']
    for part in pieces(rows, width):
        texts += [answers.json(part), b","]
    texts[-1] = b"]}"
    return Response(b"".join(texts), media_type="application/json")
