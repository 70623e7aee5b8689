"""The user's files: a table that may have to be sent again, and where an answer may be written."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

from service.cli.failure import usage

_PIECE = 2**20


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


@contextmanager
def rereadable(file: Path) -> Iterator[IO[bytes]]:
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


class Body:
    """A file's bytes, from its start each time that they are sent."""

    def __init__(
        self, file: IO[bytes], show: Callable[..., None], heed: Callable[[], None]
    ) -> None:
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
