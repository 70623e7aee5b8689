"""Gives each request an id, counts and times it, and logs it. Plain ASGI, since it is on the
path of every prediction."""

import logging
import re
import secrets
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.process.logs import context, log
from service.web.problems import internal_error
from service.web.scopes import scopes_for

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 300)
"""Upper bounds, in seconds."""
_ID = re.compile(rb"[\w.:/+=-]{1,128}")


@dataclass(slots=True)
class Tally:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BUCKETS) + 1))
    seconds: float = 0.0


Tallies = defaultdict[tuple[str, str, int], Tally]
"""By method, route template and status. Only the event loop touches them, so they need no lock."""


class Observer:
    def __init__(self, app: ASGIApp, tallies: Tallies) -> None:
        self.app, self.tallies = app, tallies
        self._prefix, self._numbers = secrets.token_hex(6), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = perf_counter()
        given = dict(scope["headers"]).get(b"x-request-id")
        if given and _ID.fullmatch(given):
            request = given.decode()
        else:
            request = f"req_{self._prefix}{next(self._numbers):x}"
        head: Message = {}

        async def stamp(message: Message) -> None:
            nonlocal head
            if not head:
                head = message
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request.encode()),
                ]
            await send(message)

        token = context.set({"request": request})
        try:
            await self.app(scope, receive, stamp)
        except Exception:
            log.exception("A request met a fault.")
            if not head:
                await internal_error(scope["path"], request)(scope, receive, stamp)
        finally:
            self._note(scope, head, perf_counter() - started)
            context.reset(token)

    def _note(self, scope: Scope, head: Message, seconds: float) -> None:
        """A request that the guard refused, or that matched nothing, has the route `none`."""
        method, status = scope["method"], head.get("status", 500)
        route = getattr(scope.get("route"), "path", "none")
        tally = self.tallies[method, route, status]
        tally.counts[bisect_left(BUCKETS, seconds)] += 1
        tally.seconds += seconds
        level = logging.DEBUG if status < 400 and _is_routine(method, route) else logging.INFO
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
def _is_routine(method: str, route: str) -> bool:
    """Predictions and probes are too many to log, and a line would cost as much as they do."""
    return route == "/metrics" or scopes_for(method, route)[:1] in ((), ("predict",))
