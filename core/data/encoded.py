"""A request's rows as the matrix that models answer, with a warning for each doubtful cell."""

import math
import reprlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from core.arrays import Floats
from core.compiled import kernel
from core.data.cells import Column, Unreadable, read_column
from core.data.schema import Feature, Schema
from core.errors import InvalidInput, Notice

RowWarnings = defaultdict[int, list[Notice]]
"""By row index."""
RowName = Callable[[int], str]
"""What a message calls the row at an index."""

_MOST_WARNINGS = 10
"""Of one kind on one row, so that an answer stays in proportion to its request."""
_BLOCK = 512
_EXPECTED = {
    "number": "a number",
    "category": "text",
    "boolean": "true or false",
    "date": "a date, such as 2024-01-31",
}
_NOTHING_KNOWN = Notice(
    code="nothing_known",
    message="No feature has a known value, so this is the answer for an average row.",
)


@dataclass
class Encoded:
    schema: Schema
    inputs: Floats
    row_name: RowName
    warnings: RowWarnings = field(default_factory=lambda: defaultdict(list))

    def fill(self, name: str, column: Column) -> None:
        """Read one feature's cells."""
        feature = self.schema.by_name[name]
        try:
            values, unseen = read_column(feature, column)
        except Unreadable as fault:
            raise self._invalid(feature, fault.position, fault.cell) from None
        for at, part in enumerate(feature.expand(values), self.schema.starts[name]):
            self.inputs[at] = part
        for row, notice in unseen.items():
            if len(notices := self.warnings[row]) < _MOST_WARNINGS:
                notices.append(notice)

    def checked(self) -> Self:
        """Blank the numbers that mark a missing value, and flag the doubtful rows."""
        schema, inputs = self.schema, self.inputs
        for at, marks in schema.missing_numbers:
            inputs[at, np.isin(inputs[at], marks)] = np.nan
        for at, row in _doubts(inputs, schema.usual):
            self.warnings[row].append(_NOTHING_KNOWN if at < 0 else self._far(at, row))
        return self

    def _far(self, at: int, row: int) -> Notice:
        feature, number = self.schema.owners[at], self.inputs.item(at, row)
        if math.isinf(number) or feature.range is None:
            raise self._invalid(feature, row, number)
        low, high = feature.range
        message = f"{number:g} is far outside the training range, {low:g} to {high:g}."
        return Notice(code="out_of_range", column=feature.name, message=message)

    def _invalid(self, feature: Feature, row: int, cell: object) -> InvalidInput:
        return InvalidInput(
            "invalid_cell",
            f"{self.row_name(row)} has {reprlib.repr(cell)} for {feature.name!r}, which takes "
            f"{_EXPECTED[feature.spelling.type]}, or null if unknown.",
        )


@kernel
def _doubts(inputs: Floats, usual: Floats) -> list[tuple[int, int]]:
    """The input and row of each number outside what is usual; -1 where a row has nothing known."""
    found, counts = [], np.zeros(inputs.shape[1], np.uint8)
    for at in range(inputs.shape[0]):
        low, high = usual[at, 0], usual[at, 1]
        for start in range(0, inputs.shape[1], _BLOCK):
            values, far = inputs[at, start : start + _BLOCK], 0
            for row in range(values.size):  # this loop vectorises, and mostly spares the next
                far += (values[row] < low) | (values[row] > high)
            for row in range(start, start + values.size if far else 0):
                if inputs[at, row] < low or inputs[at, row] > high:
                    if np.isinf(inputs[at, row]):
                        return [(at, row)]
                    if counts[row] < _MOST_WARNINGS:
                        counts[row] += 1
                        found.append((at, row))
    for row in range(inputs.shape[1]):
        at = 0
        while at < inputs.shape[0] and np.isnan(inputs[at, row]):
            at += 1
        if at == inputs.shape[0]:
            found.append((-1, row))
    return found
