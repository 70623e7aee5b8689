"""How probabilities become a label, when that is not simply the likeliest class."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats, Ints
from core.data.schema import Label, label_text


class Rule(BaseModel, frozen=True, allow_inf_nan=False):
    """It moves the label, never the probabilities."""

    text: str = Field(description="The rule in a sentence.")
    class_weight: dict[str, float] | None = Field(
        default=None, description="By class: what its probability is multiplied by."
    )
    positive_class: Label | None = None
    threshold: float | None = Field(
        default=None, description="Of two classes: the probability from which the positive wins."
    )

    @classmethod
    def at(cls, threshold: float, classes: tuple[Label, ...], positive: int) -> Self:
        label = classes[positive]
        text = (
            f"The answer is {label_text(label)!r} when its probability is at least {threshold:.4g}."
        )
        return cls(text=text, positive_class=label, threshold=threshold)

    @classmethod
    def weighted(cls, weights: Floats, classes: tuple[Label, ...], positive: int | None) -> Self:
        by_class = dict(zip(map(label_text, classes), weights.tolist(), strict=True))
        if positive is None:
            text = "The answer is the class whose probability times its weight is greatest."
            return cls(text=text, class_weight=by_class)
        rule = cls.at(float(weights[1 - positive] / weights.sum()), classes, positive)
        return rule.model_copy(update={"class_weight": by_class})

    def labels(self, probabilities: Floats, positive: int | None) -> Ints:
        if self.threshold is not None and positive is not None:
            return np.where(probabilities[:, positive] >= self.threshold, positive, 1 - positive)
        assert self.class_weight
        weights: Floats = np.fromiter(self.class_weight.values(), np.float64)
        return np.asarray((probabilities * weights).argmax(axis=1))
