"""Learners or models side by side: their scores, and whether the differences are real."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core.assess.intervals import Score
from core.search.leaderboard import Candidate, Leaderboard
from service.reports.blocks import Cell, Figure, Table, first_of
from service.reports.charts import Bar, Bars
from service.wording import counted, number, percent, shortened
from service.wording.meanings import MEANINGS

_SHOWN = 20
_STOPPED = {
    "done": "",
    "no_gain": " The search stopped when further candidates added nothing.",
    "time_limit": " The time limit left some candidates, folds or rows out; more time may help.",
}


class Entrant(NamedTuple):
    name: str
    score: Score
    difference: Score | None
    """Its score less the best's."""
    behind: bool
    """Whether it is clearly worse than the best."""


def ranking_figures(
    entrants: Sequence[Entrant], metric: str, higher_is_better: bool, baseline: Score | None
) -> Iterator[Figure]:
    """`entrants` begins with the best."""
    meaning, shown = MEANINGS[metric], entrants[:_SHOWN]

    def bar(each: Entrant, score: Score) -> Bar:
        text, note = meaning.written(score.value), meaning.interval(score)
        return Bar(each.name, score.value, score.low, score.high, text, note, each.behind)

    guess = baseline.value if baseline else None
    yield Figure(
        "The leaderboard",
        f"Each dot is a {meaning.name} on rows that were not learned from, with its likely range; "
        f"further {'right' if higher_is_better else 'left'} is better. Grey ones are clearly "
        "behind the first."
        + ("" if guess is None else f" The dashed line is guessing, at {meaning.written(guess)}.")
        + first_of(len(shown), len(entrants), "best"),
        Bars([bar(each, each.score) for each in shown], dots=True, guide=guess),
    )
    if paired := [bar(each, each.difference) for each in shown[1:] if each.difference]:
        yield Figure(
            "Is the difference real?",
            f"How far each lies from {shown[0].name}, the dashed line, on the very same rows. This "
            "is the sharper test: a range that crosses the line means that the gap may be chance.",
            Bars(paired, dots=True, guide=0),
        )


def leaderboard_figures(board: Leaderboard, baseline: Score | None) -> list[Figure]:
    level = {board.best, *board.tied}
    entrants = [
        Entrant(name, each.score, each.difference, each.name not in level)
        for each in board.candidates
        for name in [each.name + " (dropped early)" * (each.status == "dropped")]
        if each.score
    ]
    ranking = ranking_figures(entrants, board.metric, board.higher_is_better, baseline)
    return [*ranking, _candidates(board)]


def _candidates(board: Leaderboard) -> Figure:
    # Those in the model, and failures, are news wherever they stand.
    by_news = sorted(board.candidates, key=lambda each: not (each.weight or each.error))
    kept = {each.name for each in by_news[:_SHOWN]}
    shown = [each for each in board.candidates if each.name in kept]
    return Figure(
        "What was tried",
        "The best of many scores is partly luck, so the scores of the model that was kept are "
        "corrected for the choice."
        + _STOPPED[board.stopped]
        + first_of(len(shown), len(board.candidates), "chief candidates"),
        Table(
            ["Candidate", "Outcome", "Seconds", "Share of the model"],
            [
                [
                    Cell(each.name, _settings(each, board.candidates)),
                    _outcome(each),
                    number(each.seconds, 2) if each.seconds else "",
                    percent(each.weight) if each.weight else "",
                ]
                for each in shown
            ],
            "labelled",
        ),
        wide=True,
    )


def _settings(candidate: Candidate, every: Sequence[Candidate]) -> str:
    """Those in which it differs from another candidate of the same learner."""
    own = candidate.learner
    kin = [each.learner for each in every if each.learner.algorithm == own.algorithm]
    varied = {name for name, value in own if any(getattr(each, name) != value for each in kin)}
    given = own.model_dump(mode="json", by_alias=True, exclude_none=True, include=varied)
    parts = (
        f"{name} {number(value) if isinstance(value, float) else json.dumps(value)}"
        for name, value in given.items()
    )
    return shortened(", ".join(parts), 200)


def _outcome(candidate: Candidate) -> Cell:
    folds = counted(candidate.folds, "fold")
    text = {
        "scored": f"scored on {folds}",
        "dropped": f"dropped after {folds}",
        "failed": "failed",
        "not_tried": "no time left",
    }[candidate.status]
    return Cell(text, shortened(candidate.error or "", 300))
