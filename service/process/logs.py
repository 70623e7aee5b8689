"""The log: a JSON object a line, or text on a terminal.

Exceptions, warnings and libraries quote the values that they stumble on, and those may be a user's
rows or a secret. So of these the log keeps the kind and the place, and not the words.
"""

import json
import logging
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

log = logging.getLogger("fityard")
context: ContextVar[Mapping[str, object]] = ContextVar("log", default=MappingProxyType({}))

_TRUSTED = ("fityard", "uvicorn", "dbos")
"""Loggers whose messages hold nothing that a user sent. DBOS is only ever given ids."""


@contextmanager
def log_fields(**fields: object) -> Iterator[None]:
    """Add fields, such as `job`, to whatever this thread or task logs within the block."""
    token = context.set({**context.get(), **fields})
    try:
        yield
    finally:
        context.reset(token)


def configure_logs(level: str, quoting: bool) -> None:
    """Send all that this process has to say, uncaught exceptions included, through one handler."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(sys.stderr.isatty(), quoting))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds a handler of its own
    log.setLevel(level.upper())

    def uncaught(error: BaseException | None) -> None:
        if not isinstance(error, SystemExit):
            log.error("An exception was not caught.", exc_info=error)

    def warned(message: object, category: type, filename: str, lineno: int, *_: Any) -> None:
        words = f": {message}" if quoting else ""
        log.warning("%s at %s:%d%s", category.__name__, filename, lineno, words)

    sys.excepthook = lambda _kind, error, _trace: uncaught(error)
    sys.unraisablehook = lambda event: uncaught(event.exc_value)
    threading.excepthook = lambda event: uncaught(event.exc_value)
    warnings.showwarning = warned  # type: ignore[assignment]


class _Lines(logging.Formatter):
    def __init__(self, as_text: bool, quoting: bool) -> None:
        super().__init__()
        self._as_text, self._quoting = as_text, quoting

    def format(self, record: logging.LogRecord) -> str:
        trusted = self._quoting or record.name.partition(".")[0] in _TRUSTED
        message = record.getMessage() if trusted else f"{record.pathname}:{record.lineno} logged."
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {**context.get(), **getattr(record, "fields", {})}
        error = record.exc_info and record.exc_info[1]
        trace = {"exception": self._trace(error)} if error else {}
        if self._as_text:
            pairs = [f"{name}={json.dumps(value, default=str)}" for name, value in fields.items()]
            return "\n".join([" ".join([time, record.levelname, message, *pairs]), *trace.values()])
        head = {"time": time, "level": record.levelname.lower(), "message": message}
        return json.dumps({**head, **fields, "pid": record.process, **trace}, default=str)

    def _trace(self, error: BaseException) -> str:
        if self._quoting:
            return "".join(traceback.format_exception(error)).rstrip()
        return "\n".join(_wordless(error, set()))


def _wordless(error: BaseException, seen: set[int]) -> Iterator[str]:
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (error.__cause__ or error.__context__, *members):
        if cause and id(cause) not in seen:
            yield from _wordless(cause, seen)
    yield "Traceback (most recent call last):"
    yield from (frame.rstrip() for frame in traceback.format_tb(error.__traceback__))
    if isinstance(error, ImportError | NameError):  # these name only code
        yield f"{type(error).__name__}: {error}"
    elif isinstance(error, OSError):
        yield f"{type(error).__name__}: {error.strerror}"
    else:
        yield type(error).__name__
