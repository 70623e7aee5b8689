"""The settings that `tune` tries: spread over the space at first, then ever nearer the best."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from core.arrays import Floats
from core.data.data import Task
from core.errors import nearest
from core.learner import Learner
from core.learners import AnyLearner
from core.space import Range, Space

_LEARNER: TypeAdapter[Learner] = TypeAdapter(AnyLearner)
_DRAWS = 60


@dataclass(frozen=True)
class Settings:
    """A learner's settings, as points of the unit cube that has an axis for each parameter."""

    learner: Learner
    space: Space

    def at(self, point: Floats) -> Learner:
        """Raises `ValidationError` where values rule each other out."""
        values = {}
        for (name, axis), share in zip(self.space.items(), point.tolist(), strict=True):
            if isinstance(axis, Range):
                values[name] = round(axis.at(share)) if name in self._whole else axis.at(share)
            else:
                values[name] = axis[min(int(share * len(axis)), len(axis) - 1)]
        return changed(self.learner, values)

    def hypercube(self, count: int, rng: np.random.Generator) -> Floats:
        """A Latin hypercube: each parameter has one point in each of `count` equal stretches."""
        ranks = rng.random((count, len(self.space))).argsort(axis=0)
        return np.asarray((ranks + rng.random(ranks.shape)) / count)

    def fresh(
        self, near: Floats, reach: float, taken: list[Learner], task: Task, rng: np.random.Generator
    ) -> tuple[Floats, Learner] | None:
        """A setting about `reach` from a point, or further, that is valid and not yet taken."""
        for attempt in range(_DRAWS):
            moved = near + rng.normal(size=len(near)) * (reach + attempt / 20)
            point = np.abs((moved + 1) % 2 - 1)  # reflected at the cube's faces
            try:
                learner = self.at(point)
            except ValidationError:
                continue
            able = all(task in e.tasks and not e.conflict(task) for e in learner.nested(task))
            if able and learner not in taken:
                return point, learner
        return None

    def inner(self, task: Task) -> list[Learner]:
        """The learners that the space's choices would put inside this one."""
        found = []
        for name, axis in self.space.items():
            for value in () if isinstance(axis, Range) else axis:
                if isinstance(value, dict | list) and not refusal(self.learner, {name: value}):
                    found += changed(self.learner, {name: value}).nested(task)[1:]
        return found

    def require_some(self) -> None:
        """Raises `ValueError`, with the cause, if a value of the space can never be used."""
        for name in self.space:
            _require_parameter(self.learner, name)
            if any(other.startswith(f"{name}.") for other in self.space):
                raise ValueError(f"space: give {name} or its parameters, not both")
        points = self.hypercube(_DRAWS, np.random.default_rng(0))
        for name, axis in self.space.items():
            for value in (axis.low, axis.high) if isinstance(axis, Range) else axis:
                pinned = Settings(self.learner, self.space | {name: [value]})
                if fault := refusal(self.learner, {name: value}) and pinned._fault(points):
                    raise ValueError(f"space: {name} cannot be {value!r:.50}: {fault}")
        if fault := self._fault(points):
            raise ValueError(f"space: its parameters rule each other out: {fault}")

    def _fault(self, points: Floats) -> str | None:
        for point in points:
            try:
                self.at(point)
            except ValidationError as error:
                fault = _first(error)
            else:
                return None
        return fault

    @cached_property
    def _whole(self) -> set[str]:
        """The parameters that refuse a fraction."""
        found = set()
        for name, axis in self.space.items():
            try:
                if isinstance(axis, Range):
                    changed(self.learner, {name: axis.low // 1 + 0.5})
            except ValidationError as error:
                if "fractional" in _first(error):
                    found.add(name)
        return found


def default_space(learner: Learner) -> Space:
    """The learner's own space and its base's, less what the user has set or ruled out."""
    space = {}
    for name, axis in learner.space().items():
        values = (axis.low, axis.high) if isinstance(axis, Range) else axis
        given = name in learner.model_fields_set and getattr(learner, name) is not None
        if not given and not any(refusal(learner, {name: value}) for value in values):
            space[name] = axis
    if base := getattr(learner, "base", None):
        space |= {f"base.{name}": axis for name, axis in default_space(base).items()}
    return space


def changed(learner: Learner, values: dict[str, Any]) -> Learner:
    """A name such as `base.max_depth` reaches into the learner's base."""
    whole = _written(learner)
    for name, value in values.items():
        *path, last = name.split(".")
        fields = whole
        for step in path:
            fields = fields[step]
        fields[last] = value
    return _LEARNER.validate_python(whole)


def refusal(learner: Learner, values: dict[str, Any]) -> str | None:
    try:
        changed(learner, values)
    except ValidationError as error:
        return _first(error)
    return None


def _written(learner: Learner) -> dict[str, Any]:
    """As a user would write it: without defaults, some of which follow other parameters."""
    fields = learner.model_dump(by_alias=True, exclude_defaults=True)
    for name, value in learner:
        if isinstance(value, Learner):
            fields[name] = _written(value)
        elif isinstance(value, tuple) and value and isinstance(value[0], Learner):
            fields[name] = value
    return fields | {"algorithm": learner.algorithm}


def _require_parameter(learner: Learner, name: str) -> None:
    *path, last = name.split(".")
    for step in path:
        inner = dict(learner).get(step)
        if not isinstance(inner, Learner):
            raise ValueError(f"space: {name[:100]!r} needs the learner to name its {step[:100]!r}")
        learner = inner
    known = [field.alias or each for each, field in type(learner).model_fields.items()]
    known.remove("algorithm")
    if last not in known:
        hint = nearest(last, known) or f" Its parameters are {', '.join(known)}."
        raise ValueError(f"space: {learner.algorithm} has no parameter {last[:100]!r}.{hint}")


def _first(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")
