"""Work that a process does over and over in the background."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from sqlalchemy.exc import DBAPIError

from service.process.logs import log


def survive(chore: Callable[[], None], aloud: bool = True) -> bool:
    """Do `chore`, and say whether it worked."""
    try:
        chore()
    except Exception as error:
        if aloud and isinstance(error, DBAPIError):
            log.warning("The database does not answer: %s", error.orig)
        elif aloud:
            log.exception("A chore failed, and will be tried again.")
        return False
    return True


@contextmanager
def every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    """Do `chore` on a thread of its own until the block is left. It is tried again if it fails."""
    stop = Event()

    def repeat() -> None:
        worked = True
        while not stop.wait(seconds):
            worked = survive(chore, aloud=worked)

    Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
