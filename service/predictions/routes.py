"""The predict route. Its schemas are for the docs: rows never become pydantic objects."""

from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, SkipValidation, ValidationError

from core.answers import Asking
from core.data.schema import Label
from core.errors import InvalidInput, Notice, TooLarge
from core.predictor import Predictor
from service.models.cache import ModelCache
from service.settings import Settings
from service.web.problems import invalid_request
from service.web.requests import json_response, parse_json, read_body

router = APIRouter(prefix="/v1/models", tags=["predictions"])

_SMALL_BODY = 8192
"""Bytes. Such a request is answered sooner than a thread could be found for it."""


class PredictRequest(Asking, frozen=True):
    rows: SkipValidation[list[dict[str, Any]]] = Field(
        description="One object for each row, keyed by feature name. Other keys are ignored, and "
        "null means unknown. A cell is plain JSON, or text spelt as in the training file."
    )


class Prediction(BaseModel):
    value: Label = Field(description="The likeliest class, or the predicted number.")
    probabilities: dict[str, float] = Field(default={}, description="For classes only.")
    warnings: list[Notice] = Field(default=[], description="Left out when there are none.")


class Predictions(BaseModel):
    model: str
    predictions: list[Prediction]


_BODY = {"application/json": {"schema": PredictRequest.model_json_schema()}}


@router.post(
    "/{ref}/predict",
    response_model=Predictions,
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def predict(ref: str, request: Request) -> Response:
    """Answer some rows, in their order. The model's `example_request` is a body to start from."""
    models: ModelCache = request.state.models
    predictor = await models.serve(ref)
    if request.scope["query_string"]:
        raise InvalidInput("unknown_field", "This route takes its options in the JSON body.")
    body, settings = await read_body(request), request.state.settings
    if len(body) <= _SMALL_BODY:
        return _answer(ref, predictor, body, settings)
    return await to_thread.run_sync(
        _answer, ref, predictor, body, settings, limiter=models.answering
    )


def _answer(ref: str, predictor: Predictor, body: bytes, settings: Settings) -> Response:
    try:
        asked = PredictRequest.model_validate(parse_json(body))
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    rows: Any = asked.rows
    if not isinstance(rows, list) or not {dict}.issuperset(map(type, rows)):
        raise InvalidInput(
            "invalid_request", 'rows must be a list of objects, such as [{"feature": 1.5}].'
        )
    shape = predictor.schema.shape
    most = min(
        settings.max_predict_rows, settings.max_predict_cells // (shape.inputs + shape.outputs)
    )
    if len(rows) > most:
        raise TooLarge(
            "too_many_rows",
            f"This model takes {most:,} rows in one request, and there are {len(rows):,}. "
            "FITYARD_MAX_PREDICT_ROWS and FITYARD_MAX_PREDICT_CELLS set that limit.",
        )
    predictions = predictor.answer_rows(rows, asked).rows()
    return json_response({"model": ref, "predictions": predictions})
