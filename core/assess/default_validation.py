"""Reading from a table how its rows depend on each other, for a user who names no validation."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from scipy.special import chdtri

from core.arrays import Floats, Ints
from core.assess.duplicates import REPEATS, distinct
from core.assess.kernels import ranks
from core.assess.validation import Group, Holdout, KFold, Method, Time
from core.data.arrow import as_numbers
from core.data.names import may_be_trait
from core.data.table import Roles, group_links, time_links

_FOLDS, _LARGE = 5, 100_000
_IN_ORDER = 0.9
"""The share of steps that go one way, or the correlation with the row number, that is an order."""
_FEWEST_ROWS = 12
_WINDOW = 5000
_MOVES, _ALIKE, _ONE_TARGET = 0.01, 0.05, 0.75
"""The shares of the target's variation from which a time, a run or a frequent value matters."""
_WEEKS = 53
_GLANCE = 200


def choose_validation(table: pa.Table, roles: Roles) -> tuple[Method, str]:
    """The method, and the reason for it."""
    rows, times = table.num_rows, _times(table, roles)

    def forward(name: str, why: str) -> tuple[Method, str]:
        blocks, fraction = (1, 0.2) if rows > _LARGE else (_FOLDS, 0.5)
        reason = f"{why}, so later rows are predicted from earlier ones."
        return Time(column=name, folds=blocks, fraction=fraction), reason

    if found := _order(table, times, roles.target):
        return forward(found[0], "The rows follow {!r} {}".format(*found))
    for name in chain(roles.identifiers, _in_runs(table, roles)):
        units = group_links(table[name]).units()
        groups = int(units.max()) + 1
        if not (20 if name in roles.features else 5) <= groups <= (1 - REPEATS) * rows:
            continue
        # A feature with many rows for each value, such as a store, will be known in new rows too,
        # unless each value has one target, as a patient has one diagnosis.
        known = name in roles.features and groups < rows / 20
        if not known or _settled(table, roles, units) > _ONE_TARGET:
            reason = (
                f"{name!r} looks like an identifier and repeats, so the rows of each of its "
                f"{groups:,} values are held out together, and the figures are for new values."
            )
            if name in roles.features:
                reason += " If new rows will have new values, the model is better off ignoring it."
            return Group(column=name, folds=min(_FOLDS, groups)), reason
    hint = ""
    for name, keys in times.items():
        ordered = np.sort(keys)
        spans = ordered[:: max(int(rows**0.5), rows // 100)].searchsorted(keys, "right")
        if len(np.unique(spans)) > 3 and (share := _settled(table, roles, spans)) > _MOVES:
            moves = f"{roles.target!r} moves with {name!r}"
            defines = roles.task == "classification" and share > _ONE_TARGET
            if not (defines or may_be_trait(name, pa.types.is_floating(table[name].type))):
                return forward(name, moves)
            hint = hint or f" {moves}: if new rows will be later in it, ask for time validation."
    if rows > _LARGE:
        reason = f"With over {_LARGE:,} rows, one held-out fifth is a large enough test."
        return Holdout(), reason + hint
    reason = f"With {rows:,} rows, folds let every row be tested once."
    return KFold(folds=min(_FOLDS, max(rows, 2))), reason + hint


def _times(table: pa.Table, roles: Roles) -> dict[str, Floats]:
    """The columns that may say when each row arose: dates first, then the finest of the rest."""
    fewest = max(_IN_ORDER * table.num_rows, _FEWEST_ROWS)
    dates = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    others = [name for name in roles.times if name not in (*dates, roles.target, roles.weight)]
    found = {name: time_links(table[name]).keys for name in dates + others}
    times = {}
    for name in dates + sorted(others, key=lambda name: -distinct(found[name])):
        known = found[name][~np.isnan(found[name])]
        if len(known) < fewest:
            continue
        # A small number may be a part of the calendar, which comes round again.
        cyclic = pa.types.is_floating(table[name].type) and known.max() <= _WEEKS
        if not cyclic or (np.diff(known) >= 0).all() or (np.diff(known) <= 0).all():
            times[name] = found[name]
    return times


def _in_runs(table: pa.Table, roles: Roles) -> Iterator[str]:
    """Features that act as identifiers, whatever their names.

    Each value's few rows stand together, as one subject's records do, and are alike in the target.
    A number must not merely be sorted, so its neighbouring values must be unlike.
    """
    first = table.slice(0, _GLANCE)
    for name, spelling in roles.features.items():
        if spelling.type not in ("category", "number"):
            continue
        cells = first[name].combine_chunks()
        cells = as_numbers(cells.indices if spelling.type == "category" else cells)
        changes = np.count_nonzero(cells[1:] != cells[:-1])
        if not 0 < changes <= 0.75 * len(cells) or changes > len(np.unique(cells)) / _IN_ORDER:
            continue
        keys = group_links(table[name]).keys
        runs = np.append(0, np.cumsum(keys[1:] != keys[:-1]))
        if not len(runs) / 20 <= runs[-1] + 1 <= (keys.max() + 1) / _IN_ORDER:
            continue
        share = _settled(table, roles, runs)
        is_trend = spelling.type == "number" and _settled(table, roles, runs // 4) > 0.6 * share
        if share > _ALIKE and not is_trend:
            yield name


def _settled(table: pa.Table, roles: Roles, units: Ints) -> float:
    """The share of the target's variation that lies between units, less all that chance might give.

    Ranks stand for values, so that no outlier decides, and the commonest classes for all.
    """
    step = -(-table.num_rows // _LARGE)
    if roles.task == "regression":
        y = table[roles.target].to_numpy()[::step]
        lines = [ranks(y)]
    else:
        y = group_links(table[roles.target]).keys[::step]
        labels, counts = np.unique(y, return_counts=True)
        lines = [y == label for label in labels[np.argsort(-counts)[:10]]]
    _, units, sizes = np.unique(units[::step], return_inverse=True, return_counts=True)
    centred = [line - line.mean() for line in lines]
    between = sum(np.bincount(units, line) ** 2 @ (1 / sizes) for line in centred)
    total = sum(line @ line for line in centred)
    return float(between / max(total, 1e-300) - chdtri(len(sizes), 1e-4) / len(y))


def _order(table: pa.Table, dates: dict[str, Floats], target: str) -> tuple[str, str] | None:
    """The time that the rows follow most plainly, and words for how."""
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
    moments, places = np.unique(times, return_inverse=True)
    return len(moments) > 10 and abs(np.corrcoef(places, np.arange(len(places)))[0, 1]) >= _IN_ORDER
