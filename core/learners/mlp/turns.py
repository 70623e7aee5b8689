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

_TAKEN, _DONE = 0, 1
_PATIENCE = 1 << 21  # looks at the counter: about a millisecond


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _reading(_: Any, counters: Any, index: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.int64), emit


def _raising(_: Any, counters: Any, index: Any, old: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter, old = _counter(context, builder, signature, arguments), arguments[2]
        swapped = builder.cmpxchg(counter, old, builder.add(old, old.type(1)), "seq_cst")
        return builder.extract_value(swapped, 1)

    return types.boolean(counters, types.int64, types.int64), emit


_read: Callable[[Ints, int], int] = intrinsic(_reading)
_raise_from: Callable[[Ints, int, int], bool] = intrinsic(_raising)


def new_turns(first: int) -> Ints:
    return np.full(2, first, np.int64)


@step
def take(turns: Ints, end: int, early: int, late: int) -> int:
    """Claim the next task before `end`, or get -1 and leave.

    Tasks come in rounds of `early` and then `late` ones, and each group needs all before it
    to be done. A thread that waits long leaves the rest to the one that it is waiting for,
    so nothing depends on a second thread, and a busy machine loses little to waiting.
    """
    while True:
        task = _read(turns, _TAKEN)
        if task >= end:
            return -1
        place = task % (early + late)
        needed = task - (place if place < early else place - early)
        looks = 0
        while _read(turns, _DONE) < needed:
            looks += 1
            if looks > _PATIENCE:
                return -1
        if _raise_from(turns, _TAKEN, task):
            return task


@step
def finish(turns: Ints) -> None:
    while not _raise_from(turns, _DONE, _read(turns, _DONE)):
        pass
