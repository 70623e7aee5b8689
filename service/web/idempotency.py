"""The `Idempotency-Key` header, for routes that create something."""

import hashlib
import json
from operator import itemgetter
from typing import Annotated

from fastapi import Depends, Header, Request

from service.store.receipts import Once

_HEADER = Header(
    alias="Idempotency-Key",
    min_length=1,
    max_length=255,
    description="Makes a retry safe. For 24 hours, the same request with the same key gives what "
    "the first one made; a different request gives a 422. Use a new UUID for each.",
)


async def _once(request: Request, key: Annotated[str | None, _HEADER] = None) -> Once:
    """A request is its path, its query but for `wait`, and any JSON body, however it is spaced."""
    if key is None:
        return Once()
    query = [pair for pair in request.query_params.multi_items() if pair[0] != "wait"]
    body = await request.json() if request.scope["route"].body_field else None
    asked = [request.scope["path"], sorted(query, key=itemgetter(0)), body]
    return Once(key=_digest(key), request=_digest(asked))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


Idempotent = Annotated[Once, Depends(_once)]
