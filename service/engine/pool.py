"""Warm child processes, which may crash, swell or be killed without harm to their parent."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from threading import Condition, Semaphore

import orjson
import psutil

from core.errors import FityardError, TooLarge
from service.engine.child import Message
from service.errors import STATUS, Crashed
from service.process import logs
from service.process.machine import memory_for_work
from service.settings import Settings

Watch = Callable[[Message | None], None]
"""Called with each piece of news from a child, and with None between them. Raising kills it."""

_TICK = 0.05
_ERRORS = {kind.__name__: kind for kind in STATUS}


class Child:
    def __init__(
        self, start: str, settings: Settings, make_room: Callable[["Child"], None] = lambda _: None
    ) -> None:
        """`start` is `module:function`, which takes the settings and returns a handler.

        `make_room` is called after each look at its memory. Raising kills it.
        """
        self.held = 0
        """Its bytes of memory at the last look."""
        self._max_memory, self._make_room = settings.max_memory_bytes, make_room
        self._socket, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "service.engine.child", str(theirs.fileno()), start],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
        self._socket.send_bytes(settings.model_dump_json().encode())

    def ask(self, request: Message, watch: Watch) -> Message:
        """The handler's answer, or the error that it raised, or `Crashed`."""
        try:
            reply = self._exchange(request, watch)
        except (EOFError, ConnectionError):
            raise Crashed("crashed", f"The process {self._cause_of_death()}.") from None
        except BaseException:
            self.kill()
            raise
        if "error" in reply:
            kind, code, detail = reply["error"]
            raise _ERRORS.get(kind, FityardError)(code, detail)
        return dict(reply["answer"])

    def _exchange(self, request: Message, watch: Watch) -> Message:
        self._socket.send_bytes(orjson.dumps({**request, "log": dict(logs.context.get())}))
        while True:
            reply: Message = {"news": None}
            if self._socket.poll(_TICK):
                reply = orjson.loads(self._socket.recv_bytes())
            if "news" not in reply:
                return reply
            watch(reply["news"])
            self.held = self.memory()
            if self.held > self._max_memory:
                raise TooLarge(
                    "out_of_memory",
                    f"The work needs more than {self._max_memory:,} bytes of memory. "
                    "FITYARD_MAX_MEMORY_BYTES sets that limit.",
                )
            self._make_room(self)

    def _cause_of_death(self) -> str:
        code = self.wait()
        if code == -signal.SIGKILL:
            return "was killed, perhaps for want of memory"
        return f"died ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()
        self.wait()

    def wait(self) -> int:
        return self._process.wait()

    def close(self) -> None:
        self.kill()
        self._socket.close()


class Pool:
    """Up to `size` children at work, and `warm` of them started ahead of need."""

    def __init__(self, start: str, settings: Settings, size: int, warm: int) -> None:
        self._new, self._warm = partial(Child, start, settings, self._make_room), warm
        self._room = max(settings.max_memory_bytes, memory_for_work())
        self._slots, self._lock = Semaphore(size), Condition()
        self._idle = [self._new() for _ in range(warm)]
        self._busy: set[Child] = set()
        self.closed = False

    @contextmanager
    def child(self) -> Iterator[Child]:
        with self._slots:
            child = self._take()
            try:
                yield child
            finally:
                self._give_back(child)

    def _take(self) -> Child:
        with self._lock:
            if self.closed:
                raise Crashed("shutting_down", "The service is shutting down.")
            while self._idle and not self._idle[0].is_alive():
                self._idle.pop(0).close()
            child = self._idle.pop(0) if self._idle else self._new()
            self._busy.add(child)
            return child

    def _make_room(self, child: Child) -> None:
        """Stop the largest before the system stops them all. Alone it might fit, so it crashes."""
        with self._lock:
            held = [each.held for each in self._busy]
        if sum(held) > self._room and child.held == max(held):
            raise Crashed(
                "out_of_memory",
                f"It was the largest of {len(held)} tasks that together needed more than "
                f"{self._room:,} bytes of memory. Run fewer at once.",
            )

    def _give_back(self, child: Child) -> None:
        with self._lock:
            self._busy.remove(child)
            child.held = 0
            self._lock.notify_all()
            if not self.closed and child.is_alive():
                self._idle.insert(0, child)  # the warmest goes first
            else:
                child.close()
            while not self.closed and len(self._idle) + len(self._busy) < self._warm:
                self._idle.append(self._new())

    def close(self) -> None:
        """Kill every child, and give those who were using one a moment to wind up."""
        with self._lock:
            self.closed = True
            for child in self._busy:
                child.kill()
            while self._idle:
                self._idle.pop().close()
            self._lock.wait_for(lambda: not self._busy, timeout=5)
