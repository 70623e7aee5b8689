"""The door: the API key or, without one, proof that no foreign web page sent the request."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from core.errors import FityardError
from service.errors import Forbidden, Unauthorized
from service.web.problems import problem_of

DOCS_FILES = "/docs/files"
_PUBLIC = re.compile(rf"/|/health/\w+|/docs|/openapi\.json|{DOCS_FILES}/[\w.-]+")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http" and not _PUBLIC.fullmatch(scope["path"]):
            headers = Headers(scope=scope)
            if refusal := _check_key(headers, self.key) if self.key else _check_sender(headers):
                answer = problem_of(refusal)
        await answer(scope, receive, send)


def _check_key(headers: Headers, key: str) -> FityardError | None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    sent = given.strip().encode("latin-1")  # the bytes as they came
    if scheme.lower() == "bearer" and hmac.compare_digest(sent, key.encode()):
        return None
    fault = "The API key is wrong" if given else "An API key is needed"
    return Unauthorized("unauthorized", f"{fault}. Send it as 'Authorization: Bearer KEY'.")


def _check_sender(headers: Headers) -> FityardError | None:
    """A page elsewhere shows in Origin or, if it has pointed its own name at us, in Host."""
    host, origin = headers.get("host", "localhost"), headers.get("origin")
    if is_loopback(re.sub(r":\d+$", "", host)) and origin in (None, f"http://{host}"):
        return None
    return Forbidden(
        "foreign_request",
        "Without FITYARD_API_KEY, only requests addressed to localhost or a loopback address are "
        "answered, and none from other web pages.",
    )
