"""Where a prediction runs, so that no request stalls a smaller one."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response

from core.answers import Answers, Asking
from core.data.encoded import Encoded
from service.models.cache import Served
from service.process.machine import cores
from service.web.requests import read_body

SMALL_BODY = 2**16
"""Bytes that take a fraction of a millisecond to parse."""
_AT_ONCE_SECONDS = 0.001
"""Work that is done on the event loop, because finding a thread would take as long."""
_BRIEF_SECONDS = 0.05
_SHARED_SECONDS = 0.002
"""A model's work from which one more thread gains more than it costs."""
_CELLS_A_PIECE = 8192
_MANY_ROWS = 256


class Work(NamedTuple):
    """A request that has been looked at, but not yet answered."""

    form: str
    rows: int
    asking: Asking
    answer: Callable[[], Response]


Reader = Callable[[Request, Served, bytes], Work]


class _Traffic:
    """One for the process, as its interpreter is."""

    small_until = 0.0


_BRIEF, _LONG = CapacityLimiter(8), CapacityLimiter(2)
"""Lanes of threads, so that brief work waits neither for long work nor for other routes."""
_cores = cache(cores)


async def respond(request: Request, read: Reader, compressed: bool = False) -> Response:
    """Answer at once, or in a lane, by what a like request last took of this model.

    The first of its kind goes to a thread, where it may also have to load kernels.
    """
    served: Served = await request.scope["state"]["models"].serve(request.path_params["ref"])
    body = await read_body(request)
    if compressed or len(body) > SMALL_BODY:
        return await to_thread.run_sync(lambda: read(request, served, body).answer(), limiter=_LONG)
    _Traffic.small_until = time.monotonic() + 1
    work = read(request, served, body)
    kind = (work.form, work.asking.explain, work.asking.interval is None, work.rows.bit_length())

    def timed(clock: Callable[[], float]) -> Response:
        started = clock()
        response = work.answer()
        served.seconds[kind] = clock() - started
        return response

    seconds = served.seconds.get(kind, _BRIEF_SECONDS)
    # Only reading tells how many rows a CSV has, so it is never answered on the event loop.
    if work.form != "csv" and seconds <= _AT_ONCE_SECONDS:
        return timed(time.perf_counter)  # the cheaper clock; if it errs, a thread measures again
    lane = _BRIEF if seconds <= _BRIEF_SECONDS else _LONG
    return await to_thread.run_sync(timed, time.thread_time, limiter=lane)


def answered(served: Served, encoded: Encoded, asking: Asking) -> Answers:
    """A slow model answers many rows on several cores, unless small requests are coming in."""
    if (rows := encoded.inputs.shape[1]) < _MANY_ROWS:
        return served.predictor.answer(encoded, asking)
    worth = 1 + int(rows * served.seconds.get("a row", 0) / _SHARED_SECONDS)
    threads = min(worth, _cores()) if time.monotonic() > _Traffic.small_until else 1
    started = time.thread_time()
    answers = served.predictor.answer(encoded, asking, threads)
    served.seconds["a row"] = (time.thread_time() - started) * threads / rows
    return answers


def give_way() -> None:
    """Let the event loop have the interpreter, which it would otherwise wait 5 ms for.

    That takes time too, so it is done only while small requests are coming in.
    """
    if time.monotonic() < _Traffic.small_until:
        time.sleep(0)


def pieces(rows: int, width: int) -> Iterator[slice]:
    """The rows in runs that are quick to turn into Python objects or out of them; at least one."""
    step = math.ceil(_CELLS_A_PIECE / width)
    yield slice(0, step)
    for start in range(step, rows, step):
        give_way()
        yield slice(start, start + step)
