"""The door: a key that allows the request or, without keys, proof that it comes from here."""

import re
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from core.errors import FityardError
from service.errors import Forbidden, Unauthorized
from service.process.access import is_loopback
from service.web.keyring import Keyring
from service.web.problems import problem_of
from service.web.scopes import scopes_for

_PROXIED = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"])


class Guard:
    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self.app, self.keyring = app, keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http" and (needed := scopes_for(scope["method"], scope["path"])):
            keyed = self.keyring.required
            if refusal := self._check_key(scope, needed) if keyed else _check_sender(scope):
                answer = problem_of(refusal, scope["path"])
        await answer(scope, receive, send)

    def _check_key(self, scope: Scope, needed: tuple[str, ...]) -> FityardError | None:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        grant = self.keyring.known(given.strip()) if scheme.lower() == b"bearer" else None
        if grant is None:
            fault = "The API key is wrong, or was revoked" if given else "An API key is needed"
            return Unauthorized("unauthorized", f"{fault}. Send it as 'Authorization: Bearer KEY'.")
        scope["state"]["key"] = grant.id
        if grant.scopes.isdisjoint(needed):
            return Forbidden(
                "insufficient_scope",
                f"This request needs a key with the scope {' or '.join(needed)}, and this key has "
                f"{' and '.join(sorted(grant.scopes))}.",
            )
        return None


def _check_sender(scope: Scope) -> FityardError | None:
    """A page elsewhere shows in Origin or, if it has pointed its own name at us, in Host."""
    headers = dict(scope["headers"])
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if _is_here(host) and origin in (None, b"http://" + host) and _PROXIED.isdisjoint(headers):
        return None
    return Forbidden(
        "foreign_request",
        "Without a key, only requests addressed to localhost or a loopback address are answered, "
        "and none from other web pages or through a proxy. Set FITYARD_API_KEY, or run "
        "`fityard keys create`.",
    )


@lru_cache(maxsize=16)
def _is_here(host: bytes) -> bool:
    return is_loopback(re.sub(r":\d+$", "", host.decode("latin-1")))
