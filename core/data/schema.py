"""A model's own account of its columns: how they become inputs, and outputs become labels."""

import re
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

from core.arrays import Array, Floats
from core.data.blocks import Block
from core.data.data import Shape
from core.data.spelling import Spelling, marked_numbers

Label = bool | int | float | str
Bounds = tuple[float | None, float | None]

_DAY = 86_400  # dates are held as seconds since 1970
_FAR = 0.5
"""A number is flagged when it lies outside the training range by this share of that range."""
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def _calendar(seconds: Floats, unit: str) -> Array:
    return np.floor(seconds / _DAY).astype("datetime64[D]").astype(f"datetime64[{unit}]")


_DATE_PARTS: dict[str, Callable[[Floats], Array]] = {
    "month": lambda t: _calendar(t, "M").astype(np.int64) % 12 + 1,
    "day": lambda t: (_calendar(t, "D") - _calendar(t, "M")).astype(np.int64) + 1,
    "weekday": lambda t: (t // _DAY + 3) % 7 + 1,  # Monday is 1
    "hour": lambda t: t % _DAY // 3600,
}


def label_text(label: Label) -> str:
    """A label as JSON would spell it, less any quotes: its name as a key or in a rule."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def plain_label(text: str) -> str:
    """`2.0` as `2` and `True` as `true`: the spellings that JSON does not keep apart."""
    if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal():
        return text[:-2]
    return text.lower() if text.lower() in ("true", "false") else text


def plain_number(value: float) -> int | float:
    """A whole number as an integer, so that it prints as users wrote it."""
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def date_text(seconds: float) -> str:
    moment = np.datetime64(round(seconds * 1e6), "us")
    return str(moment.astype("datetime64[s]") if seconds.is_integer() else moment).removesuffix(
        "T00:00:00"
    )


@dataclass(frozen=True)
class Input:
    """One column of the matrix that models see."""

    name: str
    categories: tuple[Label, ...] = ()
    is_date: bool = False

    def show(self, value: float) -> Label:
        """One of this input's numbers as the user knows it."""
        if self.categories:
            return self.categories[int(value)]
        return date_text(value) if self.is_date else plain_number(value)


@dataclass(unsafe_hash=True)
class Feature:
    """One of the user's columns. It never changes, but a frozen one is slow to make."""

    name: str
    spelling: Spelling
    categories: tuple[str, ...] | tuple[bool, ...] = ()
    """A category's or a boolean's values, as they first appeared; a code is a position here."""
    range: tuple[float, float] | None = None
    """A number's least and greatest training value."""
    has_time: bool = False
    """Whether a date came with times of day."""

    @cached_property
    def codes(self) -> dict[Any, float]:
        """The codes of the cells that need no parsing."""
        return {None: np.nan} | {label: float(code) for code, label in enumerate(self.categories)}

    @cached_property
    def plain_codes(self) -> dict[str, float]:
        """Codes by `plain_label`, for the categories that it does not confuse with another."""
        plain = [plain_label(label_text(category)) for category in self.categories]
        counts = Counter(plain)
        return {text: float(code) for code, text in enumerate(plain) if counts[text] == 1}

    @cached_property
    def number_codes(self) -> dict[float, float]:
        """Codes by the one category that spells a number: 1.5 finds `1.50`, but 7 never `007`."""
        spelt = [
            (float(category), code)
            for category, code in self.codes.items()
            if isinstance(category, str) and _DECIMAL.fullmatch(category)
        ]
        counts = Counter(number for number, _ in spelt)
        return {number: code for number, code in spelt if counts[number] == 1}

    @property
    def is_coded(self) -> bool:
        return self.spelling.type in ("category", "boolean")

    @property
    def date_parts(self) -> list[str]:
        if self.spelling.type != "date":
            return []
        return [part for part in _DATE_PARTS if self.has_time or part != "hour"]

    @property
    def inputs(self) -> list[Input]:
        own = Input(self.name, self.categories, self.spelling.type == "date")
        return [own, *(Input(f"{self.name} ({part})") for part in self.date_parts)]

    def expand(self, values: Floats) -> list[Floats]:
        """This feature's inputs: a date adds its calendar parts to its position in time."""
        if self.spelling.type != "date":
            return [values]
        missing, filled = np.isnan(values), np.nan_to_num(values)
        parts = (_DATE_PARTS[part](filled) for part in self.date_parts)
        return [values, *(np.where(missing, np.nan, part) for part in parts)]


class Schema(BaseModel, frozen=True, allow_inf_nan=False):
    features: tuple[Feature, ...]
    target: str
    classes: tuple[Label, ...] = ()
    """As they first appeared; empty for regression."""
    bounds: Bounds = (None, None)
    """What a regression's predictions are clipped to."""
    never_negative: bool = False
    """Whether no training value of a regression's target was below zero."""

    def clip(self, outputs: Floats) -> Floats:
        low, high = self.bounds
        return outputs if low is None and high is None else np.clip(outputs, low, high)

    @cached_property
    def class_names(self) -> list[str]:
        return [label_text(label) for label in self.classes]

    @cached_property
    def class_json(self) -> list[bytes]:
        return [orjson.dumps(label) for label in self.classes]

    @cached_property
    def inputs(self) -> list[Input]:
        return [each for feature in self.features for each in feature.inputs]

    @cached_property
    def spans(self) -> list[slice]:
        """For each feature, where its inputs lie."""
        ends = np.cumsum([1 + len(feature.date_parts) for feature in self.features]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def owners(self) -> list[Feature]:
        """For each input, its feature."""
        return [each for each in self.features for _ in range(1 + len(each.date_parts))]

    @cached_property
    def shape(self) -> Shape:
        return Shape(tuple([len(each.categories) for each in self.owners]), len(self.classes))

    @cached_property
    def usual(self) -> Floats:
        """`[input, least or greatest]`: the numbers that are not flagged, all of them finite."""
        largest = sys.float_info.max
        low, high = np.array([each.range or (-largest, largest) for each in self.owners]).T
        reach = _FAR * high - _FAR * low
        with np.errstate(over="ignore"):
            return np.stack([low - reach, high + reach], axis=1).clip(-largest, largest)

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def starts(self) -> dict[str, int]:
        """By name, each feature's first input."""
        return {name: span.start for name, span in zip(self.by_name, self.spans, strict=True)}

    @cached_property
    def blocks(self) -> list[Block]:
        numbers, labels = self._of_type("number"), self._of_type("category", "boolean")
        codes = [self.by_name[name].codes for name in labels]
        return [Block(*each) for each in ((numbers, None), (labels, codes)) if each[0]]

    @cached_property
    def dates(self) -> list[str]:
        return list(self._of_type("date"))

    @cached_property
    def missing_numbers(self) -> list[tuple[int, list[float]]]:
        """The inputs in which some numbers mark a missing value, with those numbers."""
        found = []
        for name, at in self._of_type("number").items():
            spelling = self.by_name[name].spelling
            if marks := marked_numbers(spelling.missing, spelling.decimal):
                found.append((at, marks.to_pylist()))
        return found

    def _of_type(self, *kinds: str) -> dict[str, int]:
        """The `starts` of some features."""
        names = (each.name for each in self.features if each.spelling.type in kinds)
        return {name: self.starts[name] for name in names}
