"""What a predictor is asked, and its answers: arrays first, then JSON rows or Arrow columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.rows import RowWarnings
from core.data.schema import Schema
from core.options import Options


class Asking(Options, frozen=True):
    """The options of a prediction, on every route."""

    allow_absent: bool = Field(default=False, description="Take an absent feature as unknown.")
    strict: bool = Field(default=False, description="Refuse a row that would get a warning.")


@dataclass
class Answers:
    schema: Schema
    outputs: Floats
    """`[row, output]`: the probability of each class, or the one predicted value."""
    chosen: Ints | None
    """Each row's class, as a position in the schema's classes."""
    warnings: RowWarnings

    def rows(self) -> list[dict[str, Any]]:
        """One object for each row, ready for JSON."""
        if self.chosen is None:
            rows = [{"value": value} for value in self.outputs[:, 0].tolist()]
        else:
            classes, names = self.schema.classes, self.schema.class_names
            rows = [
                {"value": classes[best], "probabilities": dict(zip(names, shares, strict=False))}
                for best, shares in zip(self.chosen.tolist(), self.outputs.tolist(), strict=True)
            ]
        for index, notices in self.warnings.items():
            rows[index]["warnings"] = [notice.model_dump() for notice in notices]
        return rows

    def values(self) -> pa.Array:
        """Each row's `value`, typed as a dataset types the target."""
        if self.chosen is None:
            return pa.array(self.outputs[:, 0])
        classes = self.schema.classes
        if isinstance(classes[0], str):
            return pa.DictionaryArray.from_arrays(self.chosen.astype(np.int32), pa.array(classes))
        return pa.array(
            np.array(classes, bool if isinstance(classes[0], bool) else float)[self.chosen]
        )

    def warning_texts(self) -> list[str | None]:
        """Each row's warnings in one line."""
        texts: list[str | None] = [None] * len(self.outputs)
        for index, notices in self.warnings.items():
            texts[index] = " ".join(
                f"{each.column}: {each.message}" if each.column else each.message
                for each in notices
            )
        return texts

    def columns(self) -> dict[str, pa.Array]:
        """The same answers as flat columns, typed as a dataset's are."""
        columns = {"value": self.values()}
        for name, shares in zip(self.schema.class_names, self.outputs.T, strict=False):
            columns[f"probability_{name}"] = pa.array(shares)
        columns["warnings"] = pa.array(self.warning_texts(), pa.string()).dictionary_encode()
        return columns
