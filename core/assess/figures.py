"""What is reported about a model: its figures on rows that it did not see."""

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats
from core.assess import curves
from core.assess.calibration import Calibration
from core.assess.metrics import Guesses, Sample, confusion
from core.assess.rule import Rule
from core.assess.scores import Score


class Charts(BaseModel):
    confusion: list[list[float]] | None = Field(
        default=None, description="Weight by actual class (rows) and predicted class (columns)."
    )
    roc: curves.Roc | None = Field(default=None, description="For two classes.")
    lift: curves.Lift | None = Field(default=None, description="For two classes.")
    thresholds: list[curves.AtThreshold] | None = Field(
        default=None, description="For two classes."
    )
    reliability: curves.Reliability | None = None
    residuals: curves.Residuals | None = None


class _Scores(BaseModel):
    held_out_rows: int = 0
    metrics: dict[str, Score] = {}
    baseline: dict[str, Score] = Field(
        default={},
        description="The metrics of always answering the class frequencies, or the mean.",
    )
    calibration: Calibration | None = Field(
        default=None, description="Whether the probabilities are calibrated, and why."
    )
    rule: Rule | None = Field(
        default=None, description="How the label is chosen; null means the likeliest class."
    )


class Figures(Charts, _Scores):
    """From rows that the scored models did not see. Empty without validation."""


def charts(sample: Sample, guesses: Guesses, positive: int | None) -> Charts:
    y, weights, outputs = sample.y, sample.weights, guesses.outputs
    if outputs.shape[1] == 1:
        return Charts(residuals=curves.residuals(y, weights, outputs[:, 0]))
    found = Charts(confusion=confusion(sample, guesses).tolist())
    claimed = outputs.argmax(axis=1) if positive is None else positive
    hits: Floats = (y == claimed).astype(np.float64)
    probabilities = outputs[np.arange(len(y)), claimed]
    found.reliability = curves.reliability(hits, weights, probabilities)
    if positive is not None and 0 < hits.sum() < len(y):
        found.roc, found.lift = curves.roc_and_lift(hits, weights, guesses.ranks[:, positive])
        found.thresholds = curves.by_threshold(hits, weights, probabilities)
    return found
