"""The metrics in plain words."""

from collections.abc import Callable
from typing import NamedTuple

from core.assess.intervals import Score
from service.wording import number, percent


class Meaning(NamedTuple):
    name: str
    """As it stands in the middle of a sentence."""
    text: str
    """Where `{positive}` stands for the class that it is about."""
    written: Callable[[float | None], str] = number

    def interval(self, score: Score) -> str:
        if score.low is None or score.high is None:
            return ""
        return f"{self.written(score.low)} to {self.written(score.high)}"

    def with_doubt(self, score: Score, unit: str = "") -> str:
        interval = self.interval(score)
        doubt = f"likely {interval}" if interval else "too few rows to say how sure that is"
        return f"{self.written(score.value)}{unit} ({doubt})"


MEANINGS = {
    "accuracy": Meaning("accuracy", "The share of rows that it gets right.", percent),
    "balanced_accuracy": Meaning(
        "balanced accuracy", "The same, with every class counting equally.", percent
    ),
    "precision": Meaning("precision", "When it answers {positive}, how often that is so.", percent),
    "recall": Meaning("recall", "Of the rows that are {positive}, how many it finds.", percent),
    "f1": Meaning("F1", "Precision and recall in one figure; 1 is perfect."),
    "auc": Meaning("AUC", "How well it ranks rows: 0.5 is chance, 1 is perfect."),
    "average_precision": Meaning("average precision", "Precision over all cut-offs; 1 is perfect."),
    "log_loss": Meaning("log loss", "Punishes being sure and wrong; lower is better."),
    "brier": Meaning("Brier score", "The squared error of its probabilities; lower is better."),
    "rmse": Meaning("typical error (RMSE)", "In the target's units; large misses count extra."),
    "mae": Meaning("average error (MAE)", "How far off it is on average, in the target's units."),
    "r2": Meaning("R²", "The share of the variation that it explains; 1 is perfect."),
}
