"""Sharing work that takes microseconds, far too little to hand over through Python.

A leading kernel posts a job's parts on a board, and helping kernels spin until they can take
one. The leader does every part that nobody took, so it never waits for a helper to start.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from core.arrays import Ints
from core.compiled import atomic, inlined
from core.compiled.instruction import NOTHING, has_feature, instruction
from core.compiled.maths import emit_call

_FREE, _POSTED, _TAKEN = range(3)
_DISMISSED = 1  # the place of a flag beside a part's state
_PAUSES = has_feature("sse2")
_SPINS = 300 if _PAUSES else 20_000  # between offers of the core to another thread
_give_way = types.ExternalFunction("sched_yield", types.int32())


@instruction(NOTHING)
def _pause(builder: Any) -> None:
    """Two processors are often one core, of which a thread that spins would take half."""
    if _PAUSES:
        emit_call(builder, "llvm.x86.sse2.pause", ir.VoidType())


def new_board(parts: int) -> Ints:
    return np.zeros((parts, 16), np.int64)  # wide, so that no two parts share a cache line


def dismiss(board: Ints) -> None:
    board[:, _DISMISSED] = 1


@inlined
def post(board: Ints, part: int) -> None:
    atomic.swap(board[part], 0, _FREE, _POSTED)


@inlined
def take(board: Ints, part: int) -> bool:
    """Take a part back, unless its helper has started."""
    return bool(atomic.swap(board[part], 0, _POSTED, _FREE))


@inlined
def finish(board: Ints, part: int) -> None:
    atomic.swap(board[part], 0, _TAKEN, _FREE)


@inlined
def await_finish(board: Ints, part: int) -> None:
    spins = 0
    while atomic.load(board[part], 0) != _FREE:
        spins = _idle(spins)


@inlined
def await_job(board: Ints, part: int) -> bool:
    """Take a helper's part of the next job. False means that there will be none."""
    spins, words = 0, board[part]
    while not atomic.load(words, _DISMISSED):
        if atomic.load(words, 0) == _POSTED and atomic.swap(words, 0, _POSTED, _TAKEN):
            return True
        spins = _idle(spins)
    return False


@inlined
def _idle(spins: int) -> int:
    _pause()
    if spins == _SPINS:
        _give_way()
        return 0
    return spins + 1
