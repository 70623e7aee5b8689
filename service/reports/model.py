"""The report of a model."""

import json
from collections.abc import Iterator

from service.models.schemas import Model
from service.models.verdict import model_verdict
from service.models.wording import counted, listed, number, quoted, shortened
from service.reports.blocks import Facts, Figure, Page, Section
from service.reports.curves import held_out_figures
from service.reports.drivers import driver_figures
from service.reports.learned import Structure, learned_figures
from service.reports.scores import scores_figure
from service.reports.usage import Server, usage_figures


def model_page(model: Model, structure: Structure, dataset: str, server: Server) -> Page:
    ranked = [each.feature for each in model.importance] or [each.name for each in model.features]
    classes = len(model.classes or [])
    return Page(
        "Model report",
        f"Predicting {quoted(model.target)}",
        [
            dataset,
            counted(model.rows, "row"),
            counted(len(model.features), "column"),
            *([f"rows counted by their {quoted(model.weight)}"] if model.weight else []),
            f"learner: {model.learner.algorithm}",
            f"{model.created_at:%Y-%m-%d %H:%M} UTC",
        ],
        model_verdict(model),
        model.warnings,
        [
            Section("How good is it?", list(_quality(model))),
            Section("What drives its answers?", list(driver_figures(model))),
            Section("What did it learn?", learned_figures(structure, ranked, classes)),
            Section("How do I call it?", usage_figures(model, server)),
            Section("How was it made?", [_making(model, dataset)]),
        ],
    )


def _quality(model: Model) -> Iterator[Figure]:
    if model.metrics:
        columns = {"This model": model.metrics}
        title = "Scores on rows that it had not seen"
        yield scores_figure(columns, model.baseline, model.positive_class, title)
    yield from held_out_figures(model, model.classes, model.positive_class)


def _making(model: Model, dataset: str) -> Figure:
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
        "Rows weighted by": model.weight and quoted(model.weight),
        "Answers are kept": " ".join(bounds),
        "Validation": f"{model.validation.method}. {model.validation.reason}",
        "Probabilities": model.calibration and model.calibration.reason,
        "Rule": model.rule and model.rule.text,
        "Learner": shortened(json.dumps(settings, ensure_ascii=False), 1200),
        "Seed": str(model.seed),
    }
    return Figure(
        "The record",
        "What is needed to make the same model again.",
        Facts({name: value for name, value in facts.items() if value}),
        wide=True,
    )
