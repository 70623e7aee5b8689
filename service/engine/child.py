"""The program that a child process runs: one request at a time, as JSON over a socket."""

import gc
import os
import pkgutil
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

import orjson
from sqlalchemy.exc import OperationalError

from core.errors import FityardError, TooLarge
from service.errors import Crashed, unavailable
from service.process.logs import configure_logs, context, log
from service.process.startup import prepare_process

Message = dict[str, Any]
Tell = Callable[[Message], None]
Handler = Callable[[Message, Tell], Message]
"""Answers a request, and may tell its parent how it is going."""


_SWOLLEN_BYTES = 1 << 29
_REST_SECONDS = 10
"""Memory goes back after so long without a task; at once if the child is swollen."""


def main(parent: Connection, start: str) -> None:
    """`start` names the function that makes the handler from the first message, the settings."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to all; the parent handles it
    inbox: SimpleQueue[Message] = SimpleQueue()
    Thread(target=_listen, args=(parent, inbox), daemon=True).start()

    def send(**message: object) -> None:
        parent.send_bytes(orjson.dumps(message))

    prepare_process(is_child=True)
    from service.process import memory  # these load NumPy
    from service.settings import Settings

    settings = Settings.model_validate(inbox.get())
    configure_logs(settings.log_level, settings.log_exception_text)
    handler: Handler = pkgutil.resolve_name(start)(settings)
    gc.freeze()
    while True:
        if memory.held() > _SWOLLEN_BYTES and not memory.kept:
            memory.give_back()
        try:
            request = inbox.get(timeout=_REST_SECONDS)
        except Empty:
            memory.give_back()
            request = inbox.get()
        context.set(request.pop("log"))
        try:
            send(answer=handler(request, lambda news: send(news=news)))
        except Exception as error:
            known = _as_known(error)
            send(error=[type(known).__name__, known.code, known.detail])


def _listen(parent: Connection, inbox: SimpleQueue[Message]) -> None:
    """The socket closes when the parent dies, however it dies; the child then ends at once."""
    try:
        while True:
            inbox.put(orjson.loads(parent.recv_bytes()))
    finally:
        os._exit(0)


def _as_known(error: Exception) -> FityardError:
    if isinstance(error, FityardError):
        return error
    if isinstance(error, MemoryError):
        return TooLarge("out_of_memory", "The work needs more memory than the machine has free.")
    if isinstance(error, OperationalError):
        log.warning("The database does not answer: %s", error.orig)
        return unavailable()
    log.error("A child process met a fault.", exc_info=error)
    return Crashed("internal_error", f"{type(error).__name__} was raised; the log has the details.")


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), sys.argv[2])
