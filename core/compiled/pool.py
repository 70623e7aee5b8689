"""The threads that kernels run on."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Condition
from typing import TypeVar

T = TypeVar("T")


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="kernel")


def drain(work: Callable[[T], Iterable[T]], items: Iterable[T], threads: int) -> None:
    """Call `work` on every item, and on every item that it returns, on up to `threads` threads.

    The caller's thread takes part and the others come from one shared pool, so nested calls
    neither exceed `threads` nor wait for each other. The first error stops the rest.
    """
    waiting = deque(items)
    errors: list[BaseException] = []
    changed = Condition()
    busy = helping = 0

    def serve() -> None:
        """Work until nothing waits. Entered and left with `changed` held."""
        nonlocal busy, helping
        while waiting and not errors:
            item = waiting.popleft()
            busy += 1
            while helping < min(threads - 1, len(waiting)):
                helping += 1
                _helpers(threads - 1).submit(help_out)
            changed.release()
            try:
                more = list(work(item))
            except BaseException as error:
                more = []
                errors.append(error)
            changed.acquire()
            busy -= 1
            waiting.extend(more)
            changed.notify()

    def help_out() -> None:
        nonlocal helping
        with changed:
            serve()
            helping -= 1

    with changed:
        serve()
        while busy:
            changed.wait()
            serve()
    if errors:
        raise errors[0]
