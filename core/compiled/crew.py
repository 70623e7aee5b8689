"""Sharing work that takes microseconds, far too little to hand over through Python.

A leading kernel posts a job's parts on a board, and helping kernels spin until they can take
one. The leader does every part that nobody took, so it never waits for a helper to start.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from core.arrays import Ints
from core.compiled import inlined

_DONE, _POSTED, _TAKEN = range(3)
_DISMISSED = 1  # the place of a flag beside the last part's state
_SPINS = 2000  # between offers of the core to another thread
_give_way = types.ExternalFunction("sched_yield", types.int32())


def new_board(parts: int) -> Ints:
    return np.zeros((parts, 16), np.int64)  # wide, so that no two parts share a cache line


def dismiss(board: Ints) -> None:
    board[-1, _DISMISSED] = 1


@inlined
def post(board: Ints, part: int) -> None:
    _swap(board[part], _DONE, _POSTED)


@inlined
def take(board: Ints, part: int) -> bool:
    return bool(_swap(board[part], _POSTED, _TAKEN))


@inlined
def finish(board: Ints, part: int) -> None:
    if _load(board[part]) == _TAKEN:
        _swap(board[part], _TAKEN, _DONE)


@inlined
def await_finish(board: Ints, part: int) -> None:
    spins = 0
    while _load(board[part]) != _DONE:
        spins = _idle(spins)


@inlined
def await_job(board: Ints) -> int:
    """Take a part of a job, from the last. Part 0 is the leader's, and here means dismissed."""
    spins = 0
    while not _load(board[-1, _DISMISSED:]):
        for part in range(len(board) - 1, 0, -1):
            if _load(board[part]) == _POSTED and take(board, part):
                return part
        spins = _idle(spins)
    return 0


@inlined
def _idle(spins: int) -> int:
    if spins == _SPINS:
        _give_way()
        return 0
    return spins + 1


def _atomic_load(_context: Any, words: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = context.make_array(words)(context, builder, arguments[0]).data
        return builder.load_atomic(first, "acquire", 8)

    return types.int64(words), emit


def _atomic_swap(_context: Any, words: Any, _old: Any, _new: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = context.make_array(words)(context, builder, arguments[0]).data
        return builder.extract_value(builder.cmpxchg(first, *arguments[1:], "seq_cst"), 1)

    return types.boolean(words, types.int64, types.int64), emit


_load: Callable[[Any], int] = intrinsic(_atomic_load)
_swap: Callable[[Any, int, int], Any] = intrinsic(_atomic_swap)
"""Set `words[0]` to `new` if it is `old`, and say whether it was."""
