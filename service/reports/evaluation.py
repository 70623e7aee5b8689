"""The report of an `evaluate` job."""

from core.errors import Notice
from service.jobs.kinds.evaluate import EvaluateResult
from service.reports.blocks import Facts, Figure, Page, Source
from service.reports.curves import held_out_figures
from service.reports.ranking import Entrant, ranking_figures
from service.reports.scores import scores_figure
from service.wording import counted, quoted
from service.wording.comparisons import evaluation_verdict

_COLUMNS = 4


def evaluation_page(result: EvaluateResult, warnings: list[Notice], source: Source) -> Page:
    names, best, metric = result.names(), result.models[0], result.metric
    level = {result.best, *result.tied}
    entrants = [
        Entrant(
            names[it.model], it.metrics[metric], it.differences.get(metric), it.model not in level
        )
        for it in result.models
    ]
    ranking = ranking_figures(entrants, metric, result.higher_is_better, result.baseline[metric])
    columns = [(names[each.model], each.metrics) for each in result.models[:_COLUMNS]]
    title = "Scores on these rows" + f", of the best {_COLUMNS}" * (len(names) > _COLUMNS)
    scores = scores_figure(title, columns, result.baseline, result.positive_class)
    plots = held_out_figures(best, result.classes, result.positive_class)
    return Page(
        "Evaluation report",
        f"Predicting {quoted(result.target)} on other rows",
        source.about(counted(result.rows, "row"), counted(len(names), "model")),
        evaluation_verdict(result, names, warnings),
        warnings,
        {
            "Which is best?": list(ranking) if len(names) > 1 else [],
            "How good are they?" if len(names) > 1 else "How good is it?": [scores],
            f"A closer look at {names[best.model]}": list(plots),
            "What was tested?": [_record(result, names, source)],
        },
    )


def _record(result: EvaluateResult, names: dict[str, str], source: Source) -> Figure:
    column = quoted(result.intervals.column or "")
    units = {"rows": "rows", "group": f"groups by {column}", "time": f"spans of time in {column}"}
    facts = {
        **{name: key for key, name in names.items()},
        "Data": source.dataset,
        "Rows weighted by": quoted(result.weight) if result.weight else "",
        "Taken as independent": units[result.intervals.by],
    }
    return Figure("The record", "Each model has a report of its own.", Facts(facts), wide=True)
