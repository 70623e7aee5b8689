"""A CSV body as columns. The table is found as in an upload, but the model knows the types."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from core.answers import Asking
from core.data.arrow import whole
from core.data.encoded import Encoded
from core.data.rows import encode_columns, require_features
from core.data.schema import Feature, Schema
from core.data.spelling import Spelling, parse, tidy, without_marks
from core.errors import Notice
from service.predictions.schemas import CsvQuery
from service.settings import Settings
from service.tables import ReadOptions
from service.tables.formats import read_grid
from service.tables.grid import Grid, rows_named
from service.tables.inference import type_columns
from service.tables.inference.column import Typed
from service.tables.totals import without_totals


def _options(asked: CsvQuery) -> ReadOptions:
    return ReadOptions(
        format="csv", header=True, **asked.model_dump(exclude={*Asking.model_fields})
    )


def read_csv(body: bytes, asked: CsvQuery, settings: Settings) -> Grid:
    """The cells as text, less titles, totals and notes, which the grid's notices name."""
    options = _options(asked)
    limits = settings.model_copy(update={"max_expanded_bytes": settings.max_request_bytes})
    grid = read_grid(body, options, limits)
    without_totals(grid, options, limits)
    if len(grid.names) > 1 and len(grid.numbers):  # the layout says it of a single column
        between = np.arange(grid.numbers[0], grid.numbers[-1])
        between = between[~np.isin(between, grid.numbers)]
        if blank := np.setdiff1d(between, grid.read_as.skipped_rows).tolist():
            message = f"Skipped {rows_named(blank)}: every cell is empty."
            grid.notices.append(Notice(code="blank_rows", message=message))
    return grid


def encode_csv(schema: Schema, grid: Grid, asked: CsvQuery, settings: Settings) -> Encoded:
    """A column with an unreadable cell is left as text, so that the encoder names that cell."""
    options = _options(asked)
    cells = dict(zip(grid.names, grid.columns, strict=True))
    require_features(schema, cells, asked.allow_absent, "The CSV")
    present = [feature for feature in schema.features if feature.name in cells]
    columns = {feature.name: whole(cells[feature.name]) for feature in present}
    if options.missing:
        marks = tuple(options.missing)
        columns = {name: without_marks(tidy(each), marks) for name, each in columns.items()}

    spelt = [feature for feature in present if not feature.is_coded]
    given = options.model_dump(include={"decimal", "date_order"}, exclude_none=True)
    values = {
        each.name: _read(
            columns[each.name], each.spelling.model_copy(update=given) if given else each.spelling
        )
        for each in spelt
    }
    # A decimal comma's spelling also takes 3.5, so that it reads all cells proves nothing.
    if any(values[each.name] is None or each.spelling.decimal == "," for each in spelt):
        text = replace(grid, names=list(values), columns=[cells[name] for name in values])
        values |= _respelt(text, options, settings, spelt, columns, values)
    columns |= {name: each for name, each in values.items() if each is not None}
    return encode_columns(schema, columns, asked.allow_absent, lambda at: f"Row {grid.numbers[at]}")


def _read(cells: pa.Array, spelling: Spelling) -> pa.Array | None:
    values, unreadable = parse(cells, spelling)
    return None if unreadable.any() else values


def _respelt(
    grid: Grid,
    options: ReadOptions,
    settings: Settings,
    features: list[Feature],
    columns: dict[str, pa.Array],
    as_trained: dict[str, pa.Array | None],
) -> dict[str, pa.Array]:
    """The columns that this file spells otherwise than the training file did.

    Once a column shows another decimal mark or date order, that goes for its neighbours too,
    whose `1.234` or `01/02/2024` would read either way.
    """
    forced = {
        kind: [each.name for each in features if each.spelling.type == kind]
        for kind in ("number", "date")
    }
    options = options.model_copy(update=forced)
    found = list(zip(features, type_columns(grid, options, settings), strict=True))
    marks = {typed.shows for each, typed in found if typed.shows != each.spelling.decimal}
    orders = {
        typed.spelling.date_order
        for each, typed in found
        if as_trained[each.name] is None and not typed.problem
    }
    shown = {
        name: getattr(options, name) or (seen - {None}).pop()
        for name, seen in (("decimal", marks), ("date_order", orders))
        if len(seen - {None}) == 1
    }
    if shown:
        typed_anew = type_columns(grid, options.model_copy(update=shown), settings)
        found = list(zip(features, typed_anew, strict=True))

    respelt = {}
    for feature, typed in found:
        unread = as_trained[feature.name] is None
        if unread or ("date_order" if feature.spelling.type == "date" else "decimal") in shown:
            if (values := _as_found(feature, typed, columns[feature.name])) is not None:
                respelt[feature.name] = values
            elif unread and typed.problem and typed.problem.code.startswith("ambiguous"):
                raise typed.problem
    return respelt


def _as_found(feature: Feature, typed: Typed, cells: pa.Array) -> pa.Array | None:
    """Another currency is no other spelling, and a stray word no mark of a missing value."""
    trained, found = feature.spelling, typed.spelling
    if typed.problem or (trained.unit and found.unit not in ("", trained.unit)):
        return None
    return _read(cells, found.model_copy(update={"missing": trained.missing}))
