"""What the client commands share: uploading, following a job, saving, and how they end."""

import atexit
import gc
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from io import TextIOWrapper
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from service.cli.failure import Failure, Status, usage
from service.cli.files import Body, rereadable
from service.cli.pairs import Json, Query, as_options, path_of
from service.cli.quoting import command

if TYPE_CHECKING:
    from service.cli.terminal import Terminal

OPEN = ("queued", "running")
_LONG_SECONDS = 8
_WAITS = {
    "queued": "The job waits for a worker. `fityard jobs` shows what is ahead of it.",
    "compiling": "The learners are being compiled, which happens only once.",
}


class Session:
    """Ctrl-C is heeded between requests, so that we always know what the service has made and can
    take it back. A second Ctrl-C ends the command at once."""

    def __init__(self, as_json: bool) -> None:
        from service.cli.client import Client  # httpx and rich, which `--help` is spared
        from service.cli.terminal import Terminal

        self.as_json = as_json
        self.out, self.err = Terminal(sys.stdout), Terminal(sys.stderr)
        self.undo = ExitStack()
        """Run at the end, unless the command calls `keep`."""
        self.files = ExitStack()
        self._sources: dict[Path, IO[bytes]] = {}
        self._noted: set[str] = set()
        self._interrupted = self._abandoned = False
        key = os.environ.get("FITYARD_API_KEY", "").strip()
        self.api = Client(os.environ.get("FITYARD_URL"), key, self._retrying)

    def interrupt(self, *_: object) -> None:
        self._interrupted = True
        signal.signal(signal.SIGINT, self._abandon)

    def _abandon(self, *_: object) -> None:
        self._abandoned = True
        raise _interrupted("The service may keep the upload, and go on with the job.")

    def _heed(self) -> None:
        if self._interrupted:
            self._interrupted = False
            raise KeyboardInterrupt

    def _retrying(self) -> None:
        self._heed()
        self._note("The service is away or busy. Trying again ...")

    def _note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.err.say(text, "yellow")

    def keep(self) -> None:
        self.undo.pop_all()

    def discard_at_end(self, kind: str, key: str) -> None:
        def discard() -> None:
            if self._abandoned:
                return
            try:
                self.api.delete(path_of(kind, key))
            except Failure as failure:
                if self._abandoned:
                    raise
                if not failure.code.endswith("_not_found"):
                    self.err.say(f"{key} could not be deleted: {failure.detail}", "yellow")

        self.undo.callback(discard)

    def answer(self, document: Json, in_words: Callable[["Terminal", Json], None]) -> None:
        if self.as_json:
            print(json.dumps(document, indent=2))
        else:
            in_words(self.out, document)

    def stored(self, key: Path, query: Query) -> Json | None:
        """The dataset, if what was given as a file is the id of one."""
        if not re.fullmatch(r"ds_\w+", str(key)) or key.exists():
            return None
        if query:
            raise usage(f"--read applies to a file, but {key} is a dataset that is already read.")
        return self.api.get(path_of("datasets", str(key)))

    def upload(self, file: Path, query: Query) -> Json:
        """The dataset, which is deleted at the end unless it is kept."""
        name = "".join(filter(str.isprintable, file.name))[-255:]
        if file not in self._sources:
            self._sources[file] = self.files.enter_context(rereadable(file))
        with self.err.progress("uploading") as show:
            body = Body(self._sources[file], show, self._heed)
            dataset = self.api.post(
                "/datasets",
                params={"name": name or "untitled", **query},
                content=body,
                headers={"Content-Length": str(body.size)},
            )
        self.discard_at_end("datasets", dataset["id"])
        self._heed()
        return dataset

    def follow(self, job: Json, cancel: bool) -> Json:
        """The job once it is final. With `cancel`, Ctrl-C stops the job too."""
        path, again = path_of("jobs", job["id"]), command("jobs", job["id"], "--wait")
        try:
            with self.err.progress(job["status"]) as show:
                while job["status"] in OPEN:
                    self._heed()
                    stage = job["progress"]["stage"]
                    show(None if stage in _WAITS else job["progress"]["fraction"], stage)
                    if stage in _WAITS and job["timings"]["total"] > _LONG_SECONDS:
                        self._note(_WAITS[stage])
                    # Less often as it goes on, since each look is a line in the service's log.
                    job = self.api.get(path, wait=min(max(job["timings"]["total"] / 10, 0.25), 1))
        except Failure as failure:
            if failure.status == Status.UNREACHABLE:
                self.keep()
                self.err.verbatim(f"The job goes on when the service is back: {again}")
            raise
        except KeyboardInterrupt:
            if not cancel:
                raise _interrupted(f"The job goes on: {again}") from None
            try:
                self.api.post(f"{path}/cancel")
            except Failure as failure:
                if failure.code == "job_final":  # it has just ended, so there is nothing to lose
                    return self.api.get(path)
                self.keep()
                raise _interrupted(f"The job could not be cancelled: {again}") from None
            raise _interrupted(f"The job {job['id']} is cancelled.") from None
        return job

    def save(self, path: str, output: Path, **query: str) -> None:
        """`output` is touched only once all has arrived. `-` is standard output."""
        with TemporaryFile() as whole:
            self.api.download(path, whole, self._heed, **query)
            whole.seek(0)
            if str(output) == "-":
                copyfileobj(whole, sys.stdout.buffer)
            else:
                with output.open("wb") as file:
                    copyfileobj(whole, file)


@contextmanager
def session(as_json: bool) -> Iterator[Session]:
    """Whatever goes wrong ends in one message and an exit code, never in a traceback."""
    from service.cli.terminal import Terminal

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # collecting every import as Python ends takes a sixth of a command
    handler = signal.getsignal(signal.SIGINT)
    try:
        made = Session(as_json)
        signal.signal(signal.SIGINT, made.interrupt)
        with closing(made.api), made.files, made.undo:
            yield made
        return
    except Failure as error:
        failure = error
    except KeyboardInterrupt:
        failure = _interrupted("")
    except BrokenPipeError:
        raise  # as under `| head`, which typer ends quietly
    except OSError as error:
        failure = usage(f"{error.filename or 'A file'}: {error.strerror}.")
    except UnicodeEncodeError:
        failure = usage("An argument is not text in UTF-8.")
    finally:
        signal.signal(signal.SIGINT, handler)
    detail = failure.detail if failure.status == Status.USAGE else as_options(failure.detail)
    if as_json:
        print(json.dumps({"error": {"code": failure.code, "detail": detail}}, indent=2))
    err = Terminal(sys.stderr)
    (err.verbatim if ": fityard " in detail else err.say)(detail, "red")
    sys.exit(failure.status)


def require_success(job: Json) -> None:
    if job["status"] == "failed":
        error = job["error"]
        raise Failure(Status.JOB_FAILED, error["code"], f"{job['id']} failed: {error['detail']}")
    if job["status"] == "cancelled":
        raise Failure(Status.JOB_FAILED, "cancelled", f"{job['id']} was cancelled.")


def _interrupted(what: str) -> Failure:
    return Failure(Status.INTERRUPTED, "interrupted", f"Interrupted. {what}".strip())
