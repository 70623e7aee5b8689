"""Finding a column's type and spelling. One layer serves every format."""

from dataclasses import replace

import pyarrow as pa

from core.data.spelling import Spelling
from service.tables.grid import integers_if_whole
from service.tables.inference.column import SAMPLE, Column, Typed
from service.tables.inference.dates import as_dates
from service.tables.inference.distinct import Distinct, spread
from service.tables.inference.labels import as_labels
from service.tables.inference.numbers import ambiguous_decimal, as_numbers, thousands_notice
from service.tables.inference.plain import as_programs_write, as_stored
from service.tables.shapes import BOOLEAN_WORDS, like_date, like_number

__all__ = ["Column", "Typed", "ambiguous_decimal", "infer", "thousands_notice"]


def infer(column: Column) -> Typed:
    """Type a column. What is truly ambiguous comes back as a `problem` or a `doubt`."""
    if column.cells.type != pa.string():
        if typed := as_stored(column):
            return typed
        column = replace(column, cells=integers_if_whole(column.cells).cast(pa.string()))
    if typed := as_programs_write(column):
        return typed
    cells = Distinct(column)
    match column.known_type or _likely_type(cells):
        case "number":
            return as_numbers(cells)
        case "date":
            return as_dates(cells)
        case "boolean":
            return cells.read(Spelling(type="boolean", missing=column.marks))
    return as_labels(cells)


def _likely_type(cells: Distinct) -> str:
    """The type that most cells suggest. Reading them all may still end in a category."""
    sample = cells.sample
    if not sample:
        return "number"
    if len(cells.words) <= SAMPLE and BOOLEAN_WORDS.issuperset(map(str.lower, sample)):
        return "boolean"
    # By distinct value, a common placeholder counts once; by row, a few words do not outweigh 0/1.
    by_row = cells.present.take(spread(cells.codes)).drop_null().to_pylist()
    for kind, like in (("date", like_date), ("number", like_number)):
        if any(2 * sum(map(like, some)) > len(some) for some in (sample, by_row)):
            return kind
    return "category"
