"""The methods of validation: which rows are held out."""

from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from core.data.data import Data, Links
from core.data.splits import Split, folds, forward, holdout, resample
from core.data.table import group_links, time_links
from core.errors import InvalidInput
from core.options import Options

MIN_ROWS = 4
"""Fewer rows cannot leave two on each side of a split."""


class _Method(Options, frozen=True):
    def links(self, table: pa.Table) -> Links | None:
        """How the method takes the table's rows to depend on each other."""
        return None

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        return []

    def fewest_rows(self) -> int:
        return MIN_ROWS

    def require_rows(self, rows: int) -> None:
        if rows < self.fewest_rows():
            raise InvalidInput(
                "too_few_rows",
                f"This validation needs at least {self.fewest_rows()} rows with a target, and "
                f'there are {rows}. Use fewer folds, or "validation": {{"method": "none"}}.',
            )


class KFold(_Method, frozen=True, title="kfold"):
    """Every row is held out once, in folds that keep the classes' proportions."""

    method: Literal["kfold"] = "kfold"
    folds: int = Field(default=5, ge=2, le=100, description="How many parts the rows are cut into.")

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        return [split for split in folds(data, self.folds, rng) if len(split.test)]

    def fewest_rows(self) -> int:
        return max(MIN_ROWS, self.folds)


class Holdout(_Method, frozen=True, title="holdout"):
    """One share of the rows is held out, keeping the classes' proportions."""

    method: Literal["holdout"] = "holdout"
    fraction: float = Field(default=0.2, gt=0, le=0.5, description="The share that is held out.")

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        return [holdout(data, self.fraction, rng)]


class Bootstrap(_Method, frozen=True, title="bootstrap"):
    """Models of resampled rows are scored on the rows left out; metrics are .632+ estimates."""

    method: Literal["bootstrap"] = "bootstrap"
    replicates: int = Field(default=25, ge=2, le=200, description="How many samples are drawn.")

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        splits: list[Split] = []
        while len(splits) < self.replicates:
            if len((split := resample(data, rng)).test):
                splits.append(split)
        return splits


class Time(_Method, frozen=True, title="time"):
    """The latest rows are held out in blocks, and each block is predicted from its past."""

    method: Literal["time"] = "time"
    column: str = Field(description="Dates, numbers or periods (2024-03), a feature or not.")
    gap: float = Field(
        default=0,
        ge=0,
        le=1e15,
        description="How long before each block nothing is learned from: days for a date column, "
        "and a number column's own units otherwise.",
    )
    folds: int = Field(default=5, ge=1, le=100, description="The most blocks.")
    fraction: float = Field(
        default=0.5, gt=0, le=0.9, description="The share of rows in all blocks together."
    )

    def links(self, table: pa.Table) -> Links:
        return time_links(table[self.column])

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        assert data.links
        splits = forward(data.links.keys, self.folds, self.fraction, self.gap)
        self.require_span(np.inf if splits else 0)
        return splits

    def require_span(self, span: float) -> None:
        if span <= self.gap:
            apart = f"more than the gap of {self.gap:g} apart" if self.gap else "at different times"
            raise InvalidInput(
                "invalid_validation",
                f"validation: {self.column!r} needs two rows with a target that lie {apart}.",
            )


class Group(_Method, frozen=True, title="group"):
    """Rows that share a value of one column, such as a customer, are held out together."""

    method: Literal["group"] = "group"
    column: str = Field(description="The column that names the group. It need not be a feature.")
    folds: int = Field(
        default=5, ge=2, le=100, description="How many parts, if there are so many groups."
    )

    def links(self, table: pa.Table) -> Links:
        return group_links(table[self.column])

    def splits(self, data: Data, rng: np.random.Generator) -> list[Split]:
        assert data.links
        groups = int(data.links.units().max()) + 1
        self.require_groups(groups)
        return folds(data, min(self.folds, groups), rng)

    def require_groups(self, groups: int) -> None:
        if groups < 2:
            raise InvalidInput(
                "invalid_validation",
                f"validation: {self.column!r} needs at least two different values among the rows "
                "with a target, so that one group can be held out.",
            )


class NoValidation(_Method, frozen=True, title="none"):
    """Nothing is held out, so the model gets no metrics, calibration, intervals or importance."""

    method: Literal["none"] = "none"

    def fewest_rows(self) -> int:
        return 2


Method = KFold | Holdout | Bootstrap | Time | Group | NoValidation
Validation = Annotated[Method, Field(discriminator="method")]
