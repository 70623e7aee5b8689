"""In the API process: stream an upload to disk, and hand it to a child that reads it."""

import time
from contextlib import suppress
from tempfile import NamedTemporaryFile
from typing import IO

from anyio import CapacityLimiter, to_thread
from fastapi import Request

from core.errors import OutOfTime
from service.datasets.form import receive_form
from service.datasets.schemas import MAX_NAME, UploadOptions
from service.engine.child import Message
from service.engine.children import Pool
from service.settings import Settings
from service.web.requests import bounded_stream

_READERS = 2
_ABANDONED_SECONDS = 86_400


class Uploads:
    """Has children of its own, so that an upload never waits behind training."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.max_upload_seconds
        self._folder = settings.home / "uploads"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for left in self._folder.iterdir():  # by a process that was killed
            with suppress(FileNotFoundError):
                if left.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    left.unlink()
        self._pool = Pool("service.datasets.ingest:start", settings, _READERS, warm=1)
        self._turns = CapacityLimiter(_READERS)  # waiting uploads hold none of the routes' threads

    async def accept(self, request: Request, options: UploadOptions) -> str:
        """The new dataset's id."""
        with NamedTemporaryFile(dir=self._folder) as file:
            filename = await _receive(request, file)
            file.flush()
            printable = "".join(filter(str.isprintable, filename))[-MAX_NAME:]
            message = {
                "path": file.name,
                "name": options.name or printable or "untitled",
                "options": options.model_dump(exclude={"name"}),
            }
            return await to_thread.run_sync(self._read, message, limiter=self._turns)

    def _read(self, message: Message) -> str:
        deadline = time.monotonic() + self._seconds

        def watch(_news: Message | None) -> None:
            if time.monotonic() > deadline:
                raise OutOfTime(
                    "time_limit",
                    f"The file was not read within {self._seconds:g} seconds. "
                    "FITYARD_MAX_UPLOAD_SECONDS sets that limit.",
                )

        with self._pool.child() as child:
            return str(child.ask(message, watch)["id"])

    def close(self) -> None:
        self._pool.close()


async def _receive(request: Request, file: IO[bytes]) -> str:
    """Write the body, or its multipart field `file`, to `file`; return any file name given."""
    pieces = bounded_stream(request, "max_upload_bytes")
    content_type = request.headers.get("content-type", "")
    if content_type.lower().startswith("multipart/form-data"):
        return await receive_form(content_type, pieces, file)
    async for piece in pieces:
        file.write(piece)
    return ""
