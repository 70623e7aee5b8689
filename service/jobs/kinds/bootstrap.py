"""The `bootstrap` job: of a column's statistic, or of a learner's predictions."""

from typing import Any, Self

from pydantic import Field, RootModel, model_validator

from core.data.rows import Row, encode_rows
from core.data.schema import Feature, Schema
from core.data.table import Roles
from core.errors import InvalidInput
from core.learners import AnyLearner
from core.studies.column import bootstrap_column, require_exponent
from core.studies.prediction import USUAL_ROWS, bootstrap_predictions
from core.studies.resampling import ByRow, ByTime, Resample, too_few_units
from core.studies.results import ColumnBootstrap, PredictionBootstrap, Statistic
from service.jobs.base import Kind, Plan
from service.jobs.checks.columns import Columns, require_time
from service.jobs.checks.roles import RolesPlan, RolesRequest, plan_roles, require_able
from service.jobs.context import Context
from service.store.database import Database

_OF_COLUMN = ("column", "statistic", "quantile")
_NEEDED = ("target", "learner", "rows")
_OF_LEARNER = (*_NEEDED, "task", "features", "ignore", "weight", "bounds", "max_rows")
_MOST_FITS = 5000
_MOST_KEYS = 20


class BootstrapRequest(RolesRequest, frozen=True):
    """The bias, variance and interval of a column's statistic, or of a learner's predictions.

    Send `column` and `statistic`; or `target`, `learner` and `rows`.
    """

    column: str | None = Field(default=None, description="A column of numbers.")
    statistic: Statistic = Field(
        default="mean", description="What to estimate of `column`. `exp_mean` is exp of the mean."
    )
    quantile: float = Field(
        default=0.5, gt=0, lt=1, description="Which one, if `statistic` is `quantile`."
    )
    target: str | None = Field(  # type: ignore[assignment]
        default=None, description="The column that `learner` predicts."
    )
    learner: AnyLearner | None = Field(default=None, description="Fitted to each replicate.")
    rows: list[Row] | None = Field(
        default=None,
        min_length=1,
        max_length=1000,
        description="To predict, as a model takes them.",
    )
    max_rows: int | None = Field(
        default=None,
        ge=50,
        le=10_000_000,
        description="`learner` gets a sample of this many rows from a larger table. By default "
        f"{USUAL_ROWS:,}, and fewer for a wide table.",
    )
    replicates: int | None = Field(
        default=None,
        ge=10,
        le=100_000,
        description="How many samples are drawn. By default 5,000 for a column; for a learner "
        f"200, and at most {_MOST_FITS:,}.",
    )
    level: float = Field(default=0.95, ge=0.5, le=0.999, description="That of the interval.")
    resample: Resample | None = Field(
        default=None,
        description="By default blocks of time if the rows follow a date column, groups if an "
        "identifier repeats, and otherwise rows.",
    )

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        fields = type(self).model_fields
        column, learner = (
            [name for name in names if getattr(self, name) != fields[name].default]
            for names in (_OF_COLUMN, _OF_LEARNER)
        )
        either = "Send column and statistic; or target, learner and rows"
        if column and learner:
            raise ValueError(f"{column[0]} and {learner[0]} do not go together. {either}")
        for name in _NEEDED if learner else ["column"]:
            if getattr(self, name) is None:
                raise ValueError(f"{name} is missing. {either}")
        if "quantile" in column and self.statistic != "quantile":
            raise ValueError('quantile applies only with "statistic": "quantile"')
        if learner and (self.replicates or 0) > _MOST_FITS:
            raise ValueError(f"replicates may be at most {_MOST_FITS:,} for a learner")
        return self


class _OfColumn(Plan):
    column: str
    statistic: Statistic
    quantile: float
    identifiers: tuple[str, ...]
    dates: tuple[str, ...] = ()
    others: list[str]
    """With `identifiers`, the columns that may show how rows depend on each other."""


class _OfLearner(RolesPlan):
    learner: AnyLearner
    rows: list[Row]
    max_rows: int | None


class BootstrapPlan(Plan):
    of: _OfColumn | _OfLearner
    resample: Resample | None
    replicates: int
    level: float
    seed: int


class BootstrapResult(RootModel[ColumnBootstrap | PredictionBootstrap]):
    pass


def _prepare(request: BootstrapRequest, db: Database) -> BootstrapPlan:
    columns = Columns(db, request.dataset)
    of_column = request.column is not None
    return BootstrapPlan(
        of=(_of_column if of_column else _of_learner)(request, columns),
        resample=request.resample and _resample(request.resample, columns),
        replicates=request.replicates or (5000 if of_column else 200),
        level=request.level,
        seed=request.seed,
    )


def _of_column(request: BootstrapRequest, columns: Columns) -> _OfColumn:
    column = columns.named("column", request.column or "")
    if column.type not in ("number", "boolean"):
        raise InvalidInput(
            "invalid_column",
            f"column: {column.name!r} is a {column.type} column, and a statistic needs numbers or "
            "booleans.",
        )
    if columns.rows - column.missing < 2:
        raise too_few_units(ByRow())
    if request.statistic == "exp_mean":
        require_exponent(column.name, float(column.min or 0), float(column.max or 0))
    # Rows may follow a date within each value of another column, such as a store.
    keys = [
        name
        for name, each in columns.items()
        if (each.type == "category" or each.whole) and each.distinct < columns.rows
    ]
    dates = columns.dates()
    return _OfColumn(
        column=column.name,
        statistic=request.statistic,
        quantile=request.quantile,
        identifiers=tuple(name for name in columns.identifiers() if name != column.name),
        dates=tuple(dates),
        others=dates and dates + keys[:_MOST_KEYS],
    )


def _of_learner(request: BootstrapRequest, columns: Columns) -> _OfLearner:
    assert request.learner
    assert request.rows
    roles = plan_roles(request, columns)
    require_able(request.learner, roles)
    # Which categories are known makes no row unreadable, so any will do for this check.
    known: dict[str, Any] = {"category": ("",), "boolean": (False, True)}
    features = tuple(
        Feature(name=each.name, spelling=each.spelling, categories=known.get(each.type, ()))
        for each in map(columns.__getitem__, roles.features)
    )
    encode_rows(Schema(features=features, target=roles.target), request.rows)
    return _OfLearner(
        **dict(roles), learner=request.learner, rows=request.rows, max_rows=request.max_rows
    )


def _resample(asked: Resample, columns: Columns) -> Resample:
    if isinstance(asked, ByRow):
        return asked
    column = columns.named("resample.column", asked.column)
    if isinstance(asked, ByTime):
        require_time(column, "invalid_resample", "resample.column")
    if column.distinct < 2:
        raise too_few_units(asked)
    return asked.model_copy(update={"column": column.name})


def _perform(plan: BootstrapPlan, context: Context) -> None:
    of, how = plan.of, plan.resample
    linking = [] if how is None or isinstance(how, ByRow) else [how.column]
    options = how, plan.replicates, plan.level
    found: ColumnBootstrap | PredictionBootstrap
    if isinstance(of, _OfColumn):
        run = context.begin(seed=plan.seed)
        table = context.table([of.column, *(linking if how else [*of.others, *of.identifiers])])
        roles = Roles(of.column, "regression", {}, identifiers=of.identifiers, times=of.dates)
        found = bootstrap_column(table, roles, of.statistic, run, *options, of.quantile)
    else:
        run = context.begin(of.learner.nested(of.task), plan.seed)
        table, roles = context.table(of.columns() + linking), of.roles(context.columns())
        found = bootstrap_predictions(table, roles, of.learner, of.rows, run, *options, of.max_rows)
    context.end(found, run.warnings)


BOOTSTRAP = Kind("bootstrap", BootstrapRequest, BootstrapPlan, BootstrapResult, _prepare, _perform)
