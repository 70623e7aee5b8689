"""A column as its distinct cells, so that each is tidied, matched and parsed once."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from core.data.spelling import Spelling, parse, tidy, without_marks
from service.tables.grid import listed, shown
from service.tables.inference.column import SAMPLE, Column, Typed


class Distinct:
    """`text` holds each different cell, and `codes` each row's place in it.

    `present` is `text` with null for the missing marks, and `words` is `text` without them.
    """

    def __init__(self, column: Column) -> None:
        self.column = column
        self.encoded = column.cells.dictionary_encode().combine_chunks()
        self.codes = self.encoded.indices
        self.text = tidy(self.encoded.dictionary)
        self.present = without_marks(self.text, column.marks)
        self.words = self.present.drop_null()
        self.sample: list[str] = spread(self.words).to_pylist()

    def read(self, spelling: Spelling, values: pa.Array | None = None) -> Typed:
        """The whole column in a spelling. Pass `values` if `text` is already parsed that way."""
        if values is None:
            values = parse(self.text, spelling).values
        marks = self.text.filter(values.is_null())[:SAMPLE].to_pylist()
        if spelling.type == "category":
            labels = values.dictionary_encode()
            codes = labels.indices.take(self.codes)
            rows = pa.DictionaryArray.from_arrays(codes, labels.dictionary, safe=False)
        else:
            rows = values.take(self.codes)
        return Typed(rows, spelling, [mark for mark in marks if mark])

    def named(self, chosen: NDArray[np.bool_], most: int = 3) -> str:
        """The first rows that hold one of the chosen distinct cells, for a message."""
        rows = np.flatnonzero(pa.array(chosen).take(self.codes).fill_null(False))
        cells = self.text.take(self.codes.take(rows[:most])).to_pylist()
        numbers = self.column.numbers[rows[:most]]
        first = [f"{shown(cell)} in row {n}" for cell, n in zip(cells, numbers, strict=True)]
        return listed(first, most, total=len(rows) if most > 1 else 1)


def spread(values: pa.Array) -> pa.Array:
    """A sample from end to end."""
    if len(values) <= SAMPLE:
        return values
    return values.take(np.arange(SAMPLE) * (len(values) - 1) // (SAMPLE - 1))
