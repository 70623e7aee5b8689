"""Each column's role in a job that learns, chosen from the dataset's profile or refused at once."""

from collections import Counter

from pydantic import Field

from core.assess.labels import require_classes
from core.data.data import Task
from core.data.schema import Bounds
from core.data.table import Roles
from core.errors import InvalidInput
from core.learner import Learner
from core.learners import LEARNERS
from service.jobs.base import JobRequest, Plan
from service.jobs.checks.columns import Columns, plan_weight, range_of
from service.models.schemas import Ignored
from service.tables import ColumnProfile

_MOST_INFERRED_CLASSES = 20
_MAX_TARGET = 1e100
"""Squared errors, and their sums, stay finite below this."""


class RolesRequest(JobRequest, frozen=True):
    target: str = Field(description="The column to predict.")
    task: Task | None = Field(default=None, description="By default, inferred from the target.")
    features: list[str] | None = Field(
        default=None,
        min_length=1,
        description="The columns to predict from. By default all others, less identifiers.",
    )
    ignore: list[str] = Field(default=[], description="Columns to leave out.")
    weight: str | None = Field(
        default=None, description="A column of row weights: 2 means that the row counts twice."
    )
    bounds: Bounds | None = Field(
        default=None,
        description="The least and greatest value that a regression may predict, such as "
        "`[0, null]`. By default nothing is clipped.",
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="One seed gives one model.")


class RolesPlan(Plan):
    target: str
    task: Task
    task_reason: str
    features: list[str]
    ignored: list[Ignored]
    weight: str | None
    bounds: Bounds | None
    seed: int
    dates: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    """With `dates`, the columns that may show how rows depend on each other."""
    least: float | None = None
    """A regression target's least value, unless its row may have no weight."""

    def columns(self) -> list[str]:
        return [
            *self.features,
            self.target,
            self.weight or self.target,
            *self.dates,
            *self.identifiers,
        ]

    def roles(self, columns: Columns) -> Roles:
        features = {name: columns[name].spelling for name in self.features}
        bounds = self.bounds or (None, None)
        return Roles(
            self.target, self.task, features, self.weight, bounds, self.identifiers, self.dates
        )


def plan_roles(request: RolesRequest, columns: Columns) -> RolesPlan:
    target = columns.named("target", request.target)
    task, task_reason = _task(request.task, target, columns.rows - target.missing)
    weight = (
        None if request.weight is None else plan_weight(columns.named("weight", request.weight))
    )
    if weight == target.name:
        raise InvalidInput("invalid_weight", f"weight: {weight!r} is the target.")
    features, ignored = _features(request, columns, target.name, weight)
    all_count = weight is None or range_of(columns[weight])[0] > 0
    return RolesPlan(
        target=target.name,
        task=task,
        task_reason=task_reason,
        features=features,
        ignored=ignored,
        weight=weight,
        bounds=request.bounds and _bounds(request.bounds, task, target),
        seed=request.seed,
        dates=tuple(columns.dates()),
        identifiers=tuple(name for name in columns.identifiers() if name != target.name),
        least=range_of(target)[0] if task == "regression" and all_count else None,
    )


def require_able(learner: Learner, plan: RolesPlan) -> None:
    """Refuse a learner that cannot do the task, or that has such a member."""
    task = plan.task
    for each in learner.nested(task):
        fault = each.conflict(task)
        if task not in each.tasks:
            role = "" if each is learner else f", a member of {learner.algorithm},"
            able = (kind.model_validate({}).algorithm for kind in LEARNERS if task in kind.tasks)
            fault = (
                f"{each.algorithm}{role} cannot do that. Use one of {', '.join(able)}; or "
                'set "task": "classification" if the values are classes.'
            )
        if fault:
            raise InvalidInput(
                "unsupported_task", f"The task is {task}. {plan.task_reason} {fault}"
            )
        if plan.least is not None and (fault := each.target_conflict(plan.least)):
            raise InvalidInput("negative_target", fault)


def _task(asked: Task | None, target: ColumnProfile, rows: int) -> tuple[Task, str]:
    name, distinct = repr(target.name), target.distinct
    if distinct < 2:
        raise InvalidInput(
            "constant_target",
            f"The target {name} has {'one value only' if distinct else 'no values'}, so there is "
            "nothing to learn. It needs at least two.",
        )
    if target.type == "date" or (asked == "regression" and target.type != "number"):
        raise InvalidInput(
            "invalid_target",
            f"The target {name} is a {target.type} column. Regression needs numbers; "
            "classification takes numbers, categories or booleans.",
        )
    task: Task = "classification"
    if asked:
        task, reason = asked, "It was asked for."
    elif target.type != "number":
        reason = f"The target {name} is a {target.type} column."
    elif distinct == 2:
        reason = f"The target {name} has only two different values."
    elif target.whole and distinct <= min(_MOST_INFERRED_CLASSES, rows / 2):
        reason = f"The target {name} has only {distinct} different whole numbers."
    else:
        task, reason = "regression", f"The target {name} has {distinct:,} different numbers."
    if task == "classification":
        require_classes(target.name, distinct)
    elif max(map(abs, range_of(target))) > _MAX_TARGET:
        raise InvalidInput("invalid_target", f"The target {name} has values past {_MAX_TARGET:g}.")
    return task, reason


def _bounds(bounds: Bounds, task: Task, target: ColumnProfile) -> Bounds:
    low, high = bounds
    if task != "regression":
        raise InvalidInput("invalid_bounds", f"bounds is for regression, and the task is {task}.")
    if low is not None and high is not None and low >= high:
        raise InvalidInput("invalid_bounds", f"bounds: {low:g} must be less than {high:g}.")
    least, most = range_of(target)
    if (low is not None and low >= most) or (high is not None and high <= least):
        raise InvalidInput(
            "invalid_bounds",
            f"bounds: {target.name!r} runs from {least:g} to {most:g}, so these would clip it all.",
        )
    return bounds


def _features(
    request: RolesRequest, columns: Columns, target: str, weight: str | None
) -> tuple[list[str], list[Ignored]]:
    left_out = {columns.named("ignore", name).name: "It is in ignore." for name in request.ignore}
    if request.features is None:
        for name, column in columns.items():
            if column.identifier and name not in (target, weight):
                left_out.setdefault(name, "It looks like an identifier; features can name it.")
        features = [
            name for name in columns if name not in (target, weight) and name not in left_out
        ]
    else:
        features = [columns.named("features", name).name for name in request.features]
        faults = {name: "is named twice" for name, count in Counter(features).items() if count > 1}
        faults |= dict.fromkeys(left_out, "is also in ignore") | {target: "is the target"}
        if name := next((name for name in features if name in faults), ""):
            raise InvalidInput("invalid_features", f"features: {name!r} {faults[name]}.")
    ignored = [Ignored(name=name, reason=why) for name, why in left_out.items() if name != target]
    if not features:
        reasons = "".join(f" {each.name!r}: {each.reason}" for each in ignored[:5])
        raise InvalidInput("no_features", f"No column is left to predict from.{reasons}")
    return features, ignored
