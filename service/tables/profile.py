"""What a typed column holds: counts, spread or commonest values, and whether it only names rows."""

import re
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from core.data.date_text import MICROS_A_DAY
from core.data.names import words
from core.data.spelling import ColumnType, Spelling

_QUANTILES = {"p05": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95}
_LEVELS = np.array(list(_QUANTILES.values()))
_EDGES = np.linspace(0, 1, 11)
_COMMONEST = 10

_ID_NAME = re.compile(r"^id\b|\b(id|uuid|guid)$|^(index|idx|key|row ?(id|names?|number)?|no|nr)$")
_SERIAL_NAME = re.compile(r"\b(number|no|nr|key|code|phone)$")
_ROW_LABELS = ("column 1", "unnamed 0", "index level 0")  # a data frame's index, once it is saved
_MEASURE_NAME = re.compile(r"\b(year|yr|month|week|day|doy|hour|minute|second|time|age)s?\b")


class Histogram(BaseModel):
    """`counts[i]` values lie from `edges[i]` up to `edges[i + 1]`; the last bin is closed."""

    edges: list[float] | list[str]
    counts: list[int]


class ValueCount(BaseModel):
    value: bool | str
    count: int


class ColumnProfile(BaseModel):
    """One column of a dataset. Dates are given as ISO text."""

    name: str
    type: ColumnType
    missing: int = Field(description="How many rows have no value.")
    distinct: int = Field(description="How many different values the other rows have.")
    spelling: Spelling
    identifier: bool = Field(
        default=False, description="An id or a row counter, which training leaves out by default."
    )
    whole: bool = Field(default=False, description="Numbers, all of them whole.")
    min: float | str | None = None
    max: float | str | None = None
    quantiles: dict[str, float | str] | None = None
    histogram: Histogram | None = None
    commonest: list[ValueCount] | None = None


def profile(name: str, values: pa.Array, spelling: Spelling) -> ColumnProfile:
    """Describe a typed column. A category's dictionary must hold only labels that occur."""
    if values.null_count == len(values):
        facts: dict[str, Any] = {"distinct": 0}
    elif spelling.type == "number":
        facts = _of_numbers(name, values.drop_null().to_numpy())
    elif spelling.type == "date":
        facts = _of_dates(values.drop_null().cast(pa.int64()).to_numpy())
    else:
        facts = _of_labels(name, values.dictionary_encode())
    return ColumnProfile(
        name=name, type=spelling.type, missing=values.null_count, spelling=spelling, **facts
    )


def label_counts(values: pa.DictionaryArray) -> NDArray[np.intp]:
    """How often each entry of the dictionary occurs."""
    return np.bincount(values.indices.drop_null().to_numpy(), minlength=len(values.dictionary))


def iso_text(moment: datetime, whole_days: bool) -> str:
    return moment.date().isoformat() if whole_days else moment.isoformat()


def _of_labels(name: str, values: pa.DictionaryArray) -> dict[str, Any]:
    counts = label_counts(values)
    top = np.argsort(-counts, kind="stable")[:_COMMONEST]
    labels = values.dictionary.take(top).to_pylist()
    rows, distinct = int(counts.sum()), len(counts)
    # People's names repeat by chance, but none is common enough to learn from.
    namelike = distinct > len(values) * 2 / 3 and counts.max() <= max(5, rows // 100)
    unique = rows >= 20 and (distinct >= 0.95 * rows or bool(namelike))
    return {
        "distinct": distinct,
        "identifier": unique or _named_as_id(name, rows, distinct),
        "commonest": [
            ValueCount(value=label, count=count)
            for label, count in zip(labels, counts[top].tolist(), strict=True)
        ],
    }


def _of_numbers(name: str, numbers: NDArray[np.float64]) -> dict[str, Any]:
    ordered = np.sort(numbers)
    low, high = float(ordered[0]), float(ordered[-1])
    distinct = _count_distinct(ordered)
    whole = low.is_integer() and bool((np.floor(ordered) == ordered).all())
    places = _LEVELS * (len(ordered) - 1)
    below = places.astype(np.intp)
    quantiles = _between(ordered[below], ordered[np.ceil(places).astype(np.intp)], places - below)
    edges = np.unique(_between(low, high, _EDGES)) if distinct > 1 else ordered[[0, 0]]
    return {
        "distinct": distinct,
        "whole": whole,
        "identifier": whole and _counts_rows(name, numbers, distinct, low, high),
        "min": low,
        "max": high,
        "quantiles": dict(zip(_QUANTILES, quantiles.tolist(), strict=True)),
        "histogram": Histogram(edges=edges.tolist(), counts=_bin_counts(ordered, edges)),
    }


def _of_dates(micros: NDArray[np.int64]) -> dict[str, Any]:
    ordered = np.sort(micros)
    whole_days = not (ordered % MICROS_A_DAY).any()
    step = MICROS_A_DAY if whole_days else 1_000_000

    def text(stamps: NDArray[np.int64]) -> list[str]:
        moments = (datetime(1970, 1, 1) + timedelta(microseconds=n) for n in stamps.tolist())
        return [iso_text(moment, whole_days) for moment in moments]

    low, high = ordered[0], ordered[-1]
    inner = np.unique(low + ((high - low) // step * _EDGES[1:-1]).astype(np.int64) * step)
    edges = np.r_[low, inner[inner > low], high]
    quantiles = text(ordered[np.rint(_LEVELS * (len(ordered) - 1)).astype(np.intp)])
    labels = text(edges)
    return {
        "distinct": _count_distinct(ordered),
        "min": labels[0],
        "max": labels[-1],
        "quantiles": dict(zip(_QUANTILES, quantiles, strict=True)),
        "histogram": Histogram(edges=labels, counts=_bin_counts(ordered, edges)),
    }


def _between(low: Any, high: Any, share: NDArray[np.float64]) -> NDArray[np.float64]:
    """Interpolate without `high - low`, which overflows between the largest doubles."""
    with np.errstate(over="ignore"):
        points: NDArray[np.float64] = np.clip(low * (1 - share) + high * share, low, high)
    return points


def _count_distinct(ordered: NDArray[Any]) -> int:
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _bin_counts(ordered: NDArray[Any], edges: NDArray[Any]) -> list[int]:
    starts = [*ordered.searchsorted(edges[:-1]).tolist(), len(ordered)]
    return [end - start for start, end in pairwise(starts)]


def _counts_rows(
    name: str, numbers: NDArray[np.float64], distinct: int, low: float, high: float
) -> bool:
    """Whether whole numbers are an id or a row counter.

    Being all different is not enough: prices and census weights are too. They must be named as
    an id, or nearly fill a range without a repeat, and then be no measure of time.
    """
    rows = len(numbers)
    if _named_as_id(name, rows, distinct):
        return True
    if distinct < rows or rows < 10 or _MEASURE_NAME.search(words(name)):
        return False
    if low >= 1700 and high <= 2100:
        return False
    if rows < 30:
        return low in (0, 1) and bool((np.diff(numbers) == 1).all())
    return high - low < 1.25 * rows


def _named_as_id(name: str, rows: int, distinct: int) -> bool:
    """Whether the name says id and the values agree. A store id that recurs is a feature."""
    if distinct < 3 or distinct <= rows / 2:
        return False
    if is_id_name(name):
        return True
    plain = words(name)
    serial = _SERIAL_NAME.search(plain) and not _MEASURE_NAME.search(plain)
    return (bool(serial) or plain in _ROW_LABELS) and distinct == rows >= 20


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(words(name)))
