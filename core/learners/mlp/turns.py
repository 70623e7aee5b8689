"""Counters by which threads inside one kernel share its tasks.

A batch takes a fraction of a millisecond, which is too little to hand out from Python.
"""

import numpy as np

from core.arrays import Ints
from core.compiled import atomic, step

_FLAGS = 16  # a cache line away from the count
_PATIENCE = 1 << 23  # looks at the count: a few milliseconds


def new_turns(tasks: int) -> Ints:
    """The count of tasks done, and then a flag for each task that has been claimed."""
    return np.zeros(_FLAGS + tasks, np.int64)


@step
def wait(turns: Ints, done: int) -> bool:
    """Wait until so many tasks are done. False means: leave the rest to the thread that is late.

    So nothing depends on a second thread, and a busy machine loses little to waiting.
    """
    looks = 0
    while atomic.load(turns, 0) < done and looks < _PATIENCE:
        looks += 1
    return looks < _PATIENCE


@step
def claim(turns: Ints, task: int) -> bool:
    return not atomic.load(turns, _FLAGS + task) and not atomic.add(turns, _FLAGS + task, 1)


@step
def finish(turns: Ints, tasks: int) -> None:
    atomic.add(turns, 0, tasks)
