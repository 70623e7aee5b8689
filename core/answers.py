"""What a predictor is asked, and its answers: arrays first, then JSON or flat columns."""

import json
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson
from pydantic import Field

from core.arrays import Array, Bools, Floats, Ints
from core.assess.rule import Rule
from core.data.encoded import RowWarnings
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


@lru_cache(maxsize=64)
def _object_of(*names: str) -> bytes:
    return b"{%b}" % b",".join(orjson.dumps(name) + b":\0" for name in names)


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

    def numbers(self, part: slice = _ALL) -> Floats:
        """`[row, number]`: every number of these rows' answers, in the order of their JSON."""
        blocks = [self.outputs[part]]
        if self.limits is not None:
            blocks.append(self.limits[part])
        if self.explanation:
            shares = self.explanation.shares[part]
            with np.errstate(all="ignore"):
                blocks += [shares, np.nan_to_num(shares.sum(axis=1, keepdims=True))]
        return np.hstack(blocks) if blocks[1:] else blocks[0]

    def json(self, part: slice = _ALL) -> bytes:
        """An object for each row, with commas between.

        All numbers are written in one call and set into a form, which spares a dict for each row.
        A zero byte, which JSON never holds, marks each gap in the form.
        """
        schema, numbers = self.schema, self.numbers(part)
        if not len(numbers):
            return b""
        if self.chosen is None:
            form, values = b"\0", [b""] * len(numbers)
        else:
            form = b',"probabilities":' + _object_of(*schema.class_names)
            values = list(map(schema.class_json.__getitem__, self.chosen[part].tolist()))
        if self.limits is not None:
            form += b',"low":\0,"high":\0'
        ends = [b""] * len(numbers)
        if found := self.explanation:
            how = orjson.dumps({"scale": found.scale, "method": found.method})[1:-1]
            form += b',"base":\0,"contributions":' + _object_of(*schema.by_name)
            form += b',"explained":{"score":\0,' + how
            ends = [b',"class":%b}' % value if value else b"}" for value in values]
        if self.sets is not None:
            for at, labels in enumerate(self._labels(self.sets[part], part)):
                ends[at] += b',"labels":' + orjson.dumps(labels)
        for at in range(len(numbers)) if self.warnings else ():
            if notices := self.warnings.get(part.start + at):
                ends[at] += b',"warnings":' + orjson.dumps([each.model_dump() for each in notices])
        text = orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
        cells = [iter(text[1:-1].split(b","))] * numbers.shape[1]
        around = (b'},{"value":\0' + form).split(b"\0")
        texts = [b""] * (2 * len(around))
        texts[::2] = around
        texts *= len(numbers)
        texts[1::2] = chain.from_iterable(zip(values, *cells, ends, strict=False))
        texts[0] = b'{"value":'
        return b"".join(texts) + b"}"

    def _labels(self, sets: Bools, part: slice) -> list[list[Label]]:
        """The likeliest first."""
        order = np.argsort(np.where(sets, -self.outputs[part], 1), axis=1, kind="stable")
        sizes, classes = sets.sum(axis=1).tolist(), self.schema.classes
        return [
            [classes[code] for code in codes[:size].tolist()]
            for codes, size in zip(order, sizes, strict=True)
        ]

    def additions(self) -> dict[str, Array]:
        """The columns that `interval` and `explain` add, but for the contributions."""
        columns: dict[str, Array] = {}
        if self.limits is not None:
            columns["low"], columns["high"] = self.limits.T
        if self.sets is not None:  # as JSON lists, since a label may hold any separator
            texts = [json.dumps(each, ensure_ascii=False) for each in self._labels(self.sets, _ALL)]
            columns["labels"] = np.array(texts, object)
        if self.explanation:
            columns["base"] = self.explanation.shares[:, 0]
        return columns

    def columns(self) -> dict[str, Array]:
        """All that a row's answer holds between its value and its warnings."""
        names = [f"probability_{name}" for name in self.schema.class_names]
        columns = dict(zip(names, self.outputs.T, strict=False)) | self.additions()
        if self.explanation:
            names = [f"contribution_{name}" for name in self.schema.by_name]
            columns |= dict(zip(names, self.explanation.shares.T[1:], strict=True))
        return columns
