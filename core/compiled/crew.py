"""Sharing work that takes microseconds, far too little to hand over through Python.

A leading kernel posts a job's parts on a board, and helping kernels spin until they can take
one. The leader does every part that nobody took, so it never waits for a helper to start.
"""

import numpy as np
from numba import types

from core.arrays import Ints
from core.compiled import atomic, inlined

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
    atomic.swap(board[part], 0, _DONE, _POSTED)


@inlined
def take(board: Ints, part: int) -> bool:
    return atomic.swap(board[part], 0, _POSTED, _TAKEN)


@inlined
def finish(board: Ints, part: int) -> None:
    if atomic.load(board[part], 0) == _TAKEN:
        atomic.swap(board[part], 0, _TAKEN, _DONE)


@inlined
def await_finish(board: Ints, part: int) -> None:
    spins = 0
    while atomic.load(board[part], 0) != _DONE:
        spins = _idle(spins)


@inlined
def await_job(board: Ints) -> int:
    """Take a part of a job, from the last. Part 0 is the leader's, and here means dismissed."""
    spins = 0
    while not atomic.load(board[-1, _DISMISSED:], 0):
        for part in range(len(board) - 1, 0, -1):
            if atomic.load(board[part], 0) == _POSTED and take(board, part):
                return part
        spins = _idle(spins)
    return 0


@inlined
def _idle(spins: int) -> int:
    if spins == _SPINS:
        _give_way()
        return 0
    return spins + 1
