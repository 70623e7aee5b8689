"""Finding the order of a column's dates: the only one that fits them all, or the user's."""

import re

import numpy as np
import pyarrow.compute as pc

from core.data.date_text import DateOrder, read_in_orders
from core.data.spelling import Spelling
from service.tables.inference.column import Typed, any_true
from service.tables.inference.distinct import Distinct
from service.tables.inference.strays import with_strays

_ORDERS: tuple[DateOrder | None, ...] = (None, "dmy", "mdy", "ymd")
_SHORT_YEAR = r"^(\d\d?|[A-Za-z]+)\W+\w+\W+\d\d(\s|$)"


def as_dates(cells: Distinct) -> Typed:
    column = cells.column
    given = (column.declared or column.options).date_order
    readings = read_in_orders(cells.present, [given] if given else _ORDERS)
    read = {order: np.asarray(values.is_valid()) for order, values in readings.items()}
    some_way = np.logical_or.reduce(list(read.values()))
    fitting = [order for order in read if read[order].sum() == some_way.sum()]
    if "ymd" in fitting[1:] and not any(re.match(r"\d\d-", cell) for cell in cells.sample):
        fitting.remove("ymd")  # or 31/01/24 could never be read; the warning below says so
    order = fitting[0] if fitting else max(read, key=lambda order: int(read[order].sum()))
    spelling = Spelling(type="date", missing=column.marks, date_order=order)
    unreadable = np.asarray(cells.present.is_valid()) & ~some_way
    typed = with_strays(cells, spelling, readings[order], unreadable)
    if typed.spelling.type != "date":
        return typed

    if not fitting:
        typed.problem = column.problem(
            "mixed_column",
            f"has dates in more than one order: most fit {order}, but not "
            f"{cells.named(some_way & ~read[order])}. Write them one way.",
        )
    elif order and len(fitting) > 1:
        choices = " or ".join(f"date_order={order}" for order in fitting)
        typed.problem = column.problem(
            "ambiguous_date",
            f"has dates such as {cells.named(read[order] & ~read[None], most=1)}, which can be "
            f"read in more than one order. Pass {choices}.",
        )
    if any_true(pc.match_substring_regex(cells.words, _SHORT_YEAR)):
        message = "has two-digit years, read as 1969 to 2068."
        if order in ("dmy", "mdy") and not given:
            message += " If the year comes first, pass date_order=ymd."
        typed.notices.append(column.notice("two_digit_year", message))
    return typed
