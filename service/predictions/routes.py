"""The predict route, for JSON rows and for CSV, and the description of what it takes."""

import re
from typing import Any

from anyio import from_thread
from fastapi import APIRouter, Request, Response
from starlette.routing import Route

from core.answers import PLAINLY, Asking
from core.data.rows import encode_pieces
from core.errors import InvalidInput
from service.models.cache import Served
from service.predictions.csv_body import feature_columns, read_sheet
from service.predictions.input_schema import request_schema
from service.predictions.pacing import SMALL_BODY, Work, admit, most_rows, pieces, respond
from service.predictions.schemas import REF, CsvQuery, Predictions, PredictRequest, Ref
from service.predictions.writing import written
from service.store.tables import ModelRow
from service.tables import ReadOptions
from service.web.requests import header, json_response, parse_json, validated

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
    try:
        parsed = parse_json(body)
    except InvalidInput as error:
        hint = "" if b"{" in body[:100] else " For a CSV, send Content-Type: text/csv."
        raise InvalidInput(error.code, error.detail + hint) from None
    if type(parsed) is not dict:
        raise InvalidInput(
            "invalid_request", 'The body must be an object, such as {"rows": [{"feature": 1.5}]}.'
        )
    asked = PLAINLY if parsed.keys() == {"rows"} else validated(PredictRequest, parsed)
    rows = parsed["rows"]
    if not isinstance(rows, list) or not {dict}.issuperset(map(type, rows)):
        raise InvalidInput(
            "invalid_request", 'rows must be a list of objects, such as [{"feature": 1.5}].'
        )
    admit(request, served, len(rows), asked)

    predictor = served.predictor

    def answer() -> Response:
        if len(body) <= SMALL_BODY:
            return written(served, predictor.answer_rows(rows, asked))
        schema = predictor.schema
        parts = (rows[part] for part in pieces(len(rows), len(schema.features)))
        encoded = encode_pieces(schema, parts, asked.allow_absent)
        return written(served, predictor.answer(encoded, asked))

    return Work("json", len(rows), asked.explain, answer)


def _read_csv(request: Request, served: Served, body: bytes) -> Work:
    query, settings = request.query_params, request.state.settings
    asked = validated(CsvQuery, {**query, "missing": query.getlist("missing") or None})

    def answer() -> Response:
        options = ReadOptions(**asked.model_dump(exclude=set(Asking.model_fields)))
        sheet = read_sheet(body, options, settings)
        admit(request, served, len(sheet.grid.numbers), asked)
        columns = feature_columns(sheet, served.predictor.schema, asked.allow_absent, settings)
        answers = served.predictor.answer_table(columns, asked, sheet.row_name)
        return written(served, answers, sheet.grid.notices)

    # Only reading tells how many rows there are, so a CSV is never answered on the event loop.
    return Work("csv", body.count(b"\n"), asked.explain, answer, at_once=False)
