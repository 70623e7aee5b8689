"""Rows that sum up other rows, which a model must never be trained on unnoticed."""

import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.spelling import parse
from core.errors import Notice
from service.tables.grid import Grid, rows_named, shown
from service.tables.inference import type_columns
from service.tables.inference.column import Typed
from service.tables.options import ReadLimits, ReadOptions

_TOTAL = r"(grand |sub-?|gesamt|zwischen)?(totals?|totale|totaal|sum|summe|suma|somme)|(ins)?gesamt"
_SUMMARY = rf"(?i)^(.* )?({_TOTAL}|average|avg|mean|median|overall):?$"
_LABEL_COLUMNS = 10
_MOST_SUBTOTALS = 0.4


def without_totals(grid: Grid, options: ReadOptions, limits: ReadLimits) -> list[Typed] | None:
    """The typed columns, if a sheet or CSV ends in a total, so labelled. That row is dropped."""
    last = len(grid.numbers) - 1
    if grid.read_as.header is None or last < 2:
        return None
    row = grid.row(last)
    # "Total sales" counts too, but not below two rows, which a third may sum by chance.
    pattern = rf"{_SUMMARY}|({_TOTAL})\b" if last > 2 else _SUMMARY
    if not (label := next((cell for cell in row if re.match(pattern, cell)), None)):
        return None
    above = replace(grid, columns=list(grid.columns))
    above.drop([last])
    typed = type_columns(above, options, limits)
    if not _sums_up(row, typed):
        return None
    grid.skip([last], "totals_skipped", f"the totals, labelled {shown(label)}")
    return typed


def _sums_up(row: list[str], columns: list[Typed]) -> bool:
    """Whether most of the row's numbers are the sums of their columns, allowing for rounding."""
    verdicts = []
    for cell, column in zip(row, columns, strict=True):
        if cell and column.spelling.type == "number":
            spelling = column.spelling.model_copy(update={"grouped": True})
            if (value := parse(pa.array([cell]), spelling).values[0].as_py()) is not None:
                verdicts.append(_is_sum(value, column.values))
    return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def summary_notices(grid: Grid, columns: list[Typed]) -> list[Notice]:
    """Name the rows that look like totals but were kept."""
    if grid.read_as.header is None:
        return []
    found = _labelled_rows(grid, columns)
    if not found and _last_row_is_a_sum(columns):
        found = f"{rows_named(grid.numbers[-1:].tolist())}, which sums the rows above it"
    message = f"Kept as data: {found}. Delete what only sums up other rows, and upload again."
    return [Notice(code="summary_row", message=message)] if found else []


def _labelled_rows(grid: Grid, columns: list[Typed]) -> str | None:
    for column in columns[:_LABEL_COLUMNS]:
        if column.spelling.type == "category":
            labels = column.values.dictionary
            is_total = pc.match_substring_regex(labels, _SUMMARY)
            if is_total.true_count:
                rows = np.flatnonzero(is_total.take(column.values.indices).fill_null(False))
                # Summaries reach the end of a table; a grade called "average" is anywhere.
                last = len(grid.numbers) - 1
                summary = rows[-1] >= last - 2 and len(rows) == is_total.true_count
                totals = pc.match_substring_regex(labels.filter(is_total), "(?i)total").true_count
                if summary or (totals and len(rows) <= _MOST_SUBTOTALS * last):
                    label = shown(labels.filter(is_total)[0].as_py())
                    return f"{rows_named(grid.numbers[rows].tolist())}, labelled like {label}"
    return None


def _last_row_is_a_sum(columns: list[Typed]) -> bool:
    """Whether every number in the last row is a sum of at least three others."""
    seen = False
    for column in columns:
        if column.spelling.type == "number" and (last := column.values[-1].as_py()):
            above = column.values[:-1]
            if not _is_sum(last, above) or np.count_nonzero(above.drop_null()) < 3:
                return False
            seen = True
    return seen


def _is_sum(value: float, values: pa.Array) -> bool:
    return math.isclose(value, pc.sum(values, min_count=0).as_py(), rel_tol=0.002, abs_tol=1e-9)
