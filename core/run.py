"""What a fit may use and must answer to: threads, a seed, progress and a deadline."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from core.compiled.pool import drain
from core.errors import Notice, OutOfTime

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Run:
    """One piece of work. `split` divides it into parts that may run side by side."""

    threads: int = 1
    seed: tuple[int, ...] = (0,)
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    on_progress: Callable[[float, str], None] = lambda advance, stage: None
    """Told, from any thread, by what share of the whole the work has advanced, and its stage."""
    stage: str = ""
    warnings: list[Notice] = field(default_factory=list)
    """Shared with the run's parts."""
    _share: float = 1.0
    _done: float = 0.0

    def rng(self) -> np.random.Generator:
        """A generator at the start of this run's own stream."""
        root, *path = self.seed
        return np.random.default_rng(np.random.SeedSequence(root, spawn_key=path))

    def split(self, sizes: Sequence[float], stages: Sequence[str] = ()) -> list[Self]:
        """Parts that share this run's progress by `sizes`, each with a stream of its own.

        Streams are fixed here, before any scheduling, so threads cannot change a result.
        """
        left = self._share * (1 - self._done) / sum(sizes)
        self._done = 1.0
        return [
            replace(
                self,
                seed=(*self.seed, index),
                stage=stages[index] if stages else self.stage,
                _share=left * size,
                _done=0.0,
            )
            for index, size in enumerate(sizes)
        ]

    def report(self, fraction: float) -> None:
        """Say how much of this run is done. Raises `OutOfTime` once the deadline has passed."""
        if time.monotonic() > self.deadline:
            raise OutOfTime("time_limit", "The time limit was reached.")
        advance = max(0.0, min(fraction, 1.0) - self._done)
        self._done += advance
        self.on_progress(advance * self._share, self.stage)

    def warn(self, code: str, message: str) -> None:
        """Tell the user something about the result. Only the first of each code is kept."""
        if all(notice.code != code for notice in self.warnings):
            self.warnings.append(Notice(code=code, message=message))

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`work` of each item, computed on this run's threads and returned in order."""
        numbered = list(enumerate(items))
        results: dict[int, R] = {}

        def one(entry: tuple[int, T]) -> tuple[()]:
            results[entry[0]] = work(entry[1])
            return ()

        drain(one, numbered, self.threads)
        return [results[index] for index in range(len(numbered))]
