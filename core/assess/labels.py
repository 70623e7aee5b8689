"""Finding the classes that a request or a dataset names."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from core.arrays import Floats
from core.data.cells import Unreadable, read_column
from core.data.data import MAX_CLASSES
from core.data.schema import Feature, Label, label_text
from core.data.spelling import Spelling
from core.errors import InvalidInput, nearest

_MOST_LISTED = 10


def require_classes(target: str, count: int) -> None:
    if count > MAX_CLASSES:
        raise InvalidInput(
            "too_many_classes",
            f"The target {target!r} has {count:,} different values; a classifier takes at most "
            f"{MAX_CLASSES:,} classes.",
        )


def positions(labels: Sequence[Label], classes: Sequence[Label]) -> list[int | None]:
    """Which class each label is, by the rules for a cell: `3`, `3.0` and `"3"` agree."""
    if classes and all(isinstance(each, bool) for each in classes):
        known = Feature("", Spelling(type="boolean"), tuple(map(bool, classes)))
    else:
        texts = tuple(map(label_text, classes))
        known = Feature("", Spelling(type="category", missing=()), texts)

    def find(label: Label) -> int | None:
        try:
            code = read_column(known, [label]).values[0]
        except Unreadable:
            return None
        return None if math.isnan(code) else int(code)

    return list(map(find, labels))


def _named(field: str, labels: Sequence[Label], classes: Sequence[Label]) -> list[int]:
    """The positions of the classes that a request's field names."""
    found = positions(labels, classes)
    if None in found:
        name = label_text(labels[found.index(None)])[:200]
        hint = nearest(name, map(label_text, classes)) or f" The classes are {listed(classes)}."
        raise InvalidInput(f"invalid_{field}", f"{field}: {name!r} is not a class.{hint}")
    return [place for place in found if place is not None]


def class_weights(asked: Mapping[str, float], classes: Sequence[Label]) -> Floats:
    """A weight for each class. One that is not named keeps 1."""
    weights = np.ones(len(classes))
    weights[_named("class_weight", list(asked), classes)] = list(asked.values())
    return weights


def find_class(classes: tuple[Label, ...], wanted: Label) -> int:
    """The position of `positive_class`."""
    if len(classes) != 2:
        raise InvalidInput(
            "invalid_positive_class", "positive_class applies only to a target with two classes."
        )
    if wanted in classes:
        return classes.index(wanted)
    return _named("positive_class", [wanted], classes)[0]


def positive_index(classes: tuple[Label, ...], wanted: Label | None, totals: Floats) -> int | None:
    """Of two classes: the one asked for, else the one that means yes, else the rarer."""
    if wanted is not None:
        return find_class(classes, wanted)
    if len(classes) != 2:
        return None
    names = [label_text(label).lower() for label in classes]
    for yes, no in (("true", "false"), ("yes", "no"), ("y", "n"), ("1", "0"), ("1", "-1")):
        if set(names) == {yes, no}:
            return names.index(yes)
    return int(totals.argmin())


def unknown_labels(name: str, labels: Sequence[Label], classes: Sequence[Label]) -> InvalidInput:
    return InvalidInput(
        "unseen_labels",
        f"The column {name!r} holds {listed(labels)}, and none of that is among the classes, "
        f"{listed(classes)}.",
    )


def listed(labels: Sequence[Label]) -> str:
    shown = ", ".join(repr(label_text(label)[:100]) for label in labels[:_MOST_LISTED])
    return shown + (f" and {len(labels) - _MOST_LISTED} more" if labels[_MOST_LISTED:] else "")
