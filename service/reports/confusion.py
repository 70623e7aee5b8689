"""Which classes are taken for which: a matrix or, for many classes, the worst of it."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from core.arrays import Floats
from core.data.schema import Label
from service.reports.blocks import Cell, Figure, Table, first_of
from service.reports.charts import Bar, Bars
from service.wording import counted, number, percent, shortened

_SMALL, _LARGE = 4, 26
"""The most classes of a matrix that fits half the page, and all of it."""
_LISTED, _SHADES = 10, 5


def confusion_figures(
    confusion: list[list[float]] | None, classes: Sequence[Label] | None
) -> Iterator[Figure]:
    if not confusion or not classes:
        return
    counts = np.array(confusion).round(1)
    if len(classes) <= _LARGE:
        yield _matrix(counts, classes)
    if len(classes) > 2 * _SMALL and np.count_nonzero(counts) > np.count_nonzero(counts.diagonal()):
        yield _hardest(counts, classes)
        yield _mistakes(counts, classes)


def _matrix(counts: Floats, classes: Sequence[Label]) -> Figure:
    many = len(classes) > _SMALL

    def cell(actual: int, predicted: int) -> Cell:
        count = counts[actual, predicted]
        share = count / (counts[actual].sum() or 1)
        style = f"s{math.ceil(_SHADES * share)}" + (" right" if actual == predicted else "")
        if many:
            return Cell(number(count) if count or actual == predicted else "", style=style)
        return Cell(number(count), percent(share), style)

    names = [shortened(label, 40) for label in classes]
    places = sorted(range(len(classes)), key=lambda at: _reading_order(classes[at]))
    upright = many and max(map(len, names)) * len(names) > 40
    return Figure(
        "What it gets right and wrong",
        "Each line holds the rows of one true class, spread over the answers that the model gave. "
        "Blue cells are right answers and orange ones are mistakes; darker is a larger share of "
        "the line.",
        Table(
            ["True ↓ Answer →", *(names[each] for each in places)],
            [[names[actual], *(cell(actual, each) for each in places)] for actual in places],
            "matrix" + " many" * many + " upright" * upright,
        ),
        wide=len(classes) > 2 * _SMALL,
    )


def _reading_order(label: Label) -> list[str | float]:
    """Grades lie beside their neighbours: 2 before 10, and `tier 2` before `tier 10`."""
    if not isinstance(label, str):
        return ["", label]
    parts = re.split(r"(\d+)", label.casefold())
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


def _hardest(counts: Floats, classes: Sequence[Label]) -> Figure:
    totals = counts.sum(axis=1)
    present = np.flatnonzero(totals).tolist()
    found = counts.diagonal() / np.where(totals > 0, totals, 1)
    worst = sorted(present, key=lambda at: (found[at], -totals[at]))[:_LISTED]
    bars = [
        Bar(
            shortened(classes[at]),
            float(found[at]),
            text=f"{percent(found[at])} of {number(totals[at])}",
        )
        for at in worst
    ]
    return Figure(
        "The hardest classes",
        "The share of each class's rows that the model recognised; the dashed line is all of them."
        + first_of(len(bars), len(present), "lowest"),
        Bars(bars, guide=1),
    )


def _mistakes(counts: Floats, classes: Sequence[Label]) -> Figure:
    actual, predicted = np.nonzero(counts)
    actual, predicted = actual[actual != predicted], predicted[actual != predicted]
    worst = np.argsort(-counts[actual, predicted], kind="stable")[:_LISTED]
    return Figure(
        "The commonest mistakes",
        "Which class was taken for which, and how often."
        + first_of(len(worst), len(actual), "commonest"),
        Table(
            ["True class", "Answer", "How often"],
            [
                [shortened(classes[a]), shortened(classes[p]), counted(counts[a, p], "row")]
                for a, p in zip(actual[worst], predicted[worst], strict=True)
            ],
            "labelled",
        ),
    )
