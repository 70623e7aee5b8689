"""What the client commands share: uploading, following a job, saving, and how they end."""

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
from typing import IO

import httpx

from service.cli.client import DEFAULT_URL, Client, Json, path_of
from service.cli.failure import Failure, Status, usage
from service.cli.pairs import Query, as_options
from service.cli.terminal import Show, Terminal, command

OPEN = ("queued", "running")
_PIECE = 2**20
_LONG_SECONDS = 8
_WAITS = {
    "queued": "The job waits for a worker. `fityard jobs` shows what is ahead of it.",
    "compiling": "The learners are being compiled, which happens only once.",
}


class Session:
    """Ctrl-C is heeded between requests, so that we always know what the service has made and can
    take it back. A second Ctrl-C ends the command at once."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.out, self.err = Terminal(sys.stdout), Terminal(sys.stderr)
        self.undo = ExitStack()
        """Run at the end, unless the command calls `keep`."""
        self.files = ExitStack()
        self._sources: dict[Path, IO[bytes]] = {}
        self._noted: set[str] = set()
        self._interrupted = self._abandoned = False
        url = os.environ.get("FITYARD_URL") or DEFAULT_URL
        self.api = Client(url, os.environ.get("FITYARD_API_KEY", "").strip(), self._retrying)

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

    def answer(self, document: Json, in_words: Callable[[Terminal, Json], None]) -> None:
        if self.as_json:
            print(json.dumps(document, indent=2))
        else:
            in_words(self.out, document)

    def stored(self, key: Path, query: Query) -> Json:
        if query:
            raise usage(f"--read applies to a file, but {key} is a dataset that is already read.")
        return self.api.get(path_of("datasets", str(key)))

    def upload(self, file: Path, query: Query) -> Json:
        """The dataset, which is deleted at the end unless it is kept."""
        name = "".join(filter(str.isprintable, file.name))[-255:]
        if file not in self._sources:
            self._sources[file] = self.files.enter_context(_rereadable(file))
        with self.err.progress("uploading") as show:
            body = _Body(self._sources[file], show, self._heed)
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

            def take(response: httpx.Response) -> Json:
                whole.seek(0)
                whole.truncate()
                for piece in response.iter_bytes():
                    self._heed()
                    whole.write(piece)
                return {}

            self.api.send("GET", path, take, params=query)
            whole.seek(0)
            if str(output) == "-":
                copyfileobj(whole, sys.stdout.buffer)
            else:
                with output.open("wb") as file:
                    copyfileobj(whole, file)


@contextmanager
def session(as_json: bool) -> Iterator[Session]:
    """Whatever goes wrong ends in one message and an exit code, never in a traceback."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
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


def is_stored(file: Path) -> bool:
    return re.fullmatch(r"ds_\w+", str(file)) is not None and not file.exists()


def require_success(job: Json) -> None:
    if job["status"] == "failed":
        error = job["error"]
        raise Failure(Status.JOB_FAILED, error["code"], f"{job['id']} failed: {error['detail']}")
    if job["status"] == "cancelled":
        raise Failure(Status.JOB_FAILED, "cancelled", f"{job['id']} was cancelled.")


def check_output(output: Path, force: bool, as_json: bool) -> None:
    """Before any work is done, so that none is wasted."""
    if str(output) == "-":
        if as_json:
            raise usage("--json and --output - would both write to standard output.")
    elif output.is_dir():
        raise usage(f"{output} is a folder. Give --output the name of a file.")
    elif output.is_file() and not force:
        raise usage(f"{output} exists. Add --force to replace it, or choose another --output.")
    elif not os.access(output if output.exists() else output.parent, os.W_OK):
        raise usage(f"{output} cannot be written: its folder is missing, or it is read-only.")


def _interrupted(what: str) -> Failure:
    return Failure(Status.INTERRUPTED, "interrupted", f"Interrupted. {what}".strip())


@contextmanager
def _rereadable(file: Path) -> Iterator[IO[bytes]]:
    """A pipe is copied first, since a retry must send the same bytes. `-` is standard input."""
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
        if source.seekable():
            yield source
            return
        copy = stack.enter_context(TemporaryFile())
        deferring = signal.signal(signal.SIGINT, signal.default_int_handler)  # a pipe may not end
        copyfileobj(source, copy)
        signal.signal(signal.SIGINT, deferring)
        yield copy


class _Body:
    """A file's bytes, from its start each time that they are sent."""

    def __init__(self, file: IO[bytes], show: Show, heed: Callable[[], None]) -> None:
        self._file, self._show, self._heed = file, show, heed
        self.size = file.seek(0, os.SEEK_END)

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        for sent in range(0, self.size, _PIECE):
            self._heed()
            self._show(sent / self.size, "uploading")
            wanted = min(_PIECE, self.size - sent)
            piece = self._file.read(wanted)
            if len(piece) < wanted:
                raise usage("The file got shorter while it was being sent.")
            yield piece
        self._show(None, "reading the file")
