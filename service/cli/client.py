"""Requests to the service. Each can be sent again safely, and is until it gets an answer."""

import ssl
import time
import uuid
from collections.abc import Callable
from typing import IO, Any

import httpx

from service.cli.failure import Failure, Status, usage
from service.cli.keys import saved_key
from service.cli.pairs import Json
from service.process.access import is_loopback

DEFAULT_URL = "http://127.0.0.1:8000"
PATIENCE = 60
"""Seconds for which a service that has answered before may be away, as in a restart."""

_NOT_THERE = (httpx.ConnectError, httpx.ConnectTimeout)
_TRY_AGAIN = (502, 503, 504)
_STATUS = {401: Status.NO_ACCESS, 403: Status.NO_ACCESS}


class Client:
    def __init__(self, url: str | None, key: str | None, on_retry: Callable[[], None]) -> None:
        url = url or DEFAULT_URL
        base = (url if "://" in url else f"http://{url}").rstrip("/")
        self._on_retry = on_retry
        self._answered = False
        try:
            address = httpx.URL(f"{base}/v1")
        except httpx.InvalidURL as error:
            raise usage(f"FITYARD_URL is not an address: {error}.") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise usage(f"FITYARD_URL must look like {DEFAULT_URL}, but is {url}.")
        key = key or saved_key(base)
        if key and not key.isprintable():
            raise usage("FITYARD_API_KEY holds a character that cannot be printed.")
        self._is_local = is_loopback(address.host)
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else {},
            timeout=httpx.Timeout(1000, connect=5),  # the service may read an upload for 900 s
            # Loading the certificates takes longer than most commands. Plain HTTP trusts none.
            verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not self._is_local,  # a proxy cannot reach this machine's loopback
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: Any) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        return self._send("GET", path, _json, params=given)

    def post(self, path: str, **request: Any) -> Json:
        """With a key of its own, so that an answer that is lost makes no second dataset or job."""
        headers = {"Idempotency-Key": str(uuid.uuid4()), **request.pop("headers", {})}
        return self._send("POST", path, _json, headers=headers, **request)

    def delete(self, path: str) -> None:
        self._send("DELETE", path, lambda _: {})

    def download(self, path: str, file: IO[bytes], heed: Callable[[], None], **query: str) -> None:
        def take(response: httpx.Response) -> Json:
            file.truncate(file.seek(0))
            for piece in response.iter_bytes():
                heed()
                file.write(piece)
            return {}

        self._send("GET", path, take, params=query)

    def _send(
        self, method: str, path: str, take: Callable[[httpx.Response], Json], **request: Any
    ) -> Json:
        """`take` reads a good answer. It starts anew if the connection breaks meanwhile."""
        began, pause = None, 0.1
        while True:
            try:
                with self._http.stream(method, path, **request) as response:
                    self._answered = True
                    if response.is_success:
                        return take(response)
                    failure = self._refusal(response)
                if response.status_code not in _TRY_AGAIN and "retry-after" not in response.headers:
                    raise failure
            except httpx.TransportError as error:
                failure = self._unreachable(error)
                if isinstance(error, _NOT_THERE) and not self._answered:
                    raise failure from None
            if began is None:
                began = time.monotonic()
            elif time.monotonic() - began > (PATIENCE if self._answered else 1):
                self._answered = False  # so that cleaning up does not wait as long again
                raise failure
            else:
                self._on_retry()
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _refusal(self, response: httpx.Response) -> Failure:
        problem = _json(response) if "json" in response.headers.get("content-type", "") else {}
        if "code" not in problem:
            return _stranger(response)
        usual = Status.UNREACHABLE if response.is_server_error else Status.REFUSED
        detail = problem["detail"]
        if response.status_code == 401:
            fault = "refuses the key" if "authorization" in self._http.headers else "needs a key"
            detail = f"The service {fault}. Set FITYARD_API_KEY to one of its keys."
        return Failure(_STATUS.get(response.status_code, usual), problem["code"], detail)

    def _unreachable(self, error: httpx.TransportError) -> Failure:
        where = self._http.base_url.netloc.decode()
        if self._is_local and isinstance(error, _NOT_THERE) and "SSL" not in str(error):
            port = self._http.base_url.port or 80
            start = "fityard serve" + (f" --port {port}" if port != 8000 else "")
            detail = f"Nothing runs at {where}. Start it with: {start}"
        else:
            reason = str(error).rstrip(".") or type(error).__name__
            detail = f"No answer from {where} ({reason}). Check FITYARD_URL and `fityard serve`."
        return Failure(Status.UNREACHABLE, "unreachable", detail)


def _json(response: httpx.Response) -> Json:
    response.read()
    try:
        return dict(response.json())
    except (ValueError, TypeError):
        raise _stranger(response) from None


def _stranger(response: httpx.Response) -> Failure:
    return Failure(
        Status.UNREACHABLE,
        "not_fityard",
        f"What answers at {response.url.netloc.decode()} (HTTP {response.status_code}) is not "
        "Fityard. Check FITYARD_URL.",
    )
