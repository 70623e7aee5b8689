"""Dividing work on rows or columns among a run's threads, with a chance to stop after each part."""

from collections.abc import Callable
from typing import TypeVar

from core.run import Run

R = TypeVar("R")


def in_pieces(work: Callable[[slice], R], count: int, size: float, run: Run) -> list[R]:
    """`work` of one or more equal slices of `range(count)`, none much longer than `size`.

    The slices do not depend on the number of threads.
    """

    def one(piece: slice) -> R:
        run.report(0)
        return work(piece)

    parts = min(-int(-count // max(size, 1)), count)
    if parts < 2:
        return [one(slice(0, count))]
    return run.map(one, (slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)))
