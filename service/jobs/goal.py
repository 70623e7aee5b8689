"""Checking a job's goal against the dataset's profile, so that it is refused at submission."""

import numpy as np

from core.assess.goal import Goal, find_class
from core.assess.rule import class_weights
from core.assess.validation import Group, KFold, Time, Validation
from core.data.data import MAX_CLASSES
from core.data.schema import Label, plain_number
from core.errors import InvalidInput
from service.jobs.roles import Columns, RolesPlan, require_time
from service.tables import ColumnProfile


def plan_goal(asked: Goal, roles: RolesPlan, columns: Columns) -> Goal:
    target = columns[roles.target]
    asked.require_fit(roles.task, target.distinct)
    classes = known_classes(target) if roles.task == "classification" else ()
    if asked.positive_class is not None:
        find_class(classes, asked.positive_class)
    if asked.class_weight is not None and classes:
        class_weights(asked.class_weight, classes, np.ones(len(classes)))
    fields = {name: getattr(asked, name) for name in Goal.model_fields}
    return Goal(**fields | {"validation": plan_validation(asked.validation, roles.target, columns)})


def plan_validation(asked: Validation | None, target: str, columns: Columns) -> Validation | None:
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


def known_classes(target: ColumnProfile) -> tuple[Label, ...]:
    """All of the target's values, if the profile names them all."""
    if target.commonest and len(target.commonest) == target.distinct:
        return tuple(each.value for each in target.commonest)
    if target.distinct == 2:
        return tuple(plain_number(float(each or 0)) for each in (target.min, target.max))
    if target.whole and target.distinct == _span(target) + 1 <= MAX_CLASSES:
        return tuple(range(int(target.min or 0), int(target.max or 0) + 1))
    return ()
