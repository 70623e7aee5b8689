"""The `fityard` command as tests run it: quickly in this process, or in a terminal of its own."""

import json
import os
import pty
import re
import subprocess
import termios
from contextlib import suppress
from threading import Thread

import pytest
from typer.testing import CliRunner

from service.cli import main
from tests.service.support import FITYARD, environment, until

on_sqlite = pytest.mark.parametrize("server", ["sqlite"], indirect=True)
"""For tests of clients, which cannot tell one database from another."""

_STYLE = re.compile(r"\x1b\[[\d;?]*[mKAhl]")


def fityard(url, *arguments, status=0, stdin=None, **settings):
    variables = {"FITYARD_URL": url, "FITYARD_API_KEY": None}
    variables |= {f"FITYARD_{name.upper()}": str(value) for name, value in settings.items()}
    done = CliRunner().invoke(
        main, list(map(str, arguments)), stdin, variables, catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return done


def as_json(url, *arguments, **options):
    return json.loads(fityard(url, *arguments, "--json", **options).stdout)


class InTerminal:
    """The real command, in a pseudo-terminal of 80 columns."""

    def __init__(self, url, folder, *arguments, **settings):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        variables = environment(folder, url=url, **settings) | {"TERM": "xterm", "PYTHONUTF8": "1"}
        for name in ("COLUMNS", "NO_COLOR"):
            variables.pop(name, None)
        self.process = subprocess.Popen(
            [FITYARD, *map(str, arguments)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env=variables,
        )
        os.close(theirs)
        self._written = bytearray()
        self._reader = Thread(target=self._read, args=(ours,), daemon=True)
        self._reader.start()

    def _read(self, handle):
        with suppress(OSError):  # how Linux says that the other end has closed
            while piece := os.read(handle, 4096):
                self._written += piece
        os.close(handle)

    @property
    def raw(self):
        return self._written.decode(errors="replace")

    @property
    def lines(self):
        """Without the colours and cursor moves that a well-behaved program uses."""
        return re.split(r"[\r\n]+", _STYLE.sub("", self.raw))

    def shows(self, text):
        until(lambda: text in self.raw)

    def wait(self):
        try:
            return self.process.wait(120)
        finally:
            self.process.kill()
            self._reader.join()
