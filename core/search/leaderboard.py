"""How the candidates of a search did, and whether the best is clearly so."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from core.assess.intervals import Difference, Score, Verdict
from core.assess.metrics import Metric
from core.learners import AnyLearner

Stopped = Literal["done", "no_gain", "time_limit"]


class Candidate(BaseModel):
    name: str
    learner: AnyLearner = Field(description="It can be submitted as a job's `learner`.")
    status: Literal["scored", "dropped", "failed", "not_tried"] = Field(
        description="`dropped`: it was behind after the first folds, and got no more. "
        "`not_tried`: time ran out before its turn."
    )
    error: str | None = Field(default=None, description="Why it failed.")
    score: Score | None = Field(
        default=None,
        description="The metric on its own folds. The best of many scores is partly luck; the "
        "stored model's metrics are corrected for that.",
    )
    folds: int = Field(default=0, description="How many it was scored on.")
    rows: int = Field(default=0, description="The most rows that it learned from in a fold.")
    seconds: float = Field(default=0, description="Of all its fits.")
    weight: float = Field(default=0, description="Its share of the stored model.")
    difference: Difference | None = Field(
        default=None,
        description="Its score less the best's, paired by fold, by the corrected resampled t-test.",
    )


class Ranking(BaseModel):
    metric: Metric
    higher_is_better: bool
    verdict: Verdict = Field(
        description="`winner` if the best differs from every other at the 5% level."
    )
    best: str = Field(description="The name of the candidate with the best score.")
    tied: list[str] = Field(description="The others that are not clearly worse than the best.")
    stopped: Stopped = Field(
        description="`no_gain`: the last candidates added nothing. `time_limit`: some candidates, "
        "folds or rows were left out for lack of time."
    )
    folds: int = Field(description="How many folds the choice rests on.")


class Leaderboard(Ranking):
    candidates: list[Candidate]
    """The best first."""


class Searched(BaseModel):
    """A leaderboard as jobs and models show it. Null where the learner was named."""

    leaderboard: list[Candidate] | None = Field(
        default=None, description="A search's candidates, the best first."
    )
    search: Ranking | None = Field(default=None, description="What a search concluded.")

    @classmethod
    def showing(cls, board: Leaderboard) -> Self:
        return cls(leaderboard=board.candidates, search=Ranking.model_validate(dict(board)))

    def board(self) -> Leaderboard | None:
        if self.search is None or not self.leaderboard:
            return None
        return Leaderboard(**dict(self.search), candidates=self.leaderboard)
