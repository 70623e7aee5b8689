"""Rows that are copies of others, on which a model that learned from those would be flattered."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from core.arrays import Array, Floats, Ints
from core.data.arrow import as_numbers
from core.data.data import Data, Links

REPEATS = 0.05
"""Repeats matter from this share of the rows, or of a class."""
_FEWEST_ROWS, _WINDOW = 12, 5000


def copies(data: Data) -> Links | None:
    """Groups of rows with the same features, if many rows, or many of one class, are copies.

    Where columns have few values, rows repeat by chance, and so will new rows: those are no
    copies. They are told apart by near repeats, which chance gives too and copying does not.
    """
    features = _hashes(data.columns, data.rows)
    if not _FEWEST_ROWS <= distinct(features) < data.rows:
        return None
    whole = features + _hashes([data.y], data.rows, len(data.columns))
    order = whole.argsort()
    firsts = order[np.append(True, np.diff(whole[order]) != 0)]
    count, sizes = len(firsts), np.bincount(data.labels)
    if np.all(np.bincount(data.labels[firsts]) >= (1 - REPEATS) * sizes):
        return None
    richest = _richest(data.columns)
    if distinct(whole - _hashes([data.columns[richest]], data.rows, richest)) < 0.9 * count:
        return None
    return Links(np.unique(features, return_inverse=True)[1].astype(np.float64), in_time=False)


def rows_seen(new: pa.Table, old: pa.Table) -> int:
    """How many `new` rows are also `old` ones; 0 unless they are far more than chance would give.

    By chance, a new row repeats an old one as often as an old row repeats another (Good 1953).
    Old repeats may have been removed, so new rows tell too: by repeating each other, and by still
    being found when one cell is swapped for another row's.
    """
    if new.schema != old.schema:
        return 0

    def joined(name: str) -> Floats:
        both = pa.chunked_array(old[name].chunks + new[name].chunks).combine_chunks()
        return as_numbers(both.indices if pa.types.is_dictionary(both.type) else both)

    names = new.column_names
    known, asked = np.split(_hashes(map(joined, names), len(old) + len(new)), [len(old)])
    at = _richest(map(joined, names))
    own = _hashes([joined(names[at])[len(old) :]], len(new), at)
    swaps = np.random.default_rng(0).permutation(own) - own
    found = np.isin((asked + swaps)[swaps != 0], known)
    chance = max(_repeated(known), _repeated(asked), found.sum() / max(len(found), 1))
    seen = int(np.count_nonzero(np.isin(asked, known)))
    return seen if seen > (2 * chance + REPEATS) * len(new) + 2 else 0


def _repeated(hashes: Ints) -> float:
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts[counts > 1].sum() / max(len(hashes), 1))


def _richest(columns: Iterable[Floats]) -> int:
    return int(np.argmax([distinct(column[:_WINDOW]) for column in columns]))


def _hashes(columns: Iterable[Floats], rows: int, first: int = 0) -> Ints:
    """For each row, the sum of a hash of each cell and its column's position."""
    total = np.zeros(rows, np.uint64)
    for position, column in enumerate(columns, first):
        bits = column.view(np.uint64)
        mixed = (bits ^ (bits >> 32)) * np.uint64(pow(0x9E3779B97F4A7C15, position + 1, 2**64))
        total += mixed ^ (mixed >> 29)
    return total


def distinct(values: Array) -> int:
    ordered = np.sort(values.view(np.uint64))
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1
