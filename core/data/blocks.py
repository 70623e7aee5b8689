"""The quick way from JSON rows to the matrix: all cells of one kind at once."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem, iadd, itemgetter
from typing import Any

import msgspec
import numpy as np

from core.arrays import Floats


class _Numbers(msgspec.Struct):
    """msgspec studies a struct's type once, and a bare list's on every call."""

    cells: list[float | None]


def plain_numbers(cells: list[Any]) -> Floats | None:
    """None unless every cell is a number or unknown."""
    try:
        numbers = msgspec.convert({"cells": cells}, _Numbers).cells
    except msgspec.ValidationError:
        return None
    return np.fromiter(numbers, np.float64, len(cells))


class Block:
    """Features that are all numbers, or else all labels, which have `codes`."""

    def __init__(self, inputs: dict[str, int], codes: list[dict[Any, float]] | None = None) -> None:
        self.names, self._inputs, self._codes = list(inputs), np.array([*inputs.values()]), codes

    def fill(self, inputs: Floats, rows: Sequence[dict[str, Any]]) -> bool:
        """False unless every cell is as programs write it. `KeyError` if a row lacks one."""
        values = self._read(self._cells(rows), len(rows))
        if values is not None:
            inputs[self._inputs] = values.reshape(-1, len(self.names)).T
        return values is not None

    def _cells(self, rows: Sequence[dict[str, Any]]) -> list[Any]:
        """Row after row."""
        if len(rows) < 2 or len(self.names) < 2:
            return [row[name] for row in rows for name in self.names]
        # Parsed rows share their keys, and a key is found soonest by that very object.
        keys = itemgetter(*self.names)({key: key for key in rows[0]})
        return reduce(iadd, map(itemgetter(*keys), rows), [])

    def _read(self, cells: list[Any], rows: int) -> Floats | None:
        if self._codes is None:
            return plain_numbers(cells)
        try:
            return np.fromiter(map(getitem, self._codes * rows, cells), np.float64, len(cells))
        except (KeyError, TypeError):
            return None
