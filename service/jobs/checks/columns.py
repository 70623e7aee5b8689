"""A dataset's columns, and what their profiles show that they can serve as."""

from typing import Any

import pyarrow as pa

from core.data.names import names_someone, names_time
from core.data.schema import Label, plain_number
from core.data.spelling import tidy
from core.data.table import PERIOD
from core.errors import InvalidInput, nearest
from service.datasets.schemas import Dataset
from service.store.blobs import open_blob
from service.store.database import Database
from service.store.tables import DatasetRow
from service.tables.profile import ColumnProfile, is_id_name
from service.tables.stored import read_columns

_MAX_WEIGHT = 1e9


class Columns(dict[str, ColumnProfile]):
    """A dataset's columns by name."""

    def __init__(self, db: Database, dataset: str) -> None:
        self._db, row = db, db.get(DatasetRow, dataset)
        self.dataset, self.blob = Dataset.of(row), row.blob
        super().__init__((column.name, column) for column in self.dataset.columns)
        self.rows = self.dataset.rows

    def classes(self, name: str) -> tuple[Label, ...]:
        """A target's different values. Its rows are read only if its profile does not name all."""
        column = self[name]
        found: list[Any] = [each.value for each in column.commonest or ()]
        if not found and column.distinct == 2:
            found = list(range_of(column))
        if len(found) < column.distinct:
            [values] = read_columns(open_blob(self._db, self.blob), [name])
            found = values.drop_null().unique().to_pylist()
        return tuple(plain_number(each) if isinstance(each, float) else each for each in found)

    def dates(self) -> list[str]:
        """Those that may say when a row arose."""
        return [
            name
            for name, column in self.items()
            if can_be_time(column) and (column.type != "number" or names_time(name))
        ]

    def identifiers(self) -> list[str]:
        """Those that repeat."""
        return [
            name
            for name, column in self.items()
            if (column.identifier or is_id_name(name) or names_someone(name))
            and (column.type != "number" or column.whole)
            and column.distinct + column.missing < self.rows
        ]

    def named(self, field: str, name: str) -> ColumnProfile:
        column = self.get(name) or self.get(tidy(pa.array([name]))[0].as_py())
        if column is None:
            some = ", ".join(map(repr, list(self)[:20])) + (", ..." if len(self) > 20 else ".")
            hint = nearest(name, self) or f" Its columns are {some}"
            raise InvalidInput(
                "unknown_column", f"{field}: the dataset has no column {name[:200]!r}.{hint}"
            )
        return column


def can_be_time(column: ColumnProfile) -> bool:
    periods = [PERIOD.fullmatch(str(each.value)) for each in column.commonest or ()]
    return column.type in ("date", "number") or (bool(periods) and all(periods))


def require_time(column: ColumnProfile, code: str, field: str) -> None:
    if not can_be_time(column):
        raise InvalidInput(
            code,
            f"{field}: {column.name!r} is a {column.type} column, and time needs dates or numbers, "
            'or periods such as 2024-03. To keep its values together, use "group".',
        )


def plan_weight(column: ColumnProfile) -> str:
    if column.type != "number":
        fault = f"is a {column.type} column"
    elif column.missing:
        fault = f"is missing in {column.missing:,} rows"
    elif range_of(column)[0] < 0 or not 0 < range_of(column)[1] <= _MAX_WEIGHT:
        fault = "runs from {:g} to {:g}".format(*range_of(column))
    else:
        return column.name
    raise InvalidInput(
        "invalid_weight",
        f"weight: {column.name!r} {fault}. Every row needs a number from 0 to {_MAX_WEIGHT:g}, "
        "and not all may be 0.",
    )


def range_of(column: ColumnProfile) -> tuple[float, float]:
    return float(column.min or 0), float(column.max or 0)
