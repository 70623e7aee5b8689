"""What the guard, the request id and the metrics add to each prediction, without the network."""

import asyncio
from argparse import Namespace
from collections import defaultdict
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from benchmarks.race import best_of, heading, line
from service.store.migrate import opened
from service.web.guard import Guard
from service.web.keyring import Keyring
from service.web.observer import Observer, Tally

_REQUESTS = 5000
_ROUTE = SimpleNamespace(path="/v1/models/{ref}/predict")
_HEADERS = [
    (b"host", b"127.0.0.1:8000"),
    (b"accept", b"*/*"),
    (b"user-agent", b"benchmark"),
    (b"content-type", b"application/json"),
    (b"content-length", b"120"),
    (b"authorization", b"Bearer key"),
]


def run(options: Namespace) -> None:
    print("\n### The door\n")
    heading(["Added to a prediction", "Microseconds"])
    with TemporaryDirectory() as home, opened(f"sqlite:///{home}/fityard.db") as db:
        bare = _seconds(_answer, options)
        for name, key in (("On loopback, without a key", None), ("With a key", "key")):
            door = Observer(Guard(_answer, Keyring(db, key, exposed=False)), defaultdict(Tally))
            line([name, f"{(_seconds(door, options) - bare) * 1e6:.1f}"])


async def _answer(scope: Scope, _receive: Receive, send: Send) -> None:
    scope["route"] = _ROUTE
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"{}"})


def _seconds(app: ASGIApp, options: Namespace) -> float:
    async def send(message: Message) -> None:
        if message.get("status", 200) != 200:
            raise RuntimeError("The request was refused.")

    async def requests() -> None:
        request = {"type": "http", "method": "POST", "path": "/v1/models/churn/predict"}
        for _ in range(_REQUESTS):
            await app({**request, "headers": _HEADERS, "state": {}}, asyncio.Future, send)

    return best_of(lambda: asyncio.run(requests()), options.seconds)[0] / _REQUESTS
