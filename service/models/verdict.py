"""A model's verdict: in one sentence, how good it is, against what, how sure, and how tested."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from core.assess.scores import Score
from core.errors import Notice
from service.models.wording import counted, listed, number, percent, quoted

if TYPE_CHECKING:
    from core.training import ValidationUsed
    from service.models.schemas import Model

Scores = Mapping[str, Score]


class Verdict(NamedTuple):
    tone: Literal["good", "unsure", "bad"]
    text: str


def model_verdict(model: "Model") -> Verdict:
    if not model.metrics:
        untested = (
            f"there is no telling how well it predicts {quoted(model.target)}: it was fitted on "
            f"{counted(model.rows, 'row')} and none was held out to test it"
        )
        return doubted(model.warnings, "This model is untested, so", untested, "unsure")
    tested = how_tested(model.validation, model.held_out_rows)
    claim = f"{how_good(model.target, model.metrics, model.baseline)}, {tested}"
    return doubted(model.warnings, "This model", claim, "good")


def doubted(
    warnings: list[Notice], subject: str, claim: str, tone: Literal["good", "unsure"]
) -> Verdict:
    """The claim as a sentence, led by whatever a reader must know before believing it."""
    if leaks := [quoted(each.column or "") for each in warnings if each.code == "target_leak"]:
        gives = f"{listed(leaks)} {'each give' if leaks[1:] else 'gives'} the answer away"
        lead = f"Do not trust this yet: {gives}, and may not be known when a prediction is needed;"
        return Verdict("bad", f"{lead} {subject[0].lower()}{subject[1:]} {claim}.")
    if any(each.code == "no_skill" for each in warnings):
        lead = "No clear gain over guessing:"
        return Verdict("bad", f"{lead} {subject[0].lower()}{subject[1:]} {claim}.")
    return Verdict(tone, f"{subject} {claim}.")


def how_good(target: str, metrics: Scores, baseline: Scores) -> str:
    """What follows the model's name: its plainest score, with its interval and its baseline."""
    name = "rmse" if "rmse" in metrics else "accuracy"
    ours, floor = (each.get(name, Score(value=None)) for each in (metrics, baseline))
    if name == "rmse":
        return (
            f"predicts {quoted(target)} with a typical error of {_sure(ours, number)}, against "
            f"{number(floor.value)} for always answering the average"
        )
    right = (
        f"{quoted(target)} right for {_sure(ours, percent, ' of rows')}, against "
        f"{percent(floor.value)} for always answering the commonest class"
    )
    auc = metrics.get("auc")
    if (ours.low or 0) <= (floor.value or 0) and auc and (auc.low or 0) > 0.5:
        # With a rare class, the share of right answers hides what the probabilities know.
        return (
            f"ranks rows better than chance, with an AUC of {_sure(auc, number)} against 0.5, "
            f"but gets {right}"
        )
    return f"gets {right}"


def how_tested(validation: "ValidationUsed", rows: int) -> str:
    settings, count = validation.model_extra or {}, counted(rows, "row")
    column = quoted(settings.get("column") or "")
    return {
        "kfold": f"when tested in {settings.get('folds')} folds on {count} that it had not seen",
        "time": f"when tested on {count} later in {column} than those that it learned from",
        "group": f"when tested on {count} whose {column} it had not seen",
        "bootstrap": "when tested on the rows that bootstrap samples left out",
    }.get(validation.method, f"when tested on {count} that it had not seen")


def _sure(score: Score, written: Callable[[float | None], str], unit: str = "") -> str:
    if score.low is None or score.high is None:
        return f"{written(score.value)}{unit} (too few rows to say how sure that is)"
    return f"{written(score.value)}{unit} (likely {written(score.low)} to {written(score.high)})"
