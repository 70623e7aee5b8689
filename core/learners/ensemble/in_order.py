"""Taking up members' results in the members' order, whichever thread finishes first."""

from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class InOrder(Generic[T]):
    """Calls `take` on results 0, 1, 2 and so on, one at a time. Only an early one is held."""

    def __init__(self, take: Callable[[T], None]) -> None:
        self._take, self._lock, self._next = take, Lock(), 0
        self._early: dict[int, T] = {}

    def put(self, index: int, result: T) -> None:
        with self._lock:
            self._early[index] = result
            while self._next in self._early:
                self._take(self._early.pop(self._next))
                self._next += 1
