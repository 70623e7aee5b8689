"""In the API process: stream an upload to disk, and hand it to a child that reads it."""

import fcntl
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from anyio import CapacityLimiter, to_thread
from fastapi import Request

from core.errors import OutOfTime
from service.datasets.child import Upload
from service.datasets.form import receive_form
from service.datasets.schemas import MAX_NAME
from service.engine.child import Message
from service.engine.pool import Pool
from service.settings import Settings
from service.store.database import Database
from service.store.receipts import Once
from service.web.requests import bounded_stream

_READERS = 2


class Uploads:
    """Has children of its own, so that an upload never waits behind training."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._db, self._seconds = db, settings.max_upload_seconds
        self._folder = settings.home / "uploads"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._pool = Pool("service.datasets.child:start", settings, _READERS, warm=1)
        self._turns = CapacityLimiter(_READERS)  # waiting uploads hold none of the routes' threads

    async def hand_over(self, request: Request, task: str, options: Message, once: Once) -> str:
        """The id that `task` gives to the request's file.

        `task` is `module:function`, of the `Upload`, the database and the settings. It runs in a
        child, and calls `upload.once.record` in the transaction that stores its row.
        """
        with NamedTemporaryFile(dir=self._folder) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # until this process lets go of it, or dies
            filename = "".join(filter(str.isprintable, await _receive(request, file)))[-MAX_NAME:]
            file.flush()

            def store() -> str:
                whole = once.with_file(file)
                path = Path(file.name)
                upload = Upload(path=path, filename=filename, options=options, once=whole)
                return whole.create(self._db, lambda: self._ask(task, upload))

            return await to_thread.run_sync(store, limiter=self._turns)

    def _ask(self, task: str, upload: Upload) -> str:
        deadline = time.monotonic() + self._seconds

        def watch(_news: Message | None) -> None:
            if time.monotonic() > deadline:
                raise OutOfTime(
                    "time_limit",
                    f"The file was not read within {self._seconds:g} seconds. "
                    "FITYARD_MAX_UPLOAD_SECONDS sets that limit.",
                )

        message = {"task": task, "upload": upload.model_dump(mode="json")}
        with self._pool.child() as child:
            return str(child.ask(message, watch)["id"])

    def sweep(self) -> None:
        """Delete the files of processes that were killed. A file is locked before it is filled."""
        for left in self._folder.glob("*"):
            with suppress(FileNotFoundError, BlockingIOError), left.open("rb") as file:
                if left.stat().st_size or left.stat().st_mtime < time.time() - 60:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    left.unlink()

    def close(self) -> None:
        self._pool.close()


async def _receive(request: Request, file: IO[bytes]) -> str:
    """Write the body, or its multipart field `file`, to `file`; return any file name given."""
    pieces = bounded_stream(request, "max_upload_bytes")
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await receive_form(request.headers, pieces, file)
    async for piece in pieces:
        file.write(piece)
    return ""
