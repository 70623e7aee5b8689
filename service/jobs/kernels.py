"""Compiling the learners ahead of use, one process at a time."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from core.learner import Learner
from core.learners import LEARNERS
from core.warmup import warm_up

_TURN = 0.05
"""Seconds between looks at the lock."""


def _marker(kind: type[Learner]) -> Path:
    return Path(os.environ["NUMBA_CACHE_DIR"]) / f"{kind.__name__}.compiled"


def is_compiled(*kinds: type[Learner]) -> bool:
    """Whether these learners, or by default all, are in the cache."""
    return all(_marker(kind).exists() for kind in kinds or LEARNERS)


@cache
def make_ready(kind: type[Learner]) -> None:
    """Load a learner's kernels into this process, compiling them if no other process has."""
    marker = _marker(kind)
    while not marker.exists():
        with suppress(Timeout), FileLock(marker.with_name("lock"), timeout=_TURN):
            warm_up(kind)
            marker.touch()
            return
    warm_up(kind)


def compile_all() -> None:
    for kind in LEARNERS:
        if not is_compiled(kind):
            make_ready(kind)
            time.sleep(3 * _TURN)  # lets in a job that waits for a learner further down the list
