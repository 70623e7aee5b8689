"""The method: one table, our fit and each peer's, on the same rows and threads."""

import math
import statistics
import time
import tracemalloc
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

from benchmarks.page import Verdict, heading, line, megabytes, times, title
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


@dataclass
class Tally:
    """What a verdict says of several tables."""

    ratios: list[float] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)
    """As multiples of the table."""
    accuracies: list[tuple[float, float]] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    """Our RMSE over the peer's."""

    def beside(self, case: Case, mine: Result, theirs: Result) -> str:
        """Count a table, and give its ratio."""
        self.ratios.append(theirs.seconds / mine.seconds)
        if case.train.shape.classes:
            self.accuracies.append((mine.score, theirs.score))
        else:
            self.errors.append(mine.score / theirs.score)
        return times(self.ratios[-1])

    def peak(self, size: int, rows: int, inputs: int) -> str:
        self.peaks.append(size / (8 * rows * (inputs + 1)))
        return f"{megabytes(size)}, {self.peaks[-1]:.1f}"

    def verdict(self, work: str, peers: str, target: float | None, floor: float | None) -> Verdict:
        scores = []
        if self.accuracies:
            mine, theirs = map(statistics.mean, zip(*self.accuracies, strict=True))
            scores.append(f"{mine:.1%} ({theirs:.1%})")
        if self.errors:
            scores.append(f"RMSE {statistics.geometric_mean(self.errors):.2f}")
        peak = f"{min(self.peaks):.1f} to {max(self.peaks):.1f}" if self.peaks else ""
        return Verdict(work, peers, self.ratios, target, floor, "; ".join(scores), peak)


def best_of(work: Callable[[], T], seconds: float) -> tuple[float, T]:
    """The shortest of as many runs as start within `seconds`, and the last one's result."""
    best, end = math.inf, time.perf_counter() + seconds
    while True:
        started = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - started)
        if time.perf_counter() > end:
            return best, result


def peak_of(work: Callable[[], object]) -> int:
    """The most bytes that Python, NumPy and Numba hold for it at once."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def cases(tables: str, options: Namespace) -> Iterator[Case]:
    """The tables that `--tables` names, or else these. An absent one gets a line that says so."""
    for name in options.tables or tables.split():
        if case := load(name, options.data):
            yield case
        else:
            line([name, "absent: see --data"])


def wanted(learner: str, options: Namespace) -> bool:
    return learner in (options.learners or [learner])


def ours(learner: Learner, case: Case, options: Namespace) -> tuple[Result, int]:
    """From the typed table to the model, and the peak bytes allocated on the way."""
    table = case.train_table

    def fit() -> Model:
        return learner.fit(encode_table(table, case.roles)[1], Run(threads=options.threads))

    with threadpool_limits(1, "blas"):  # as in a worker
        warm_up(type(learner))  # `budgets` reports the time that compiling takes
        seconds, model = best_of(fit, options.seconds)
        peak = peak_of(fit)
        return Result(seconds, case.score_outputs(outputs_of(model, case.test.dense()))), peak


def race(
    work: str,
    learner: Learner | Callable[[Case], Learner],
    peers: Mapping[str, Peer],
    tables: str,
    options: Namespace,
    *,
    target: float,
    floor: float,
    note: str = "",
) -> Verdict:
    """Print a line for each table."""
    peers = {name: peer for name, peer in peers.items() if name in (options.peers or peers)}
    title(work, note)
    heading(["Table", "Rows x inputs", "Fityard", *peers, "Ratio", "Peak"])
    tally = Tally()
    for case in cases(tables, options):
        mine, peak = ours(learner if isinstance(learner, Learner) else learner(case), case, options)
        with threadpool_limits(options.threads):
            theirs = [peer(case, options) for peer in peers.values()]
        fastest = min((each for each in theirs if isinstance(each, Result)), default=None)
        rows, inputs = case.train.rows, case.train.shape.inputs
        ratio = tally.beside(case, mine, fastest) if fastest else ""
        cells = [*map(cell, [mine, *theirs]), ratio, tally.peak(peak, rows, inputs)]
        line([case.name, f"{rows:,} x {inputs}", *cells])
    return tally.verdict(work, ", ".join(peers), target, floor)


def cell(result: Result | str | None) -> str:
    if not isinstance(result, Result):
        return result or "absent"
    score = f"{result.score:,.0f}" if result.score >= 1000 else f"{result.score:.4g}"
    return f"{result.seconds:.3g} ({score})"
