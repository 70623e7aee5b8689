"""The `traits` job."""

from pydantic import Field

from core.assess.goal import Goal
from core.assess.metrics import Metric
from core.assess.validation import NoValidation, Validation
from core.data.schema import Label
from core.errors import InvalidInput
from core.learners import AnyLearner
from core.studies.results import Traits
from core.studies.traits import USUAL_ROWS, default_learners, measure_traits
from service.jobs.base import Kind
from service.jobs.checks.columns import Columns
from service.jobs.checks.goal import plan_goal
from service.jobs.checks.roles import RolesPlan, RolesRequest, plan_roles, require_able
from service.jobs.context import Context
from service.store.database import Database


class TraitsRequest(RolesRequest, frozen=True):
    """Measure how learners cope with missing values, outliers, noise and more, on your table.

    No model is stored.
    """

    learners: list[AnyLearner] | None = Field(
        default=None,
        min_length=1,
        max_length=20,
        description="By default `mlp`, `svm`, `mars`, and `c45` or, for regression, `tree`.",
    )
    validation: Validation | None = Goal.model_fields["validation"]  # type: ignore[assignment]
    positive_class: Label | None = Goal.model_fields["positive_class"]  # type: ignore[assignment]
    metric: Metric | None = Field(
        default=None, description="What the changes are measured in. By default `brier`, or `r2`."
    )
    max_rows: int | None = Field(
        default=None,
        ge=50,
        le=100_000,
        description=f"A larger table is sampled down to this. By default {USUAL_ROWS:,}, and fewer "
        "for a wide table.",
    )


class TraitsPlan(Goal, RolesPlan):
    learners: list[AnyLearner]
    max_rows: int | None


def _prepare(request: TraitsRequest, db: Database) -> TraitsPlan:
    columns = Columns(db, request.dataset)
    roles = plan_roles(request, columns)
    if isinstance(request.validation, NoValidation):
        raise InvalidInput(
            "invalid_validation", "validation: traits are measured on held-out rows. Leave it out."
        )
    asked = Goal(
        validation=request.validation, positive_class=request.positive_class, metric=request.metric
    )
    goal = plan_goal(asked, roles, columns)
    learners = request.learners or default_learners(roles.task)
    for learner in learners:
        require_able(learner, roles)
    return TraitsPlan(**dict(roles), **dict(goal), learners=learners, max_rows=request.max_rows)


def _perform(plan: TraitsPlan, context: Context) -> None:
    learners = (each for learner in plan.learners for each in learner.nested(plan.task))
    run = context.begin(learners, plan.seed, timed=True)
    table = context.table(plan.columns() + plan.validation_columns())
    found = measure_traits(
        table, plan.roles(context.columns()), plan.learners, plan, run, plan.max_rows
    )
    context.end(found, run.warnings)


TRAITS = Kind("traits", TraitsRequest, TraitsPlan, Traits, _prepare, _perform)
