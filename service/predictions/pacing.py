"""Where a prediction runs, so that no request stalls a smaller one, and how large it may be."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from anyio import CapacityLimiter, to_thread
from anyio.lowlevel import RunVar
from fastapi import Request, Response

from core.answers import Answers, Asking
from core.data.encoded import Encoded
from core.errors import TooLarge
from service.models.cache import Served
from service.process.machine import cores
from service.settings import Settings
from service.web.requests import read_body

SMALL_BODY = 2**16
"""Bytes that take a fraction of a millisecond to parse."""
_AT_ONCE_SECONDS = 0.001
"""Work that is done on the event loop, because finding a thread would take as long."""
_BRIEF_SECONDS = 0.05
_SHARED_SECONDS = 0.002
"""A model's work from which a second thread gains more than it costs."""
_CELLS_A_PIECE = 8192
_MANY_ROWS = 256


class Work(NamedTuple):
    """A request that has been looked at, but not yet answered."""

    form: str
    rows: int
    explain: bool
    answer: Callable[[], Response]
    at_once: bool = True
    """Whether `rows` is sure enough for the event loop to take the work."""


Reader = Callable[[Request, Served, bytes], Work]


class _Lanes(NamedTuple):
    """Threads of their own, so that brief work waits neither for long work nor for other routes."""

    brief: CapacityLimiter
    long: CapacityLimiter


class _Traffic:
    """One for the process, as its interpreter is."""

    small_until = 0.0


_LANES: RunVar[_Lanes] = RunVar("lanes")
_cores = cache(cores)


async def respond(request: Request, read: Reader, compressed: bool = False) -> Response:
    """Answer at once, or in a lane, by what a like request last took of this model.

    The first of its kind goes to a thread, where it may also have to load kernels.
    """
    state = request.scope["state"]
    served: Served = await state["models"].serve(request.path_params["ref"])
    state["model"] = served.id
    body = await read_body(request)
    if compressed or len(body) > SMALL_BODY:
        return await to_thread.run_sync(
            lambda: read(request, served, body).answer(), limiter=_lanes().long
        )
    _Traffic.small_until = time.monotonic() + 1
    work = read(request, served, body)
    kind = (work.form, work.explain, work.rows.bit_length())

    def timed(clock: Callable[[], float]) -> Response:
        started = clock()
        response = work.answer()
        served.seconds[kind] = clock() - started
        return response

    seconds = served.seconds.get(kind, _BRIEF_SECONDS)
    if work.at_once and seconds <= _AT_ONCE_SECONDS:
        return timed(time.perf_counter)  # the cheaper clock; if it errs, a thread measures again
    lanes = _lanes()
    return await to_thread.run_sync(
        timed, time.thread_time, limiter=lanes.brief if seconds <= _BRIEF_SECONDS else lanes.long
    )


def _lanes() -> _Lanes:
    if (lanes := _LANES.get(None)) is None:
        _LANES.set(lanes := _Lanes(CapacityLimiter(8), CapacityLimiter(2)))
    return lanes


def answered(served: Served, encoded: Encoded, asking: Asking) -> Answers:
    """A slow model answers many rows on every core, unless small requests are coming in."""
    if (rows := encoded.inputs.shape[1]) < _MANY_ROWS:
        return served.predictor.answer(encoded, asking)
    is_slow = rows * served.seconds.get("a row", 0) > _SHARED_SECONDS
    threads = _cores() if is_slow and time.monotonic() > _Traffic.small_until else 1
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


def pieces(rows: int, width: float) -> Iterator[slice]:
    """The rows in runs that are quick to turn into Python objects or out of them; at least one."""
    step = math.ceil(_CELLS_A_PIECE / width)
    yield slice(0, step)
    for start in range(step, rows, step):
        give_way()
        yield slice(start, start + step)


def most_rows(served: Served, settings: Settings) -> int:
    shape = served.predictor.schema.shape
    by_cells = settings.max_predict_cells // (shape.inputs + shape.outputs)
    return min(settings.max_predict_rows, by_cells)


def admit(request: Request, served: Served, rows: int, asking: Asking | None = None) -> None:
    """Refuse more rows than one request may hold, and options that the model cannot honour."""
    state = request.scope["state"]
    if rows > (most := most_rows(served, state["settings"])):
        raise TooLarge(
            "too_many_rows",
            f"This model takes {most:,} rows in one request, and there are {rows:,} or more. "
            "FITYARD_MAX_PREDICT_ROWS and FITYARD_MAX_PREDICT_CELLS set that limit; a `predict` "
            "job takes any number.",
        )
    state["rows"] = rows
    if asking is None:
        return
    served.predictor.check(asking)
    explainer = served.predictor.explainer
    if asking.explain and explainer and rows > explainer.most_rows:
        raise TooLarge(
            "too_many_rows",
            f"This model explains {explainer.most_rows:,} rows in one request, and there are "
            f"{rows:,}. Send fewer at a time, or use a `predict` job.",
        )
