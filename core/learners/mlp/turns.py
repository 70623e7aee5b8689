"""Counters by which threads inside one kernel share its tasks.

A batch takes a fraction of a millisecond, which is too little to hand out from Python.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from core.arrays import Ints
from core.compiled import step

_FLAGS = 16  # a cache line away from the count
_PATIENCE = 1 << 23  # looks at the count: a few milliseconds


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _reading(_: Any, counters: Any, index: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.int64), emit


def _adding(_: Any, counters: Any, index: Any, amount: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments)
        return builder.atomic_rmw("add", counter, arguments[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), emit


_read: Callable[[Ints, int], int] = intrinsic(_reading)
_add: Callable[[Ints, int, int], int] = intrinsic(_adding)
"""Gives the value from before."""


def new_turns(tasks: int) -> Ints:
    """The count of tasks done, and then a flag for each task that has been claimed."""
    return np.zeros(_FLAGS + tasks, np.int64)


@step
def wait(turns: Ints, done: int) -> bool:
    """Wait until so many tasks are done. False means: leave the rest to the thread that is late.

    So nothing depends on a second thread, and a busy machine loses little to waiting.
    """
    looks = 0
    while _read(turns, 0) < done and looks < _PATIENCE:
        looks += 1
    return looks < _PATIENCE


@step
def claim(turns: Ints, task: int) -> bool:
    return not _read(turns, _FLAGS + task) and not _add(turns, _FLAGS + task, 1)


@step
def finish(turns: Ints, tasks: int) -> None:
    _add(turns, 0, tasks)
