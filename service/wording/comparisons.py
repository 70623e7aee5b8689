"""The verdict on learners or models that were set side by side, in one sentence."""

from collections.abc import Mapping, Sequence

from core.assess.evaluation import Evaluation
from core.assess.intervals import Score
from core.errors import Notice
from core.search.leaderboard import Leaderboard
from core.studies.results import Traits
from service.wording import counted, listed, quoted
from service.wording.meanings import MEANINGS
from service.wording.verdict import Verdict, doubted, how_good, tone_of


def search_verdict(board: Leaderboard, warnings: Sequence[Notice]) -> Verdict:
    best = next(each for each in board.candidates if each.name == board.best)
    meaning, scored = MEANINGS[board.metric], [each for each in board.candidates if each.score]
    score = meaning.written(best.score.value if best.score else None)
    folds = counted(board.folds, "fold")
    if board.verdict == "only_one":
        claim = f"only {best.name} was scored, so nothing was compared; its {meaning.name} is"
        return doubted(f"{claim} {score}, when tested in {folds}", "unsure", warnings)
    field = counted(len(scored), "candidate")
    claim = _ranking(best.name, board.tied, field)
    if (members := sum(each.weight > 0 for each in scored)) > 1:  # then no one had to win
        alone = f"alone, {best.name} did best" + ", maybe by chance" * bool(board.tied)
        claim = f"the model blends {members} of {field}; {alone}"
    claim += f"; its {meaning.name} is {score}, when tested in {folds}"
    return doubted(claim, "unsure" if board.tied and members < 2 else "good", warnings)


def evaluation_verdict(
    result: Evaluation, names: Mapping[str, str], warnings: Sequence[Notice]
) -> Verdict:
    """`names` says what to call each model, by its id."""
    good = how_good(result.target, result.models[0].metrics, result.baseline)
    good += f", when tested on {counted(result.rows, 'row')}"
    if result.verdict == "only_one":
        tone = tone_of(result.models[0].metrics)
        return doubted(f"the model {names[result.best]} {good}", tone, warnings)
    field = f"{len(names)} models by {MEANINGS[result.metric].name}"
    claim = _ranking(names[result.best], [names[key] for key in result.tied], field)
    return doubted(f"{claim}; it {good}", "unsure" if result.tied else "good", warnings)


def _ranking(best: str, tied: list[str], field: str) -> str:
    if not tied:
        return f"the clear winner among {field} is {best}"
    return f"there is no clear winner among {field}: {best} leads {listed(tied)}, maybe by chance"


def traits_verdict(result: Traits, warnings: Sequence[Notice]) -> Verdict:
    powers = {each.name: each.traits.get("predictive_power") for each in result.learners}
    scored = {name: it for name, it in powers.items() if it and it.value is not None}
    if not scored:
        return doubted(f"no learner could be scored on {quoted(result.target)}", "bad", warnings)
    pick = max if result.higher_is_better else min
    best = pick(scored, key=lambda name: scored[name].value or 0)
    top, meaning = scored[best], MEANINGS[result.metric]
    score = Score(value=top.value, low=top.low, high=top.high)
    close = [
        name
        for name, each in scored.items()
        if name != best
        and (top.low is None or top.high is None or top.low <= (each.value or 0) <= top.high)
    ]
    goods = {
        each.name: sum(trait.rating == "good" for trait in each.traits.values())
        for each in result.learners
    }
    most = max(goods.values())
    sturdy = [name for name, count in goods.items() if count == most]
    rated = f"rated good on {most} of the {len(result.measures)} traits"
    tested = (
        f"{meaning.with_doubt(score)}, against {meaning.written(result.baseline)} for guessing, "
        f"when tested on {counted(result.rows, 'row')} in {counted(result.folds, 'fold')}"
    )
    if len(scored) == 1:
        claim = f"the learner {best} is {rated}; on {quoted(result.target)} its {meaning.name} is"
        return doubted(f"{claim} {tested}", "good", warnings, useless=top.rating == "poor")
    field = f"{len(scored)} learners at predicting {quoted(result.target)}"
    claim = _ranking(best, close, field) if close else f"the best of {field} is {best}"
    claim += f"; its {meaning.name} is {tested}; {listed(sturdy)} "
    claim += f"{'are' if sturdy[1:] else 'is'} {rated}, the most of any"
    return doubted(claim, "unsure" if close else "good", warnings, useless=top.rating == "poor")
