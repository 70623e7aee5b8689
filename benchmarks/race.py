"""The method: one table, our fit and each peer's, on the same rows and threads."""

import math
import statistics
import time
import tracemalloc
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

from benchmarks.tables import Case, load
from core.data.table import encode_table
from core.learner import Learner, Model, outputs_of
from core.run import Run
from core.warmup import warm_up

T = TypeVar("T")


class Result(NamedTuple):
    seconds: float
    score: float


Peer = Callable[[Case, Namespace], Result | str | None]
"""Times the peer's fit alone, on data already in its own form. None if the peer is absent;
a word to print if it is not run on this table."""


def best_of(work: Callable[[], T], seconds: float) -> tuple[float, T]:
    """The shortest of as many runs as start within `seconds`, and the last one's result."""
    best, end = math.inf, time.perf_counter() + seconds
    while True:
        started = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - started)
        if time.perf_counter() > end:
            return best, result


def ours(learner: Learner, case: Case, options: Namespace) -> tuple[Result, int]:
    """From the typed table to the model, and the peak bytes allocated on the way."""
    table = case.train_table

    def fit() -> Model:
        return learner.fit(encode_table(table, case.roles)[1], Run(threads=options.threads))

    with threadpool_limits(1, "blas"):  # as in a worker
        warm_up(type(learner))  # `budgets` reports the time that compiling takes
        seconds, model = best_of(fit, options.seconds)
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        outputs = outputs_of(model, case.test.dense())
    predicted = outputs.argmax(axis=1) if case.test.shape.classes else outputs[:, 0]
    return Result(seconds, case.score(predicted)), peak


def race(
    title: str,
    learner: Learner | Callable[[Case], Learner],
    peers: Mapping[str, Peer],
    tables: Sequence[str],
    options: Namespace,
    *,
    target: float,
    floor: float,
) -> None:
    """Print a line for each table, then the geometric mean of the fastest peer's time over ours."""
    peers = {name: peer for name, peer in peers.items() if name in (options.peers or peers)}
    print(f"\n### {title}\n\nSeconds (test accuracy, or RMSE). Peak is a multiple of the table.\n")
    heading(["Table", "Rows x inputs", "Fityard", *peers, "Ratio", "Peak"])
    ratios = []
    for name in options.tables or tables:
        case = load(name, options.data)
        if case is None:
            line([name, "absent: see --data"])
            continue
        mine, peak = ours(learner if isinstance(learner, Learner) else learner(case), case, options)
        with threadpool_limits(options.threads):
            theirs = [peer(case, options) for peer in peers.values()]
        fastest = min((each.seconds for each in theirs if isinstance(each, Result)), default=None)
        ratios += [fastest / mine.seconds] if fastest else []
        rows, inputs = case.train.rows, case.train.shape.inputs
        line(
            [
                name,
                f"{rows:,} x {inputs}",
                *map(cell, [mine, *theirs]),
                f"{ratios[-1]:.1f}x" if fastest else "",
                f"{peak / 1e6:.1f} MB, {peak / (8 * rows * (inputs + 1)):.1f}x",
            ]
        )
    if ratios:
        print(
            f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x (target {target:g}x); "
            f"lowest {min(ratios):.1f}x (floor {floor:g}x)."
        )


def cell(result: Result | str | None) -> str:
    if isinstance(result, Result):
        return f"{result.seconds:.3g} ({result.score:.4g})"
    return result or "absent"


def heading(cells: Sequence[str]) -> None:
    line(cells)
    line("---" for _ in cells)


def line(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
