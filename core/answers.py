"""What a predictor is asked, and its answers: arrays first, then JSON rows or Arrow columns."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from core.arrays import Bools, Floats, Ints
from core.assess.rule import Rule
from core.data.rows import RowWarnings
from core.data.schema import Label, Schema
from core.explain.results import Method, Scale
from core.options import Options

_ALL = slice(0, None)


class Asking(Options, frozen=True):
    """The options of a prediction, on every route."""

    allow_absent: bool = Field(default=False, description="Take an absent feature as unknown.")
    strict: bool = Field(default=False, description="Refuse a row that would get a warning.")
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Of two classes: answer the positive one from this probability on, in place "
        "of the model's own rule.",
    )
    interval: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="Add `low` and `high`, or `labels`, which hold the truth for this share of "
        "new rows, such as 0.9.",
    )
    explain: bool = Field(
        default=False, description="Add `base` and each feature's contribution to the answer."
    )


PLAINLY = Asking()


class Explanation(NamedTuple):
    shares: Floats
    """`[row, base then each feature]`."""
    scale: Scale
    method: Method

    @property
    def scores(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.nan_to_num(self.shares.sum(axis=1)))


def _by_name(names: list[str], matrix: Floats) -> list[dict[str, float]]:
    """Each row as an object. Filling them a column at a time is the quicker way."""
    blank = dict.fromkeys(names, 0.0)
    rows = [blank.copy() for _ in range(len(matrix))]
    for name, column in zip(names, matrix.T.tolist(), strict=True):
        for index, number in enumerate(column):
            rows[index][name] = number
    return rows


@dataclass
class Answers:
    schema: Schema
    outputs: Floats
    """`[row, output]`: the probability of each class, or the one predicted value."""
    chosen: Ints | None
    """Each row's class, as a position in the schema's classes."""
    warnings: RowWarnings
    rule: Rule | None = None
    """What chose the classes, unless they are the likeliest."""
    limits: Floats | None = None
    """`[row, low or high]`."""
    sets: Bools | None = None
    """`[row, class]`: which classes the interval holds."""
    explanation: Explanation | None = None

    def rows(self, part: slice = _ALL) -> list[dict[str, Any]]:
        """One object for each row, or for each of a run of rows, ready for JSON."""
        if self.chosen is None:
            rows = [{"value": value} for value in self.outputs[part, 0].tolist()]
        else:
            classes = self.schema.classes
            shares = _by_name(self.schema.class_names, self.outputs[part])
            rows = [
                {"value": classes[best], "probabilities": each}
                for best, each in zip(self.chosen[part].tolist(), shares, strict=True)
            ]
        if self.limits is not None:
            for row, (low, high) in zip(rows, self.limits[part].tolist(), strict=True):
                row["low"], row["high"] = low, high
        if self.sets is not None:
            for row, labels in zip(rows, self._labels(self.sets[part], part), strict=True):
                row["labels"] = labels
        if self.explanation:
            self._explain(rows, self.explanation._replace(shares=self.explanation.shares[part]))
        if self.warnings:
            for index, row in enumerate(rows, part.start):
                if notices := self.warnings.get(index):
                    row["warnings"] = [notice.model_dump() for notice in notices]
        return rows

    def _labels(self, sets: Bools, part: slice) -> list[list[Label]]:
        """The likeliest first."""
        order = np.argsort(np.where(sets, -self.outputs[part], 1), axis=1, kind="stable")
        sizes, classes = sets.sum(axis=1).tolist(), self.schema.classes
        return [
            [classes[code] for code in codes[:size].tolist()]
            for codes, size in zip(order, sizes, strict=True)
        ]

    def label_texts(self, sets: Bools) -> list[str]:
        """Each row's `labels` as a JSON list, since a label may hold any separator."""
        return [json.dumps(each, ensure_ascii=False) for each in self._labels(sets, _ALL)]

    def _explain(self, rows: list[dict[str, Any]], found: Explanation) -> None:
        names = [feature.name for feature in self.schema.features]
        how = {"scale": found.scale, "method": found.method}
        for row, (base, *shares), score in zip(
            rows, found.shares.tolist(), found.scores.tolist(), strict=True
        ):
            label = {"class": row["value"]} if self.schema.classes else {}
            row["base"], row["contributions"] = base, dict(zip(names, shares, strict=True))
            row["explained"] = {"score": score, **label, **how}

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
        if self.limits is not None:
            columns["low"], columns["high"] = map(pa.array, self.limits.T)
        if self.sets is not None:
            columns["labels"] = pa.array(
                self.label_texts(self.sets), pa.string()
            ).dictionary_encode()
        if self.explanation:
            names = ["base", *(f"contribution_{each.name}" for each in self.schema.features)]
            columns |= dict(zip(names, map(pa.array, self.explanation.shares.T), strict=True))
        columns["warnings"] = pa.array(self.warning_texts(), pa.string()).dictionary_encode()
        return columns
