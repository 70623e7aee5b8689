"""What a bootstrap draws: rows or, where rows depend on each other, groups or blocks of time."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from core.arrays import Floats, Ints
from core.assess.default_validation import choose_validation
from core.assess.validation import Group, Time
from core.data.data import Links, effective_rows
from core.data.table import Roles, group_links, time_links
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
        default=8,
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


@dataclass(frozen=True)
class Units:
    """The things that are drawn, each independent of the others."""

    of_row: Ints
    count: int
    worth: float
    """How many units of equal size would tell as much."""

    @classmethod
    def of(cls, how: Resample, links: Links | None, weights: Floats) -> Self:
        if links is None:
            return cls(np.arange(len(weights)), len(weights), effective_rows(weights))
        unit = links.units()
        if isinstance(how, ByTime):
            sizes = np.bincount(unit)
            middles = (sizes.cumsum() - sizes / 2) * how.blocks // len(unit)
            unit = np.unique(middles, return_inverse=True)[1][unit]
        totals = np.asarray(np.bincount(unit, weights), np.float64)
        if len(totals) < 2:
            raise too_few_units(how)
        return cls(unit, len(totals), effective_rows(totals))

    def bundled(self, most: int, rng: np.random.Generator) -> "Units":
        """Independent units stay so when they are dealt at random into fewer bundles."""
        if self.count <= most:
            return self
        return Units((rng.permutation(self.count) % most)[self.of_row], most, self.worth)

    def draw(self, replicates: int, rng: np.random.Generator) -> Floats:
        """`[replicate, unit]`: how often each is drawn."""
        drawn = rng.integers(self.count, size=(replicates, self.count))
        drawn += self.count * np.arange(replicates)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)

    def described(self, how: Resample, reason: str) -> Resampled:
        column = None if isinstance(how, ByRow) else how.column
        return Resampled(method=how.method, column=column, units=self.count, reason=reason)


def too_few_units(how: Resample) -> InvalidInput:
    needs = "two rows" if isinstance(how, ByRow) else f"two different values of {how.column!r}"
    return InvalidInput("too_few_rows", f"A bootstrap needs at least {needs} to draw from.")
