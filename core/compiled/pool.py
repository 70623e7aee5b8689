"""The threads that kernels run on."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from threading import Condition
from typing import Generic, TypeVar

T = TypeVar("T")


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="kernel")


def drain(work: Callable[[T], Iterable[T]], items: Iterable[T], threads: int) -> None:
    """Call `work` on every item, and on every item that it returns, on up to `threads` threads.

    The caller's thread takes part and the others come from one shared pool, so nested calls
    neither exceed `threads` nor wait for each other. The first error stops the rest.
    """
    _Drain(work, deque(items), threads - 1).lead()


@dataclass
class _Drain(Generic[T]):
    work: Callable[[T], Iterable[T]]
    waiting: deque[T]
    helpers: int
    helping: int = 0
    busy: int = 0
    error: BaseException | None = None
    changed: Condition = field(default_factory=Condition)

    def lead(self) -> None:
        with self.changed:
            self._serve()
            while self.busy:
                self.changed.wait()
                self._serve()
        if self.error:
            raise self.error

    def _help(self) -> None:
        with self.changed:
            self._serve()
            self.helping -= 1

    def _serve(self) -> None:
        """Work until nothing waits. Entered and left with `changed` held."""
        while self.waiting and not self.error:
            item = self.waiting.popleft()
            self.busy += 1
            while self.helping < min(self.helpers, len(self.waiting)):
                self.helping += 1
                _helpers(self.helpers).submit(self._help)
            self.changed.release()
            try:
                more = list(self.work(item))
            except BaseException as error:
                more, self.error = [], self.error or error
            self.changed.acquire()
            self.busy -= 1
            self.waiting.extend(more)
            self.changed.notify()
