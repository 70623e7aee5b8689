"""Which moves of an alias its clients would not notice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import orjson

from core.data.schema import Label
from service.errors import Conflict
from service.store.tables import ModelRow

_MOST_SHOWN = 5


@dataclass(frozen=True)
class Signature:
    """What a model's clients send and get back."""

    target: str
    task: str
    features: dict[str, str]
    """Types by name."""
    classes: Sequence[Label] | None
    """None for a regression, and where they are not known yet."""

    @classmethod
    def of(cls, model: ModelRow) -> Self:
        card = model.card
        features = {each["name"]: each["type"] for each in card["features"]}
        return cls(card["target"], card["task"], features, card["classes"])

    def changes(self, new: Self) -> list[str]:
        """How `new` differs, in phrases. The order of features or classes is no difference."""
        found = []
        if new.target != self.target:
            found.append(f"predicts {new.target!r} instead of {self.target!r}")
        if new.task != self.task:
            found.append(f"does {new.task} instead of {self.task}")
        elif new.classes and self.classes:
            found += _differences("classes", _as_json(self.classes), _as_json(new.classes))
        found += _differences("features", map(repr, self.features), map(repr, new.features))
        return found + [
            f"takes {name!r} as a {kind} instead of a {self.features[name]}"
            for name, kind in new.features.items()
            if self.features.get(name, kind) != kind
        ]


def _as_json(labels: Sequence[Label]) -> list[str]:
    """Python takes 1 for True, and a client does not."""
    return [orjson.dumps(label).decode() for label in labels]


def _differences(what: str, old: Iterable[str], new: Iterable[str]) -> list[str]:
    before, after = set(old), set(new)
    return [
        f"{verb} the {what} {', '.join(sorted(names)[:_MOST_SHOWN])}"
        + (" and others" if len(names) > _MOST_SHOWN else "")
        for verb, names in (("adds", after - before), ("lacks", before - after))
        if names
    ]


def require_alike(name: str, current: ModelRow, new: Signature, flag: str) -> None:
    """Refuse a move that could break the alias's clients. `flag` is the field that allows it."""
    if changes := Signature.of(current).changes(new):
        raise Conflict(
            "incompatible_model",
            f"The alias {name!r} points at {current.id}, and the other model "
            f"{'; '.join(changes[:_MOST_SHOWN])}. Its clients may break. "
            f'Send "{flag}": true to move it anyway.',
        )
