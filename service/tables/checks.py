"""Warnings about a typed table: what would otherwise spoil a model unnoticed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from core.errors import Notice, nearest
from service.tables.grid import listed, shown
from service.tables.profile import ColumnProfile, label_counts

_MOST_CLASSES = 30
_MOST_LABELS = 20_000
_IGNORABLE = re.compile(r"(?<=[^\W\d])[\s_-]+(?=\w)|(?<=[^\W\d])\.$")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_DATE = re.compile(
    r"(19|20)\d\d[-/](0\d|1[0-2])\b|\d\d?\W{1,2}(\w{1,9}\W{1,2})?(19|20)\d\d\b"
    r"|(?i:\d{0,2}(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]?(19|20)?\d\d\b)"
)
_DOTTED_DATE = re.compile(r"([1-9]|[0-2]\d|3[01])\.(0?[1-9]|1[0-2])\.\d\d")
_MEASURE = re.compile(r"(?!\d+$)[<>~]?\s?[-+]?[\d.,]+\s?[^\d\s]{0,10}")


def column_notices(column: ColumnProfile, values: pa.Array) -> list[Notice]:
    return [
        Notice(code=code, message=f"Column {shown(column.name)} {message}", column=column.name)
        for code, message in _findings(column, values)
    ]


def _findings(column: ColumnProfile, values: pa.Array) -> Iterator[tuple[str, str]]:
    if column.distinct == 0:
        yield "empty_column", "has no values."
    elif column.distinct == 1 and len(values) > 1:
        yield "constant_column", "has only one value, so a model can learn little from it."
    elif column.identifier:
        yield (
            "identifier",
            "looks like an identifier or a row counter. Training leaves it out, unless "
            "`features` names it.",
        )
    elif column.type == "number":
        if hint := _date_hint(column, values):
            yield "may_be_dates", f"is read as numbers. If they are dates, {hint}."
    elif column.type != "date":
        values = values.dictionary_encode()
        if column.type == "category" and column.distinct <= _MOST_LABELS:
            yield from _twins(values.dictionary.to_pylist())
        if column.distinct <= _MOST_CLASSES:
            yield from _rare(values)
    if column.type == "category" and column.distinct > 1:
        labels = values.dictionary[:_MOST_CLASSES].to_pylist()
        read_as = f"is read as {column.distinct:,} labels such as {shown(labels[0])}."
        if all(map(_DOTTED_DATE.fullmatch, labels)):  # or they are versions, such as 1.2.24
            yield "may_be_dates", f"{read_as} If they are dates, pass date={column.name}."
        elif all(map(_DATE.match, labels)):
            yield "may_be_dates", f"{read_as} If they are dates, write them like 2024-01-31."
        elif column.distinct > _MOST_CLASSES and all(map(_MEASURE.fullmatch, labels)):
            yield "may_be_numbers", f"{read_as} If they are measurements, write plain numbers."


def _date_hint(column: ColumnProfile, values: pa.Array) -> str | None:
    """What to do about numbers that may be dates: 20240131, or a spreadsheet's 45322."""
    low, high = float(column.min or 0), float(column.max or 0)
    if 10_000 < low < high < 70_000 and re.search(r"(?<![a-z])(?i:date|datum)|Date", column.name):
        return "give them a date format in the spreadsheet"
    if column.whole and 19_000_000 < low < high < 21_000_000:
        month, day = np.divmod(values.drop_null().to_numpy() % 10_000, 100)
        if ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
            return f"pass date={column.name}"
    return None


def _twins(labels: list[str]) -> Iterator[tuple[str, str]]:
    alike = defaultdict(list)
    for label in labels:
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", label.casefold()))
        alike[_IGNORABLE.sub("", plain)].append(label)
    twins = [" and ".join(map(shown, group[:4])) for group in alike.values() if len(group) > 1]
    if twins:
        yield "twin_labels", f"keeps apart labels that may mean the same: {listed(twins)}."


def _rare(values: pa.DictionaryArray) -> Iterator[tuple[str, str]]:
    counts = label_counts(values)
    is_rare = (counts < 5) & (counts <= 0.02 * counts.sum())
    if is_rare.any():
        labels = np.array([str(label) for label in values.dictionary.to_pylist()], object)
        rare = [f"{shown(x)} ({n})" for x, n in zip(labels[is_rare], counts[is_rare], strict=True)]
        hint = nearest(labels[is_rare][0], [x[:200] for x in labels[~is_rare]])
        yield (
            "rare_classes",
            f"has labels in too few rows to learn or assess: {listed(rare)}."
            + (hint if len(rare) == 1 else ""),
        )


def duplicate_notices(
    columns: list[pa.Array], profiles: list[ColumnProfile], numbers: NDArray[np.int64]
) -> list[Notice]:
    """Count the rows that repeat an earlier one, by a 64-bit hash of their values.

    The most varied columns go first, and each round keeps only the rows that still collide, so
    most tables are cleared after three columns.
    """
    order = sorted(range(len(columns)), key=lambda place: -profiles[place].distinct)
    if profiles[order[0]].distinct == len(numbers):
        return []
    rows, hashes = np.arange(len(numbers)), np.zeros(len(numbers), np.uint64)
    while order:
        done = len(columns) - len(order)
        batch, order = order[: 3 + 3 * done], order[3 + 3 * done :]
        for place in batch:
            hashes ^= _bits(columns[place].take(rows) if done else columns[place])
            for _ in range(2):
                hashes ^= hashes >> np.uint64(32)
                hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes += np.uint64(1)
        ordered = np.sort(hashes)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(repeated):
            return []
        colliding = np.asarray(pc.is_in(hashes, pa.array(repeated)))
        rows, hashes = rows[colliding], hashes[colliding]
    first, second = numbers[rows[hashes == hashes[0]][:2]]
    message = (
        f"{len(repeated):,} of {len(numbers):,} rows repeat an earlier row: row {second} equals "
        f"row {first}. They are kept; if they are copies, a model's scores will look too good."
    )
    return [Notice(code="duplicate_rows", message=message)]


def _bits(values: pa.Array) -> NDArray[np.uint64]:
    """Each value as 64 bits, all of them set for a missing one."""
    if pa.types.is_dictionary(values.type):
        values = values.indices
    wide = values.view(pa.int64()) if values.type.bit_width == 64 else values.cast(pa.int64())
    bits: NDArray[np.uint64] = wide.fill_null(-1).to_numpy().view(np.uint64)
    return bits
