"""The two roles of every algorithm: a learner is its parameters, a model is its arrays."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np

from core.arrays import Floats
from core.compiled import kernel
from core.data.data import Data, Shape, Task
from core.data.schema import Schema
from core.options import Options
from core.run import Run
from core.saved import Saved
from core.space import Space


class Model(Protocol):
    """What a fit leaves behind. It needs neither its training data nor the database."""

    def predict(self, inputs: Floats) -> Floats:
        """Answer a C-ordered matrix `[input, row]` of numbers and category codes; NaN is unknown.

        Returns a new `[row, output]`: one probability for each class, or the one predicted value.
        A row's answer does not depend on the other rows.
        """

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        """What was learned, as JSON, in the user's own column names and labels.

        `brief` asks for no more than a page can show, in time and memory that stay small.
        """

    def save(self) -> Saved:
        """Everything that the learner's `load` needs to answer exactly as this model does."""


Link = Literal["identity", "log", "softmax"]


class Scores(Protocol):
    """A model's answers before its last step, which can be shared out exactly among its inputs."""

    @property
    def link(self) -> Link:
        """That step: none, exp or softmax. Two classes have one score, the second's log odds."""

    def scores(self, inputs: Floats) -> Floats:
        """`[row, output]`."""

    def base(self, background: Floats) -> Floats:
        """`[output]`: the mean score, over the training rows or else over `background`."""

    def contributions(self, inputs: Floats, mix: Floats, background: Floats) -> Floats:
        """`[row, input]`: Shapley values of the sum of `mix[row, output]` times each score."""


@runtime_checkable
class Additive(Protocol):
    """An optional ability of a model. Without it, contributions are sampled."""

    def additive(self) -> Scores: ...


@runtime_checkable
class Average(Protocol):
    """An optional ability of a model that is made of others: they are then explained one by one."""

    def averaged(self) -> list[tuple[float, Model]]:
        """Shares and members whose weighted sum is this model's answer; none if it is not."""


class Learner(Options, frozen=True):
    """An algorithm's parameters: at once the request schema, its docs and the stored record."""

    algorithm: str
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "regression")
    growth: ClassVar[float] = 1.2
    """The power of the rows by which a search expects a fit's time to grow."""
    unsteady: ClassVar[bool] = False
    """Whether fits with different seeds differ enough for their average to be clearly better."""

    @abstractmethod
    def fit(self, data: Data, run: Run) -> Model:
        """Learn from weighted rows, where a weight is a count and may be zero.

        One seed gives one model, whatever the number of threads.
        """

    @abstractmethod
    def load(self, saved: Saved, shape: Shape) -> Model:
        """Rebuild a model of this learner; raise `CorruptModel` unless it is safe to run.

        An ensemble calls this on its base as it was asked for, not as `resolved` completed it.
        """

    def resolved(self, model: Model) -> Self:
        """These parameters, with the values that the fit of `model` chose for those left open."""
        return self

    def nested(self, task: Task) -> list["Learner"]:
        """This learner, then every learner that it would fit for `task`, at any depth."""
        return [self]

    def conflict(self, task: Task) -> str | None:
        """If a parameter rules out one of `tasks`: a sentence that names it and the remedy."""
        return None

    def target_conflict(self, least: float) -> str | None:
        """The same, if a parameter rules out a regression's target that falls as low as `least`."""
        return None

    def space(self) -> Space:
        """What `tune` varies by default, less whatever these parameters set or rule out."""
        return {}

    @classmethod
    def variants(cls) -> list[Self]:
        """Quick settings that between them reach every kernel, so that all compile ahead of use."""
        return [cls.model_validate({})]


def outputs_of(model: Model, inputs: Floats) -> Floats:
    """A model's answers as users get them, and as they are scored.

    Probabilities are rounded so that rounding noise cannot break a tie: the first of the
    likeliest classes is then the label, and no label contradicts its probabilities.
    """
    outputs = model.predict(inputs)
    return _rounded(np.ascontiguousarray(outputs)) if outputs.shape[1] > 1 else outputs


@kernel
def _rounded(outputs: Floats) -> Floats:
    """To 12 places, in place."""
    cells = outputs.reshape(-1)
    for at in range(cells.size):
        cells[at] = np.rint(cells[at] * 1e12) / 1e12
    return outputs
