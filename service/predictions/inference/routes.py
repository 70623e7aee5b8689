"""The routes under /v2. A model's name is its id or an alias, and its one version is its id."""

from importlib.metadata import version
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response
from starlette.routing import Route

from core.answers import PLAINLY, Asking
from core.data.rows import encode_columns
from core.errors import InvalidInput
from service.errors import NotFound
from service.models.cache import Served
from service.predictions.inference.body import REQUEST, is_compressed, read_request
from service.predictions.inference.inputs import count_rows, read_inputs
from service.predictions.inference.outputs import describe, label_array, write_response
from service.predictions.inference.schemas import (
    Datatype,
    InferenceResponse,
    ModelMetadata,
    ModelState,
    ServerMetadata,
    ServerState,
    Tensor,
)
from service.predictions.limits import admit
from service.predictions.pacing import Work, answered, respond
from service.predictions.schemas import REF, Ref
from service.web.probe import require_database
from service.web.requests import Db, validated

router = APIRouter(prefix="/v2", tags=["open inference"])

_DATATYPES: dict[str, Datatype] = {"number": "FP64", "boolean": "BOOL"}
_OPTIONS = frozenset(Asking.model_fields)
_VERSION = REF | {"name": "version", "description": "The id of the model that `ref` names."}


@router.get("")
async def get_server_metadata() -> ServerMetadata:
    """The server's name and version, and the extensions of the protocol that it speaks."""
    extensions = ["binary_tensor_data"]
    return ServerMetadata(name="fityard", version=version("fityard"), extensions=extensions)


@router.get("/health/live")
async def is_server_live() -> ServerState:
    """Answers while the process does."""
    return ServerState()


@router.get("/health/ready")
async def is_server_ready(db: Db) -> ServerState:
    """503 while the database does not answer."""
    await require_database(db)
    return ServerState()


async def get_model_metadata(ref: Ref, request: Request) -> ModelMetadata:
    """One input for each feature, and the outputs that every request gets."""
    served = _in_version(request, await request.state.models.serve(ref))
    schema = served.predictor.schema
    inputs = [
        Tensor(name=each.name, datatype=_DATATYPES.get(each.spelling.type, "BYTES"), shape=[-1])
        for each in schema.features
    ]
    outputs = [describe("value", label_array(schema), schema) | {"shape": [-1]}]
    if schema.classes:
        shares = describe("probabilities", np.empty(0), schema)
        outputs.append(shares | {"shape": [-1, len(schema.classes)]})
    return ModelMetadata(
        name=ref,
        versions=[served.id],
        platform="fityard",
        inputs=inputs,
        outputs=[Tensor(**each) for each in outputs],
    )


async def is_model_ready(ref: Ref, request: Request) -> ModelState:
    """Loads the model, if it is not loaded yet."""
    _in_version(request, await request.state.models.serve(ref))
    return ModelState(name=ref)


async def infer(request: Request) -> Response:
    """Answer one tensor for each feature, sent as JSON or by the binary tensor extension."""
    return await respond(request, _read, compressed=is_compressed(request))


def _add_model_routes(path: str, suffix: str, extra: list[dict[str, Any]]) -> None:
    for end, endpoint in (("", get_model_metadata), ("/ready", is_model_ready)):
        name = endpoint.__name__ + suffix
        docs = {"parameters": extra} if extra else None
        router.add_api_route(path + end, endpoint, name=name, openapi_extra=docs)
    body = {"content": {"application/json": {"schema": _request_schema()}}}
    router.add_api_route(
        f"{path}/infer",
        infer,
        methods=["POST"],
        name="infer" + suffix,
        response_model=InferenceResponse,
        openapi_extra={"parameters": [REF, *extra], "requestBody": {"required": True, **body}},
    )


def _request_schema() -> dict[str, Any]:
    """With its parts in place: references would not resolve within a route."""
    schema = REQUEST.json_schema()
    parts, fields = schema.pop("$defs"), schema["properties"]
    fields["inputs"]["items"] = parts["Input"]
    fields["outputs"]["anyOf"][0]["items"] = parts["WantedOutput"]
    return schema


_add_model_routes("/models/{ref}", "", [])
_add_model_routes("/models/{ref}/versions/{version}", "_by_version", [_VERSION])
EXPRESS = Route(router.prefix + "/models/{ref}/infer", infer)


def _in_version(request: Request, served: Served) -> Served:
    if (wanted := request.path_params.get("version", served.id)) != served.id:
        raise NotFound(
            "version_not_found",
            f"There is no version {wanted[:100]!r}. Leave the version out, or give {served.id}.",
        )
    return served


def _read(request: Request, served: Served, body: bytes) -> Work:
    schema = _in_version(request, served).predictor.schema
    asked, tail = read_request(request, body)
    given = {key: each for key, each in (asked.parameters or {}).items() if key in _OPTIONS}
    asking = validated(Asking, given) if given else PLAINLY
    if asked.outputs and len({each.name for each in asked.outputs}) < len(asked.outputs):
        raise InvalidInput("invalid_request", "outputs names an output twice.")
    rows = count_rows(asked.inputs, schema)
    admit(request, served, rows, asking)

    def answer() -> Response:
        columns = read_inputs(asked.inputs, schema, tail)
        answers = answered(served, encode_columns(schema, columns, asking.allow_absent), asking)
        head = {"model_name": request.path_params["ref"], "model_version": served.id}
        return write_response(head | {"id": asked.id or ""}, asked, answers)

    return Work("binary" if tail else "tensors", rows, asking, answer)
