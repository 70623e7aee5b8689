"""Reading from a table how its rows depend on each other, for a user who names no validation."""

import numpy as np
import pyarrow as pa

from core.arrays import Array, Floats, Ints
from core.assess.validation import Group, Holdout, KFold, Method, Time
from core.data.data import Data, Links
from core.data.table import Roles, group_links, time_links

_LARGE = 100_000
_IN_ORDER = 0.9
"""The share of steps that go one way, or the correlation with the row number, that is an order."""
_FEWEST_ROWS = 12
_WINDOW = 5000
_REPEATS = 0.05
"""Repeats matter from this share of the rows."""


def choose_validation(table: pa.Table, roles: Roles, folds: int = 5) -> tuple[Method, str]:
    """The method, and the reason for it."""
    rows = table.num_rows
    if found := _order(table, roles.target):
        name, how = found
        reason = f"The rows follow {name!r} {how}, so later rows are predicted from earlier ones."
        if rows > _LARGE:
            return Time(column=name, folds=1, fraction=0.2), reason
        return Time(column=name, folds=folds), reason
    for name in roles.identifiers:
        groups = int(group_links(table[name]).units().max()) + 1
        # A feature with many rows for each value, such as a store, will be known in new rows too.
        fewest = max(20, rows / 20) if name in roles.features else 5
        if fewest <= groups <= (1 - _REPEATS) * rows:
            reason = (
                f"{name!r} looks like an identifier and repeats, so the rows of each of its "
                f"{groups:,} values are held out together, and the figures are for new values."
            )
            return Group(column=name, folds=min(folds, groups)), reason
    if rows > _LARGE:
        return Holdout(), f"With over {_LARGE:,} rows, one held-out fifth is a large enough test."
    reason = f"With {rows:,} rows, folds let every row be tested once."
    return KFold(folds=min(folds, max(rows, 2))), reason


def _order(table: pa.Table, target: str) -> tuple[str, str] | None:
    """The date column that the rows follow most plainly, and words for how."""
    fewest = max(_IN_ORDER * table.num_rows, _FEWEST_ROWS)
    dates = {
        name: time_links(column).keys
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_timestamp(column.type) and len(column) - column.null_count >= fewest
    }
    for follows in (_steps, _drifts):
        for name, times in dates.items():
            if follows(times[~np.isnan(times)]):
                return name, "in time"
    for other in table.column_names if dates else ():
        keys = group_links(table[other][:_WINDOW]).keys
        order = np.argsort(keys, kind="stable")
        same = np.diff(keys[order]) == 0
        if other != target and same.mean() >= 0.45:
            for name, times in dates.items():
                if _one_way(np.diff(times[order])[same], max(20, same.sum() / 50)):
                    return name, f"within each {other!r}"
    return None


def _one_way(steps: Floats, fewest: float) -> bool:
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(up, down) >= max(_IN_ORDER * (up + down), fewest))


def _steps(times: Floats) -> bool:
    return _one_way(np.diff(times), 3)


def _drifts(times: Floats) -> bool:
    """Whether rows are in order but for local disorder, as a log's are."""
    times = times[:: -(-len(times) // _WINDOW)]
    moments, ranks = np.unique(times, return_inverse=True)
    return len(moments) > 10 and abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= _IN_ORDER


def copies(data: Data) -> Links | None:
    """Groups of rows with the same features, if many rows are copies of others.

    Where columns have few values, rows repeat by chance, and so will new rows: those are no
    copies. They are told apart by near repeats, which chance gives too and copying does not.
    """
    features = _hashes(data.columns)
    if _distinct(features) > (1 - _REPEATS) * data.rows:
        return None
    whole = features + _hashes((data.y,), len(data.columns))
    distinct = _distinct(whole)
    if distinct > (1 - _REPEATS) * data.rows or _distinct(features) < _FEWEST_ROWS:
        return None
    richest = int(np.argmax([_distinct(column[:_WINDOW]) for column in data.columns]))
    if _distinct(whole - _hashes((data.columns[richest],), richest)) < 0.9 * distinct:
        return None
    return Links(np.unique(features, return_inverse=True)[1].astype(np.float64), in_time=False)


def _hashes(columns: tuple[Floats, ...], first: int = 0) -> Ints:
    """For each row, the sum of a hash of each cell and its column's position."""
    total = np.zeros(len(columns[0]), np.uint64)
    for position, column in enumerate(columns, first):
        mixed = column.view(np.uint64) >> 32
        mixed ^= column.view(np.uint64)
        mixed *= np.uint64(pow(0x9E3779B97F4A7C15, position + 1, 2**64))
        mixed ^= mixed >> 29
        total += mixed
    return total


def _distinct(values: Array) -> int:
    ordered = np.sort(values.view(np.uint64))
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1
