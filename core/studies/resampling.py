"""What a bootstrap draws: rows or, where rows depend on each other, groups or blocks of time."""

from typing import Annotated, Literal

import pyarrow as pa
from pydantic import Field

from core.arrays import Floats
from core.assess.default_validation import choose_validation
from core.assess.validation import Group, Time
from core.data.data import Links
from core.data.table import Roles, group_links, time_links
from core.data.units import BLOCKS, Units
from core.errors import InvalidInput
from core.options import Options
from core.studies.results import Resampled


class ByRow(Options, frozen=True, title="rows"):
    """Rows are independent of each other."""

    method: Literal["rows"] = "rows"


class ByGroup(Options, frozen=True, title="groups"):
    """Rows that share a value of one column, such as a customer, are drawn together."""

    method: Literal["group"] = "group"
    column: str = Field(description="The column that names the group.")


class ByTime(Options, frozen=True, title="blocks of time"):
    """Rows are drawn in blocks of time, each with about as many rows."""

    method: Literal["time"] = "time"
    column: str = Field(description="A date or number column.")
    blocks: int = Field(
        default=BLOCKS,
        ge=2,
        le=5000,
        description="More blocks give a steadier variance, but each must last far longer than "
        "one row's influence on the next.",
    )


Resample = Annotated[ByRow | ByGroup | ByTime, Field(discriminator="method")]


def choose(table: pa.Table, roles: Roles, asked: Resample | None) -> tuple[Resample, str]:
    """Unless the user has said, rows depend on each other as validation would find."""
    if asked:
        return asked, "It was asked for."
    match choose_validation(table, roles)[0]:
        case Time(column=name):
            return ByTime(column=name), f"The rows follow {name!r} in time, or move with it."
        case Group(column=name):
            return ByGroup(column=name), f"{name!r} looks like an identifier, and repeats."
    return ByRow(), "The rows follow no date, and no identifier repeats."


def links_of(table: pa.Table, how: Resample) -> Links | None:
    if isinstance(how, ByRow):
        return None
    return (time_links if isinstance(how, ByTime) else group_links)(table[how.column])


def units_of(how: Resample, links: Links | None, weights: Floats) -> Units:
    units = Units.of(links, weights, how.blocks if isinstance(how, ByTime) else BLOCKS)
    if units.count < 2:
        raise too_few_units(how)
    return units


def described(how: Resample, units: Units, reason: str) -> Resampled:
    column = None if isinstance(how, ByRow) else how.column
    return Resampled(method=how.method, column=column, units=units.count, reason=reason)


def too_few_units(how: Resample) -> InvalidInput:
    needs = "two rows" if isinstance(how, ByRow) else f"two different values of {how.column!r}"
    return InvalidInput("too_few_rows", f"A bootstrap needs at least {needs} to draw from.")
