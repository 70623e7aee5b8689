"""The report of a model, and of the search that chose it."""

import json
from collections.abc import Iterator
from dataclasses import replace

from core.errors import Notice
from core.search.leaderboard import Leaderboard
from service.models.schemas import Model
from service.reports.blocks import Facts, Figure, Page, Source
from service.reports.curves import held_out_figures
from service.reports.drivers import driver_figures
from service.reports.learned import Structure, learned_figures
from service.reports.ranking import leaderboard_figures
from service.reports.scores import scores_figure
from service.reports.usage import Server, usage_figures
from service.wording import counted, listed, number, quoted
from service.wording.comparisons import search_verdict

_LONGEST_SETTINGS = 500
_CHOICE = "How did the candidates compare?"


def model_page(model: Model, structure: Structure, dataset: str, server: Server) -> Page:
    board = model.board()
    choice = leaderboard_figures(board, model.baseline.get(board.metric)) if board else []
    return Page(
        "Model report",
        f"Predicting {quoted(model.target)}",
        Source(dataset, model.created_at).about(
            counted(model.rows, "row")
            + (f" weighted by {quoted(w)}" if (w := model.weight) else ""),
            counted(len(model.features), "column"),
            f"learner: {model.learner.algorithm}",
        ),
        model.judged(),
        model.warnings,
        {
            "How good is it?": list(_quality(model)),
            "What drives its answers?": list(driver_figures(model)),
            _CHOICE: choice,
            "What did it learn?": learned_figures(structure, model),
            "How do I call it?": usage_figures(model, server),
            "How was it made?": [_record(model, dataset)],
        },
        sequel=search_verdict(board, []).text if board else "",
    )


def search_page(
    board: Leaderboard, warnings: list[Notice], source: Source, kept: Page | None
) -> Page:
    """The report of the model that was `kept`, with the choice first; or the choice alone."""
    verdict, kind = search_verdict(board, warnings), "Comparison report"
    if kept:
        sections = {_CHOICE: kept.sections[_CHOICE]} | kept.sections
        members = [each.name for each in board.candidates if each.weight]
        sequel = f"The job kept {listed(members)}. {kept.verdict.text}"
        return replace(kept, kind=kind, verdict=verdict, sections=sections, sequel=sequel)
    sections = {_CHOICE: leaderboard_figures(board, None)}
    sequel = "The model that was kept has been deleted."
    return Page(kind, "Choosing a model", source.about(), verdict, warnings, sections, sequel)


def _quality(model: Model) -> Iterator[Figure]:
    if model.metrics:
        title, columns = "Scores on rows that it had not seen", [("This model", model.metrics)]
        yield scores_figure(title, columns, model.baseline, model.positive_class)
    yield from held_out_figures(model, model.classes, model.positive_class)


def _record(model: Model, dataset: str) -> Figure:
    settings = model.learner.model_dump(mode="json", by_alias=True, exclude_none=True)
    left_out = [f"{quoted(each.name)} ({each.reason.rstrip('.')})" for each in model.ignored]
    low, high = model.bounds or (None, None)
    bounds = [f"{end} {number(at)}" for end, at in (("from", low), ("to", high)) if at is not None]
    facts = {
        "Model": model.id,
        "Data": f"{dataset} ({model.dataset})",
        "Task": f"{model.task.capitalize()}. {model.task_reason}",
        "Classes": listed([quoted(label) for label in model.classes or []], 12),
        "Columns used": listed([quoted(each.name) for each in model.features], 15),
        "Columns left out": listed(left_out, 8),
        "Answers are kept": " ".join(bounds),
        "Rule": model.rule.text if model.rule else "",
        "Validation": f"{model.validation.method}. {model.validation.reason}",
    }
    if done := model.calibration:
        facts["Calibration"] = f"{'Applied' if done.applied else 'Not applied'}. {done.reason}"
    facts["Learner"] = json.dumps(settings, ensure_ascii=False)
    if len(facts["Learner"]) > _LONGEST_SETTINGS:
        facts["Learner"] = f"{model.learner.algorithm}. GET /v1/models/{model.id} has its settings."
    facts["Seed"] = str(model.seed)
    return Figure("The record", "", Facts(facts), wide=True)
