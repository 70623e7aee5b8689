"""What routes take from a request: the service's parts, and bodies of bounded size."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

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
    limit: int = getattr(request.scope["state"]["settings"], setting)
    size = 0
    if int(header(request, b"content-length") or 0) <= limit:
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
    declared = header(request, b"content-length")
    if declared is None or int(declared) > request.scope["state"]["settings"].max_request_bytes:
        return b"".join([piece async for piece in bounded_stream(request, "max_request_bytes")])
    pieces = []  # the server holds the body to its declared length, and this way is quicker
    while (message := await request.receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise ClientDisconnect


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


def header(request: Request, name: bytes) -> str | None:
    """`request.headers.get` for a name in lower case, in a fifth of the time."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return None


def json_response(content: object) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
