"""What learners that hold other learners share: their limits, and the loading of members."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from core.data.data import Shape, Task
from core.learner import Learner, Model
from core.learners.ensemble.committee import Committee, Rule
from core.saved import Saved, require

if TYPE_CHECKING:
    from core.learners import AnyLearner

MAX_DEPTH = 3
MAX_MEMBERS = 2_000
MAX_TOTAL = 50_000


class Ensemble(Learner, frozen=True):
    @abstractmethod
    def learners_for(self, task: Task) -> list[Learner]:
        """The learners directly inside this one, with the task's defaults for any left out."""

    def nested(self, task: Task) -> list[Learner]:
        return [self, *(each for inner in self.learners_for(task) for each in inner.nested(task))]

    @model_validator(mode="before")
    @classmethod
    def _limit_depth(cls, given: Any) -> Any:
        """Checked from the outside in, before the nesting is followed any further."""
        level = _inside(given)
        for _ in range(MAX_DEPTH):
            level = [inner for each in level for inner in _inside(each)]
        if level:
            raise ValueError(f"Ensembles may be nested at most {MAX_DEPTH} deep")
        return given

    @model_validator(mode="after")
    def _limit_members(self) -> Self:
        if (total := self._most_members()) > MAX_TOTAL:
            raise ValueError(
                f"With those of the learners inside it, this has {total:,} members in all, and "
                f"the limit is {MAX_TOTAL:,}. Lower members"
            )
        return self

    def _most_members(self) -> int:
        return max(_total(self, task) for task in self.tasks)

    def _completed(self, **chosen: object) -> Self:
        """With what the fit chose, unless counts that were left open then pass the limit."""
        found = self.model_copy(update=chosen)
        return found if found._most_members() <= MAX_TOTAL else self


def _inside(learner: Any) -> list[Any]:
    """The learners that one names, whether it is still JSON or already checked."""
    fields = dict(learner) if isinstance(learner, dict | Learner) else {}
    listed = fields.get("learners")
    named = [fields.get("base"), *(listed if isinstance(listed, list | tuple) else ())]
    return [each for each in named if each is not None]


def _total(learner: Learner, task: Task) -> int:
    """How many models a fit ends with. Trees and rounds count too, where their number is set."""
    inner = learner.learners_for(task) if isinstance(learner, Ensemble) else []
    members: int = getattr(learner, "members", None) or 1
    return members * (sum(_total(each, task) for each in inner) or 1)


class OverBase(Ensemble, frozen=True):
    """An ensemble whose members are all fitted by one learner."""

    base: "AnyLearner | None" = Field(
        default=None,
        description=f"The learner that fits each member. Ensembles nest at most {MAX_DEPTH} deep, "
        f"with at most {MAX_TOTAL:,} members in all. By default tree, but for adaboost on classes "
        "c45.",
    )
    members: int = Field(default=50, ge=1, le=MAX_MEMBERS, description="How many are fitted.")

    def resolved(self, model: Model) -> Self:
        """What the base left open is filled in only if every member chose alike."""
        assert isinstance(model, Committee)
        [base] = self.learners_for(model.shape.task)
        first, *rest = (base.resolved(member) for member in model.members)
        alike = all(each == first for each in rest)
        return self._completed(base=first if alike else base)

    def _load(self, saved: Saved, shape: Shape, rule: Rule, facts: dict[str, Any]) -> Committee:
        require(len(saved.parts) <= self.members, "it has too many members")
        learners = self.learners_for(shape.task) * len(saved.parts)
        return Committee.load(saved, shape, learners, rule, facts)
