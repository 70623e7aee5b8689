"""A model's verdict: in one sentence, how good it is, against what, how sure, and how tested."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from core.assess.intervals import Score
from core.errors import Notice
from core.training import Assessment, ValidationUsed
from service.wording import capitalised, counted, listed, number, percent, quoted
from service.wording.meanings import MEANINGS

Scores = Mapping[str, Score]
Tone = Literal["good", "unsure", "bad"]


class Verdict(NamedTuple):
    tone: Tone
    text: str


def model_verdict(model: Assessment, target: str, rows: int, warnings: Sequence[Notice]) -> Verdict:
    if not model.metrics:
        claim = (
            "this model is untested, so there is no telling how well it predicts "
            f"{quoted(target)}: it was fitted on {counted(rows, 'row')}, and none was "
            "held out to test it"
        )
        return doubted(claim, "unsure", warnings)
    good = how_good(target, model.metrics, model.baseline)
    tested = _how_tested(model.validation, model.held_out_rows)
    claim = f"this model {good}, when tested {tested}"
    return doubted(claim, tone_of(model.metrics), warnings)


def tone_of(metrics: Scores) -> Tone:
    """Scores with no interval are no good news."""
    return "good" if any(each.low is not None for each in metrics.values()) else "unsure"


def doubted(claim: str, tone: Tone, warnings: Sequence[Notice], useless: bool = False) -> Verdict:
    """The claim as a sentence, led by whatever a reader must know before believing it."""
    codes = {each.code for each in warnings}
    if leaks := [quoted(each.column or "") for each in warnings if each.code == "target_leak"]:
        gives = f"{listed(leaks)} {'each give' if leaks[1:] else 'gives'} the answer away"
        lead = f"Do not trust this yet: {gives}, and may not be known when a prediction is needed;"
    elif "trained_on_dataset" in codes:
        lead = "Do not trust this: a model was trained on these very rows, which flatters it;"
    elif useless or "no_skill" in codes:
        lead = "No clear gain over guessing:"
    else:
        return Verdict(tone, f"{capitalised(claim)}.")
    return Verdict("bad", f"{lead} {claim}.")


def how_good(target: str, metrics: Scores, baseline: Scores) -> str:
    """What follows the model's name: its plainest score, with its interval and its baseline."""
    name = "rmse" if "rmse" in metrics else "accuracy"
    ours, floor = (each.get(name, Score(value=None)) for each in (metrics, baseline))
    if name == "rmse":
        return (
            f"predicts {quoted(target)} with a typical error of {MEANINGS[name].with_doubt(ours)}, "
            f"against {number(floor.value)} for always answering the average"
        )
    right = (
        f"gets {quoted(target)} right for {MEANINGS[name].with_doubt(ours, ' of rows')}, against "
        f"{percent(floor.value)} for always answering the commonest class"
    )
    auc = metrics.get("auc")
    if (ours.low or 0) <= (floor.value or 0) and auc and (auc.low or 0) > 0.5:
        # With a rare class, the share of right answers hides what the probabilities know.
        ranking = MEANINGS["auc"].with_doubt(auc)
        return f"ranks rows better than chance, with an AUC of {ranking} against 0.5, but {right}"
    return right


def _how_tested(validation: ValidationUsed, rows: int) -> str:
    settings, count = validation.model_extra or {}, counted(rows, "row")
    column = quoted(settings.get("column") or "")
    return {
        "kfold": f"in {settings.get('folds')} folds on {count} that it had not seen",
        "time": f"on {count} later in {column} than those that it learned from",
        "group": f"on {count} whose {column} it had not seen",
        "bootstrap": "by the bootstrap, on the rows that each sample left out",
    }.get(validation.method, f"on {count} that it had not seen")
