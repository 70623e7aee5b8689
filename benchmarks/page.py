"""docs/benchmarks.md: what suites print, and how a run replaces their parts of the page.

A part lies between `<!-- NAME -->` and `<!-- end -->`. The summary has a row for each verdict,
which ends with its suite's name, so a run of some suites leaves the other rows as they are.
"""

import re
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_SUMMARY = ["Work", "Peers", "Mean", "Target", "Lowest", "Floor", "Test score", "Peak", "Suite"]


class Verdict(NamedTuple):
    """One line of the summary. Bold marks a miss."""

    work: str
    peers: str
    ratios: Sequence[float]
    """The fastest peer's time over ours, on each table."""
    target: float | None
    floor: float | None
    score: str = ""
    peak: str = ""

    def row(self, suite: str) -> str:
        ratios = ["absent", "", "", ""]
        if self.ratios:
            mean, lowest = statistics.geometric_mean(self.ratios), min(self.ratios)
            ratios = [*_against(mean, self.target), *_against(lowest, self.floor)]
        return _row([self.work, self.peers, *ratios, self.score, self.peak, f"`{suite}`"])


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 1.1 else 2}f}x"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"


def title(text: str, note: str = "") -> None:
    print(f"\n### {text}\n" + (f"\n{note}\n" if note else ""))


def heading(cells: Sequence[str]) -> None:
    line(cells)
    line("---" for _ in cells)


def line(cells: Iterable[str]) -> None:
    print(_row(cells), flush=True)


def summary(rows: Iterable[str]) -> str:
    return "\n".join([_row(_SUMMARY), _row("---" for _ in _SUMMARY), *rows])


def suites_on(page: str) -> list[str]:
    return re.findall(r"^<!-- (?!machine|summary|end)(\w+) -->$", page, re.MULTILINE)


def part(page: str, name: str) -> str:
    return _find(page, name)[1].strip()


def with_part(page: str, name: str, text: str) -> str:
    start, end = _find(page, name).span(1)
    return f"{page[:start]}\n{text.strip()}\n\n{page[end:]}"


def with_suite(page: str, suite: str, printed: str, verdicts: Sequence[Verdict]) -> str:
    rows = {name: [] for name in suites_on(page)}
    for row in part(page, "summary").splitlines()[2:]:
        rows[row.split("`")[-2]].append(row)
    rows[suite] = [verdict.row(suite) for verdict in verdicts]
    page = with_part(page, "summary", summary(row for each in rows.values() for row in each))
    return with_part(page, suite, printed)


def _find(page: str, name: str) -> re.Match[str]:
    if found := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL):
        return found
    raise LookupError(f"The page has no part named {name}.")


def _against(ratio: float, aim: float | None) -> tuple[str, str]:
    shown = f"**{times(ratio)}**" if aim and ratio < aim else times(ratio)
    return shown, f"{aim:g}x" if aim else ""


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"
