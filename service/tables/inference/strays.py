"""Cells that are no number or date in a column of those. They are always named."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from core.data.spelling import Spelling
from service.tables.inference.column import Typed, all_whole
from service.tables.inference.distinct import Distinct
from service.tables.inference.labels import as_labels
from service.tables.profile import label_counts

_FEW = 20
_RARE = 0.01
_SIGN = r"[-\u2013\u2014_.*?/]+|#[A-Z].*|0000-00-00.*"  # dashes, errors, MySQL's no date
_PLACEHOLDER = rf"{_SIGN}|(?i:[-+]?inf(inity)?|none|nil|missing|unknown|n\.[ad]\.)"


def with_strays(
    cells: Distinct, spelling: Spelling, values: pa.Array, unreadable: NDArray[np.bool_]
) -> Typed:
    """Make the strays missing, make the column a category, or leave the choice to the user."""
    if not unreadable.any():
        return cells.read(spelling, values)
    column, kind, counts = cells.column, spelling.type, label_counts(cells.encoded)
    sure = column.known_type is not None
    bad = int(unreadable.sum())
    good = len(cells.words) - bad
    share = counts[unreadable].sum() / counts[np.asarray(cells.present.is_valid())].sum()
    if not sure and good <= bad and share >= 0.5:
        return as_labels(cells)

    strays: list[str] = cells.text.filter(unreadable)[:_FEW].to_pylist()
    placeholders = bad <= _FEW and all(re.fullmatch(_PLACEHOLDER, stray) for stray in strays)
    # A stray with a digit, such as <5 or 12 kg, holds a value that must not be thrown away.
    words = placeholders or (bad <= _FEW and not re.search(r"\d", "".join(strays)))
    rare_words = words and share <= _RARE
    # Levels such as 1, 2, 3, more; or codes, some of which have letters.
    levels = good <= _FEW and not all(re.fullmatch(_SIGN, stray) for stray in strays)
    labels = kind == "number" and (levels or bad > _FEW) and all_whole(values)

    has, name = f"has cells that are not {kind}s: {cells.named(unreadable)}.", column.name
    if labels and not (sure or rare_words):
        typed = as_labels(cells)
        message = f"{has} So it is a category; number={name} makes those cells missing instead."
        typed.notices.append(column.notice("mixed_column", message))
    elif good and (column.forced or rare_words or placeholders):
        if words:  # so that a model takes them too
            marks = dict.fromkeys(stray for stray in strays if len(stray) <= 40)
            spelling = spelling.model_copy(update={"missing": (*spelling.missing, *marks)})
        typed = cells.read(spelling, values)
        message = f"{has} They are missing values; category={name} keeps all cells as labels."
        typed.notices.append(column.notice("stray_cells", message))
    else:
        typed = cells.read(spelling, values)
        choices = f"{kind}={name} to make them missing, or " if good else ""
        message = f"{has} Mend them, or pass {choices}category={name} to keep all cells as labels."
        typed.problem = column.problem("mixed_column", message)
    first = cells.codes[0].as_py()
    if first is not None and unreadable[first] and counts[first] == 1 and not sure:
        typed.first_is_word = not re.fullmatch(_PLACEHOLDER, cells.text[first].as_py())
    return typed
