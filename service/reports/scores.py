"""The metrics in plain words, and the table that sets them against the baseline."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from core.assess.scores import Score
from core.data.schema import Label
from service.models.verdict import Scores
from service.models.wording import number, percent, quoted
from service.reports.blocks import Cell, Figure, Table


class Metric(NamedTuple):
    name: str
    meaning: str
    """Where `{positive}` stands for the class that it is about."""
    written: Callable[[float | None], str] = number

    def interval(self, score: Score) -> str:
        if score.low is None or score.high is None:
            return ""
        return f"{self.written(score.low)} to {self.written(score.high)}"

    def cell(self, score: Score | None, style: str = "") -> Cell:
        score = score or Score(value=None)
        return Cell(self.written(score.value), self.interval(score), style)


METRICS = {
    "accuracy": Metric("Accuracy", "The share of rows that it gets right.", percent),
    "balanced_accuracy": Metric(
        "Balanced accuracy", "The same, with every class counting equally.", percent
    ),
    "precision": Metric("Precision", "When it answers {positive}, how often that is so.", percent),
    "recall": Metric("Recall", "Of the rows that are {positive}, how many it finds.", percent),
    "f1": Metric("F1", "Precision and recall in one figure; 1 is perfect."),
    "auc": Metric("AUC", "How well it ranks rows: 0.5 is chance, 1 is perfect."),
    "average_precision": Metric("Average precision", "Precision over all cut-offs; 1 is perfect."),
    "log_loss": Metric("Log loss", "Punishes being sure and wrong; lower is better."),
    "brier": Metric("Brier score", "The squared error of its probabilities; lower is better."),
    "rmse": Metric("Typical error (RMSE)", "In the target's units; large misses count extra."),
    "mae": Metric("Average error (MAE)", "How far off it is on average, in the target's units."),
    "r2": Metric("R²", "The share of the variation that it explains; 1 is perfect."),
}


def scores_figure(
    columns: Mapping[str, Scores], baseline: Scores, positive: Label | None, title: str
) -> Figure:
    """A column for each model, of which the first is stressed."""
    about = "a class" if positive is None else quoted(positive)
    first, *others = columns.values()

    def cells(metric: Metric, key: str) -> list[Cell]:
        best = metric.cell(first[key], "strong")
        if others:
            return [best, *(metric.cell(scores.get(key)) for scores in others)]
        return [best._replace(note=""), Cell(best.note, style="soft")]

    rows = [
        [
            Cell(metric.name, metric.meaning.format(positive=about)),
            *cells(metric, key),
            Cell(metric.written(baseline[key].value if key in baseline else None)),
        ]
        for key, metric in METRICS.items()
        if key in first
    ]
    guess = "the average" if "rmse" in first else "the commonest class"
    averaged = positive is None and "precision" in first
    return Figure(
        title,
        "With each score goes the range in which it likely lies on new rows. “Guessing” always "
        f"answers {guess}: a useful model does clearly better."
        + (" Scores about a class are averaged over the classes." if averaged else ""),
        Table(["Score", *columns, "Guessing"], rows, "scores")
        if others
        else Table(["Score", *columns, "Likely", "Guessing"], rows, "scores single"),
        wide=True,
    )
