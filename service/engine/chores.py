"""Work that a process does over and over in the background."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from sqlalchemy.exc import DBAPIError

from service.process.logs import log


@contextmanager
def every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    """Do `chore` on a thread of its own until the block is left. It is tried again if it fails."""
    stop = Event()

    def repeat() -> None:
        failing = False
        while not stop.wait(seconds):
            try:
                chore()
                failing = False
            except Exception as error:
                if not failing and isinstance(error, DBAPIError):
                    log.warning("The database does not answer: %s", error.orig)
                elif not failing:
                    log.exception("A chore failed, and will be tried again.")
                failing = True

    Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
