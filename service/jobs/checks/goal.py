"""Checking a job's goal against the dataset's profile, so that it is refused at submission."""

import numpy as np

from core.assess.goal import Goal
from core.assess.labels import class_weights, find_class
from core.assess.validation import Group, KFold, Time, Validation
from core.errors import InvalidInput
from service.jobs.checks.columns import Columns, require_time
from service.jobs.checks.roles import RolesPlan
from service.tables.profile import ColumnProfile


def plan_goal(asked: Goal, roles: RolesPlan, columns: Columns) -> Goal:
    asked.require_fit(roles.task, columns[roles.target].distinct)
    if asked.positive_class is not None:
        is_classes = roles.task == "classification"
        find_class(columns.classes(roles.target) if is_classes else (), asked.positive_class)
    if isinstance(asked.class_weight, dict):
        classes = columns.classes(roles.target)
        class_weights(asked.class_weight, classes)
    fields = {name: getattr(asked, name) for name in Goal.model_fields}
    return Goal(
        **fields | {"validation": _plan_validation(asked.validation, roles.target, columns)}
    )


def _plan_validation(asked: Validation | None, target: str, columns: Columns) -> Validation | None:
    """`asked`, with its column's name as the dataset has it. The rows decide for one left out."""
    (asked or KFold(folds=2)).require_rows(columns.rows - columns[target].missing)
    if not isinstance(asked, Time | Group):
        return asked
    column = columns.named("validation.column", asked.column)
    asked = asked.model_copy(update={"column": column.name})
    if column.name == target:
        raise InvalidInput("invalid_validation", f"validation.column: {target!r} is the target.")
    if isinstance(asked, Group):
        asked.require_groups(column.distinct)
    else:
        require_time(column, "invalid_validation", "validation.column")
        asked.require_span(column.distinct - 1 if column.type == "category" else _span(column))
    return asked


def _span(column: ColumnProfile) -> float:
    """From the least value to the greatest; in days for dates."""
    if isinstance(column.min, str) and isinstance(column.max, str):
        first, last = (np.datetime64(each.removesuffix("Z")) for each in (column.min, column.max))
        return float((last - first) / np.timedelta64(1, "D"))
    return float(column.max or 0) - float(column.min or 0)
