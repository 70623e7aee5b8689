"""Every error as RFC 9457 `application/problem+json` or, under /v2, as that protocol has it."""

import reprlib
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from core.errors import FityardError, InvalidInput, nearest
from service.errors import STATUS, unavailable
from service.process.logs import log
from service.web.scopes import is_inference

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs to test.")
    detail: str = Field(description="The cause and, where there is one, the remedy.")


class InferenceError(BaseModel):
    error: str = Field(description="The cause and, where there is one, the remedy.")
    code: str = Field(description="Stable, for programs to test.")


def problem(
    path: str, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    if is_inference(path):
        error = InferenceError(error=detail, code=code)
        return Response(error.model_dump_json(), status, headers, "application/json")
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def problem_of(error: FityardError, path: str) -> Response:
    status = STATUS.get(type(error), 500)
    return problem(path, status, error.code, error.detail, _HEADERS.get(status))


def invalid_request(errors: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """Pydantic's findings as sentences that name the field and the value."""
    code = "unknown_field" if errors[0]["type"] == "unknown_field" else "invalid_request"
    return InvalidInput(code, " ".join(_sentence(error) for error in errors[:5]))


def _sentence(error: Mapping[str, Any]) -> str:
    path = [str(part) for part in error["loc"]]
    where = ".".join(path[1:] if path[:1] in (["body"], ["query"], ["header"]) else path)
    prefix, context = f"{where}: " if where else "", error.get("ctx", {})
    match error["type"]:
        case "missing":
            return f"{where or 'A JSON body'} is required."
        case "unknown_field":
            return prefix + str(error["msg"])
        case "union_tag_invalid":
            known = context["expected_tags"].replace("'", "").split(", ")
            return (
                f"{prefix}{reprlib.repr(context['tag'])} is not a known "
                f"{context['discriminator'].strip(chr(39))}.{nearest(context['tag'], known)} "
                f"The choices are {', '.join(known)}."
            )
        case "union_tag_not_found":
            return f"{prefix}{context['discriminator']} is required."
        case "value_error":
            return prefix + str(context["error"]).removesuffix(".") + "."
    return f"{prefix or 'The body: '}{error['msg']}, but is {reprlib.repr(error['input'])}."


HANDLED = (FityardError, RequestValidationError, HTTPException, ClientDisconnect, OperationalError)


async def refuse(request: Request, error: Exception) -> Response:
    """The answer to one of the errors in `HANDLED`."""
    path = request.scope["path"]
    match error:
        case FityardError():
            return problem_of(error, path)
        case RequestValidationError():
            return problem_of(invalid_request(error.errors()), path)
        case HTTPException():
            code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
            detail = f"{request.method} {request.url.path}: {error.detail}. /docs lists the routes."
            return problem(path, error.status_code, code, detail, error.headers)
        case OperationalError():
            log.warning("The database does not answer: %s", error.orig)
            return problem_of(unavailable(), path)
    return problem(path, 400, "incomplete_body", "The request ended before its body did.")
