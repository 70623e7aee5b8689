"""What a user asks of a model, beyond its columns and its learner."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from core.arrays import Floats
from core.assess.labels import class_weights
from core.assess.metrics import Metric, metrics_of
from core.assess.rule import Rule
from core.assess.validation import Group, Time, Validation
from core.data.data import Task
from core.data.schema import Label
from core.errors import InvalidInput

_Weight = Annotated[float, Field(ge=1e-9, le=1e9)]


class Goal(BaseModel):
    validation: Validation | None = Field(
        default=None,
        description="By default forward in time if the rows follow a date or the target moves with "
        "one, by group if an identifier repeats, and otherwise five folds or, for a large "
        "table, a holdout.",
    )
    positive_class: Label | None = Field(
        default=None,
        description="Of two classes, the one that precision and recall are about. By default the "
        "one that means yes, or else the rarer.",
    )
    class_weight: Literal["balanced"] | dict[str, _Weight] | None = Field(
        default=None,
        description="`balanced`, or a weight by class (1 where none is given). It moves the "
        "decision, not the probabilities; the model shows the resulting `rule`.",
    )
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Of two classes: answer `positive_class` from this probability up. By default "
        "the likeliest class is answered.",
    )
    calibrate: bool = Field(
        default=True, description="Calibrate probabilities where that helps on held-out rows."
    )
    metric: Metric | None = Field(
        default=None,
        description="What a search optimises. By default `log_loss`, or `rmse`. "
        "`balanced_accuracy` makes `balanced` the default `class_weight`.",
    )

    def validation_columns(self) -> list[str]:
        return [self.validation.column] if isinstance(self.validation, Time | Group) else []

    def rule(self, classes: tuple[Label, ...], totals: Floats, positive: int | None) -> Rule | None:
        """`totals` is the weight of each class's rows."""
        if self.threshold is not None and positive is not None:
            return Rule.at(self.threshold, classes, positive)
        if isinstance(self.class_weight, dict):
            return Rule.weighted(class_weights(self.class_weight, classes), classes, positive)
        # No choice of learner can make up for the wrong rule.
        if self.class_weight or self.metric == "balanced_accuracy":
            return Rule.weighted(totals.mean() / totals, classes, positive)
        return None

    def require_fit(self, task: Task, classes: int) -> None:
        """Refuse what does not suit the task."""
        if self.metric and self.metric not in metrics_of(task):
            raise InvalidInput(
                "invalid_metric",
                f"metric: {self.metric} is not for {task}. Use one of "
                f"{', '.join(metrics_of(task))}.",
            )
        if self.class_weight is not None and task != "classification":
            raise InvalidInput(
                "invalid_class_weight", f"class_weight is for classes, and the task is {task}."
            )
        if self.threshold is not None and (task, classes) != ("classification", 2):
            raise InvalidInput("invalid_threshold", "threshold applies only to two classes.")
        if self.threshold is not None and self.class_weight is not None:
            raise InvalidInput(
                "invalid_threshold", "threshold and class_weight both set the decision: give one."
            )
