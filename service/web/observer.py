"""Gives each request an id, counts and times it, and logs it. Plain ASGI, since it is on the
path of every prediction."""

import logging
import re
from functools import cache
from random import getrandbits
from time import perf_counter

from prometheus_client import Counter, Histogram, disable_created_metrics
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.process.logs import context, log
from service.web.problems import problem
from service.web.scopes import scopes_for

_ID = re.compile(rb"[\w.:/+=-]{1,128}")
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 300)
_LABELS = ("method", "route")
REQUESTS = Counter("fityard_http_requests", "Requests answered.", (*_LABELS, "status"))
LATENCY = Histogram(
    "fityard_http_request_duration_seconds", "Time to answer.", _LABELS, buckets=_BUCKETS
)
disable_created_metrics()  # type: ignore[no-untyped-call]


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = perf_counter()
        given = dict(scope["headers"]).get(b"x-request-id")
        request = given.decode() if given and _ID.fullmatch(given) else f"req_{getrandbits(64):x}"
        head: Message = {}

        async def stamp(message: Message) -> None:
            nonlocal head
            if not head:
                head = message
                head["headers"] = [*head.get("headers", ()), (b"x-request-id", request.encode())]
            await send(message)

        token = context.set({"request": request})
        try:
            await self.app(scope, receive, stamp)
        except Exception:
            log.exception("A request met a fault.")
            if not head:
                detail = f"Fityard failed; its log has the details, under the request id {request}."
                await problem(scope["path"], 500, "internal_error", detail)(scope, receive, stamp)
        finally:
            self._note(scope, head, perf_counter() - started)
            context.reset(token)

    def _note(self, scope: Scope, head: Message, seconds: float) -> None:
        """A request that the guard refused, or that matched nothing, has the route `none`."""
        method, status = scope["method"], head.get("status", 500)
        route = getattr(scope.get("route"), "path", "none")
        requests, latency, level = _accounts(method, route, status)
        requests.inc()
        latency.observe(seconds)
        if log.isEnabledFor(level):
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "seconds": round(seconds, 6),
            }
            if status < 400:  # or it may hold anything that was typed
                fields["path"] = scope["path"]
            if status in (201, 202) and (made := dict(head["headers"]).get(b"location")):
                fields["made"] = made.decode().rpartition("/")[2]
            if "key" in scope["state"]:
                fields["key"] = scope["state"]["key"]
            log.log(level, "A request was answered.", extra={"fields": fields})


@cache
def _accounts(method: str, route: str, status: int) -> tuple[Counter, Histogram, int]:
    """Where such a request is counted and timed, and the level at which it is logged.

    Predictions and probes are too many to log, and a line would cost as much as they do.
    """
    routine = route == "/metrics" or scopes_for(method, route)[:1] in ((), ("predict",))
    level = logging.DEBUG if routine and status < 400 else logging.INFO
    return REQUESTS.labels(method, route, status), LATENCY.labels(method, route), level
