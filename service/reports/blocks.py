"""What a page is made of. Each block is drawn by the macro of its name in `blocks.html`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from core.errors import Notice
from service.reports.charts import Bars, Plot
from service.wording.verdict import Verdict


class Cell(NamedTuple):
    text: str
    note: str = ""
    style: str = ""
    """A class of the style sheet."""


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it."""

    head: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    style: str = ""


@dataclass(frozen=True)
class Facts:
    """One with no text is left out."""

    items: dict[str, str]


@dataclass(frozen=True)
class Tiles:
    """Short facts, side by side."""

    items: dict[str, str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Branch:
    """A node of a drawn tree: how rows get here, their answer, and the branches below."""

    condition: str
    answer: str
    note: str
    colour: int | None = None
    children: Sequence["Branch"] = ()


@dataclass(frozen=True)
class Panels:
    """Small charts side by side, by title, which one sentence explains."""

    charts: Sequence[tuple[str, Plot | Bars]]


@dataclass(frozen=True)
class Figure:
    title: str
    reading: str
    """How to read it."""
    body: Table | Facts | Tiles | Code | Branch | Panels | Plot | Bars
    wide: bool = False


@dataclass(frozen=True)
class Source:
    """What a page's figures were made from, and when."""

    dataset: str
    at: datetime

    def about(self, *facts: str) -> list[str]:
        return [self.dataset, *facts, f"{self.at:%Y-%m-%d %H:%M} UTC"]


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    about: Sequence[str]
    verdict: Verdict
    warnings: Sequence[Notice]
    sections: dict[str, list[Figure]]
    """By title. One without a figure is left out."""
    sequel: str = ""
    """What follows the verdict."""


def first_of(shown: int, total: int, what: str) -> str:
    """A sentence that owns up to what a figure leaves out, or nothing."""
    return f" Shown: the {shown:,} {what}, of {total:,}." if total > shown else ""
