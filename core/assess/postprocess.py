"""What a predictor adds to its model's outputs: calibration, a decision, and a range of answers."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from core.arrays import Array, Bools, Floats, Ints
from core.assess.calibration import LEAST_POWER, MOST_POWER, Calibrator
from core.assess.conformal import Nonconformity, label_scores
from core.assess.error_scale import Curve, ErrorScale
from core.assess.kernels import likeliest
from core.assess.metrics import Predictions
from core.assess.rule import Rule
from core.data.schema import Schema, label_text
from core.errors import InvalidInput
from core.saved import Saved, damaged, require


class _Values(BaseModel, allow_inf_nan=False):
    positive: int | None = Field(ge=0, le=1)
    rule: Rule | None
    floor: float | None = Field(gt=0, le=1)
    sources: list[int] = Field(max_length=6)


@dataclass(frozen=True)
class Postprocessor:
    """`Postprocessor(schema)` alone changes nothing, and gives no intervals."""

    schema: Schema
    positive: int | None = None
    """Of two classes, the one that a threshold is about."""
    rule: Rule | None = None
    baseline: Floats | None = None
    """The training rows' class frequencies, or their mean."""
    calibrator: Calibrator | None = None
    nonconformity: Nonconformity | None = None
    error_scale: ErrorScale = field(default_factory=ErrorScale)

    def calibrated(self, outputs: Floats) -> Floats:
        """A model's outputs as users get them. The other methods take these."""
        return self.calibrator(outputs) if self.calibrator else self.schema.clip(outputs)

    def rule_for(self, threshold: float | None = None) -> Rule | None:
        """The rule to decide by, and to state; none means the likeliest class."""
        if threshold is None:
            return self.rule
        if self.positive is None:
            raise InvalidInput("invalid_threshold", "threshold applies only to two classes.")
        return Rule.at(threshold, self.schema.classes, self.positive)

    def labels(self, probabilities: Floats, threshold: float | None = None) -> Ints:
        rule = self.rule_for(threshold)
        return rule.labels(probabilities, self.positive) if rule else likeliest(probabilities)

    def predictions(self, outputs: Floats, ranked: Floats | None = None) -> Predictions:
        """The outputs and their labels, to be scored."""
        return Predictions(
            outputs, self.positive, self.labels(outputs) if self.rule else None, ranked
        )

    def require_level(self, level: float) -> float:
        """Refuse an interval that this model cannot give."""
        if self.nonconformity is None:
            raise InvalidInput(
                "no_intervals",
                "interval: this model kept no held-out errors to make one from. Train it again, "
                'with any validation but "none".',
            )
        reach = self.nonconformity.at(level)
        if math.isinf(reach) and not self.schema.classes:
            most = math.floor(self.nonconformity.levels[-1] * 1e6) / 1e6
            raise InvalidInput(
                "invalid_interval",
                f"interval is {level}, but this model had too few held-out rows for more than "
                f"{most}.",
            )
        return reach

    def interval(self, inputs: Floats, outputs: Floats, level: float) -> Floats:
        """`[row, low or high]`: a range that holds a share `level` of new rows' true values."""
        half = self.require_level(level) * self.error_scale(inputs, outputs[:, 0])
        return self.schema.clip(outputs + half[:, None] * [-1, 1])

    def label_sets(
        self, probabilities: Floats, level: float, threshold: float | None = None
    ) -> Bools:
        """`[row, class]`: sets that hold the label, and at least `level` of the true classes."""
        sets = label_scores(probabilities) <= self.require_level(level)
        sets[np.arange(len(sets)), self.labels(probabilities, threshold)] = True
        return sets

    def save(self) -> Saved:
        arrays: dict[str, Array] = {}
        if self.baseline is not None:
            arrays["baseline"] = self.baseline
        if self.calibrator:
            arrays["powers"] = self.calibrator.powers
        if self.nonconformity:
            arrays |= {"scores": self.nonconformity.scores, "levels": self.nonconformity.levels}
        for place, curve in enumerate(self.error_scale.curves):
            arrays |= {f"knots{place}": curve.knots, f"factors{place}": curve.factors}
        values = _Values(
            positive=self.positive,
            rule=self.rule,
            floor=self.calibrator.floor if self.calibrator else None,
            sources=[curve.source for curve in self.error_scale.curves],
        )
        return Saved(arrays, values.model_dump(mode="json"))

    @classmethod
    def load(cls, saved: Saved, schema: Schema) -> Self:
        """Raises `CorruptModel` unless every answer will be finite and in order."""
        try:
            values = _Values.model_validate(saved.values)
        except ValidationError as error:
            raise damaged("its decision rule or calibration is not valid") from error

        def array(name: str, low: float, high: float, size: int | None = None) -> Floats:
            found = saved.array(name, np.float64, size)
            require(found.size and np.all((found >= low) & (found <= high)), f"{name} is not valid")
            return found

        def ascending(name: str, low: float, high: float, size: int | None = None) -> Floats:
            found = array(name, low, high, size)
            require(np.all(found[1:] >= found[:-1]), f"{name} is out of order")
            return found

        shape, largest = schema.shape, float(np.finfo(np.float64).max)
        require(values.positive is None or shape.classes == 2, "its positive class is not valid")
        if rule := values.rule:
            names = [label_text(label) for label in schema.classes]
            cuts = rule.threshold is not None and values.positive is not None
            require(
                cuts or (names and list(rule.class_weight or ()) == names), "its rule is not valid"
            )
        baseline = calibrator = nonconformity = None
        if "baseline" in saved.arrays:
            baseline = array("baseline", -1e150, 1e150, shape.outputs)
        if values.floor is not None:
            powers = array("powers", LEAST_POWER / 2, MOST_POWER * 2, shape.classes)
            calibrator = Calibrator(values.floor, powers)
        if "scores" in saved.arrays:
            scores = ascending("scores", -1 if shape.classes else 0, 1e250)
            nonconformity = Nonconformity(scores, ascending("levels", 0, 1, len(scores)))
        curves = []
        for place, source in enumerate(values.sources):
            require(-1 <= source < shape.inputs, "its interval names an unknown input")
            knots = ascending(f"knots{place}", -largest, largest)
            curves.append(Curve(source, knots, array(f"factors{place}", 0, 1e9, len(knots) + 1)))
        error_scale = ErrorScale(tuple(curves))
        return cls(schema, values.positive, rule, baseline, calibrator, nonconformity, error_scale)
