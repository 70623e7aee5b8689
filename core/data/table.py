"""From a typed Arrow table to a schema and the training data that it describes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from core.arrays import Floats
from core.data.arrow import Arrow, Factor, as_numbers
from core.data.columns import span_of
from core.data.data import Data, Links, Task, as_counts
from core.data.schema import Bounds, Feature, Schema, plain_number
from core.data.spelling import Spelling
from core.errors import InvalidInput, Notice

PERIOD = re.compile(r"((?:19|20)\d\d)(?:[-/]|[- ]?[MQW])(\d\d?)", re.IGNORECASE)
"""A month, quarter or week as text: 2024-03, 2024Q1, 2024-W09."""


@dataclass(frozen=True)
class Roles:
    """What each column is for."""

    target: str
    task: Task
    features: Mapping[str, Spelling]
    weight: str | None = None
    bounds: Bounds = (None, None)
    identifiers: tuple[str, ...] = ()
    """Columns that seem to name who or what a row is about, whether features or not."""
    times: tuple[str, ...] = ()
    """Likewise, those that may say when. A date column counts without being named here."""


def encode_table(table: pa.Table, roles: Roles) -> tuple[Schema, Data, list[Notice]]:
    """Rows without a target or without weight are left out first, and counted in a warning."""
    table, weights, warnings = usable_rows(table, roles)
    features: list[Feature] = []
    columns: list[Floats] = []
    held = table.select(list(roles.features)).columns
    for (name, spelling), column in zip(roles.features.items(), held, strict=True):
        feature, values = _feature(name, spelling, column, weights)
        features.append(feature)
        columns += feature.expand(values)

    target = table[roles.target]
    classes: list[Any] = []
    if roles.task == "regression":
        y = target.to_numpy().copy()
    elif pa.types.is_floating(target.type):
        y, classes = _coded(pa.array(target.to_numpy() + 0.0))  # -0.0 becomes 0.0
        classes = [plain_number(label) for label in classes]
    else:
        y, classes = _coded(target)
    schema = Schema(
        features=tuple(features),
        target=roles.target,
        classes=tuple(classes),
        bounds=roles.bounds,
        never_negative=not classes and bool(np.all(y >= 0)),
    )
    if not table.num_rows or y.min() == y.max():
        raise InvalidInput(
            "constant_target",
            f"The target {roles.target!r} has fewer than two different values among the rows "
            "that have a weight, so there is nothing to learn.",
        )
    return schema, Data(schema.shape, tuple(columns), y, as_counts(weights)), warnings


def usable_rows(table: pa.Table, roles: Roles) -> tuple[pa.Table, Floats, list[Notice]]:
    weights = np.ones(table.num_rows)
    faults = []
    if table[roles.target].null_count:
        faults.append(
            ("missing_target", roles.target, "no", table[roles.target].is_null().to_numpy())
        )
    if roles.weight is not None:
        weights = np.array(table[roles.weight].to_numpy())
        faults.append(("zero_weight", roles.weight, "a zero", weights == 0))
    warnings = [
        Notice(
            code=code,
            column=name,
            message=f"{rows.sum():,} of {len(rows):,} rows have {what} value for {name!r} "
            "and were left out.",
        )
        for code, name, what, rows in faults
        if rows.any()
    ]
    if warnings:
        kept = ~np.logical_or.reduce([rows for *_, rows in faults])
        table, weights = table.filter(kept), weights[kept]
    return table, weights, warnings


def time_links(column: pa.ChunkedArray) -> Links:
    """Dates as days, numbers as they are, and periods counted in order. Other text is no time."""
    if pa.types.is_dictionary(column.type):
        codes, labels = _coded(column)
        found = (PERIOD.fullmatch(label) for label in labels)
        periods = np.array([100 * int(m[1]) + int(m[2]) if m else np.nan for m in found] + [np.nan])
        ranks = np.where(np.isnan(periods), np.nan, np.unique(periods, return_inverse=True)[1])
        return Links(ranks[np.fmin(codes, len(labels)).astype(np.int64)], in_time=True)
    values = as_numbers(column)
    return Links(values / 86_400 if pa.types.is_timestamp(column.type) else values, in_time=True)


def group_links(column: pa.ChunkedArray) -> Links:
    """A row without a value is a group of its own."""
    codes = Factor(column).codes()
    missing = np.flatnonzero(np.isnan(codes))
    codes[missing] = -1.0 - missing
    return Links(codes, in_time=False)


def _feature(
    name: str, spelling: Spelling, column: Arrow, weights: Floats
) -> tuple[Feature, Floats]:
    if spelling.type == "number":
        values = as_numbers(column)
        values.setflags(write=False)  # as Arrow's own are, so that kernels compile for one type
        span = span_of(values, weights)
        return Feature(name, spelling, (), span if span[0] <= span[1] else None), values
    if spelling.type == "date":
        values = as_numbers(column)
        return Feature(name, spelling, has_time=bool(np.any(values % 86_400 > 0))), values
    codes, categories = _coded(column)
    return Feature(name, spelling, tuple(categories)), codes


def _coded(column: Arrow) -> tuple[Floats, list[Any]]:
    factor = Factor(column)
    return factor.codes(), factor.values()
