"""What a user asks for: `auto`, `compare` and `tune` differ in their candidates and their pick."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, Union

from pydantic import Field, model_validator

from core.data.data import MAX_CLASSES, Shape, Task
from core.learner import Learner
from core.learners import LEARNERS, AnyLearner
from core.learners.blend import Blend
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.options import Options
from core.search.portfolio import LAST_RESORT, portfolio
from core.search.tuning import Settings, default_space
from core.space import Space

MAX_COMPARED, MAX_TRIALS = 20, 200


class Auto(Options, frozen=True, title="auto"):
    """Tries many learners within `time_limit` and blends the best. It cannot be nested."""

    algorithm: Literal["auto"] = "auto"
    default_seconds: ClassVar[float] = 60

    def fits(self, task: Task) -> list[Learner]:
        """One of each kind of learner that the search may fit, for checks and for compiling."""
        counts = (2, MAX_CLASSES) if task == "classification" else (0,)
        waves = (wave for count in counts for wave in portfolio(Shape((0,), count), rows=1000))
        entries = [entry.learner for wave in waves for entry in wave]
        found = (each for learner in [*entries, LAST_RESORT] for each in learner.nested(task))
        return [*{type(each): each for each in found}.values(), Blend()]


class Compare(Options, frozen=True):
    """Sets learners side by side on the same folds, and keeps the best."""

    learners: tuple[AnyLearner, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_COMPARED,
        description="By default mlp, svm, and c45 or, for regression, tree.",
    )
    default_seconds: ClassVar[float] = 3600

    def learners_for(self, task: Task) -> list[Learner]:
        return list(self.learners or [Mlp(), Svm(), C45() if task in C45.tasks else Cart()])

    def fits(self, task: Task) -> list[Learner]:
        return [each for learner in self.learners_for(task) for each in learner.nested(task)]


class Tune(Options, frozen=True):
    """Tries settings of one learner on the same folds, and keeps the best."""

    learner: AnyLearner = Field(description="The first trial is this learner as it is given.")
    space: Space = Field(
        default={},
        max_length=20,
        description='By parameter, a list of values or a range `{"low", "high"}`. A name such as '
        "`base.max_depth` reaches into an ensemble's base. By default the learner's own space, "
        "less the parameters that `learner` sets.",
    )
    trials: int = Field(
        default=30, ge=1, le=MAX_TRIALS, description="The most settings that are tried."
    )
    default_seconds: ClassVar[float] = 60

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if type(given) is dict else given

    @model_validator(mode="after")
    def _settle_space(self) -> Self:
        """The default is written in here: a stored learner does not show which fields were set."""
        space = self.space or default_space(self.learner)
        if not space:
            raise ValueError("learner sets every parameter that tune would vary: give a space")
        Settings(self.learner, space).require_some()
        self.__dict__["space"] = space
        return self

    def fits(self, task: Task) -> list[Learner]:
        return self.learner.nested(task) + Settings(self.learner, self.space).inner(task)


def names_of(learners: Sequence[Learner]) -> list[str]:
    """Each one's algorithm, numbered if it occurs more than once."""
    kinds = [each.algorithm for each in learners]
    return [
        f"{kind} {kinds[: at + 1].count(kind)}" if kinds.count(kind) > 1 else kind
        for at, kind in enumerate(kinds)
    ]


Preset = Auto | Compare | Tune

if TYPE_CHECKING:
    LearnerOrAuto = Learner | Auto
else:
    LearnerOrAuto = Annotated[Union[(Auto, *LEARNERS)], Field(discriminator="algorithm")]
