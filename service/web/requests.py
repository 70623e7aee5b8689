"""What routes take from a request: the service's parts, and bodies of bounded size."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from core.errors import InvalidInput, TooLarge
from service.store.database import Database
from service.web.problems import invalid_request

M = TypeVar("M", bound=BaseModel)


def part(name: str) -> Any:
    """A dependency on one of the things that the app's lifespan made."""

    async def get(request: Request) -> Any:
        return request.scope["state"][name]

    return Depends(get)


Db = Annotated[Database, part("db")]


async def bounded_stream(request: Request, setting: str) -> AsyncGenerator[bytes, None]:
    """The body's pieces, up to the limit that `setting` names; a declared excess is not read."""
    limit: int = getattr(request.state.settings, setting)
    size = 0
    if int(request.headers.get("content-length", 0)) <= limit:
        async for piece in request.stream():
            size += len(piece)
            if size > limit:
                break
            yield piece
        else:
            return
    raise TooLarge(
        "too_large_body",
        f"The body is larger than {limit:,} bytes. FITYARD_{setting.upper()} sets that limit.",
    )


async def read_body(request: Request) -> bytes:
    return b"".join([piece async for piece in bounded_stream(request, "max_request_bytes")])


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        hint = " JSON has no NaN: send null." if error.doc.startswith("NaN", error.pos) else ""
        raise InvalidInput("invalid_json", f"The body is not JSON: {error}.{hint}") from None


def validated(model: type[M], given: Any) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


class _JsonRequest(Request):
    content: bytes
    parsed: Any

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.parsed


class JsonRoute(APIRoute):
    """Takes a bounded body as JSON whatever its Content-Type, which `curl -d` gets wrong."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
            as_json = _JsonRequest({**request.scope, "headers": headers}, request.receive)
            as_json.content = await read_body(request)
            as_json.parsed = parse_json(as_json.content) if as_json.content else None
            return await handler(as_json)

        return handle if self.body_field else handler


class BareRoute(APIRoute):
    """For an endpoint that takes only the request: its parameters are declared for the docs, and
    FastAPI's work on them, which takes longer than a prediction, is left out."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def json_response(content: object) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
