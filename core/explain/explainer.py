"""Why a model answered one row as it did: a base, plus a contribution from each feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.data.data import Data
from core.data.schema import Schema
from core.explain.background import make_background
from core.explain.cost import answer_seconds, share_out_seconds
from core.explain.rescaling import rescaling
from core.explain.results import Method, Scale
from core.explain.sampling import sampled
from core.learner import Additive, Average, Model, Scores
from core.saved import Saved, require

_REQUEST_SECONDS = 6.0
_SAMPLING_SECONDS = 0.05
"""For one row: a slow model gets fewer background rows."""
_FEWEST_STARTS, _MOST_STARTS = 4, 128
_MOST_CONTRIBUTIONS = 1_000_000
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class _Parts:
    """A model as a weighted sum: of members that share out their own scores, and of the rest."""

    exact: list[tuple[float, Scores]]
    rest: list[tuple[float, Model]]
    exact_seconds: float
    """For one row."""
    start_seconds: float
    """For one row, from one background row."""

    @classmethod
    def of(cls, model: Model, schema: Schema) -> Self:
        inputs, members = schema.shape.inputs, list(_averaged(model, 1.0))
        rest = [(share, each) for share, each in members if not isinstance(each, Additive)]
        answers = 2 * (len(schema.features) + 1)
        return cls(
            [(share, each.additive()) for share, each in members if isinstance(each, Additive)],
            rest,
            sum(share_out_seconds(m, inputs) for _, m in members if isinstance(m, Additive)),
            answers * sum(answer_seconds(each, inputs) + 2e-9 * inputs for _, each in rest),
        )

    @property
    def starts(self) -> int:
        affordable = _SAMPLING_SECONDS / self.start_seconds if self.rest else _MOST_STARTS
        return int(min(max(affordable, _FEWEST_STARTS), _MOST_STARTS))

    def score(self, inputs: Floats, output: int) -> Floats:
        """What the rest add to one output."""
        return np.asarray(sum(share * each.predict(inputs)[:, output] for share, each in self.rest))


def _averaged(model: Model, share: float) -> Iterator[tuple[float, Model]]:
    if isinstance(model, Average) and (members := model.averaged()):
        for own, member in members:
            yield from _averaged(member, share * own)
    elif share:
        yield share, model


@dataclass(frozen=True)
class Explainer:
    schema: Schema
    model: Model
    background: Floats
    """`[input, row]`."""

    @classmethod
    def of(cls, schema: Schema, data: Data, model: Model, rng: np.random.Generator) -> Self:
        return cls(schema, model, make_background(data, _Parts.of(model, schema).starts, rng))

    def save(self) -> Saved:
        return Saved({"background": self.background})

    @classmethod
    def load(cls, saved: Saved, schema: Schema, model: Model) -> Self:
        background = saved.array("background", np.float64, schema.shape.inputs, None)
        require(0 < background.shape[1] <= _MOST_STARTS, "its background has the wrong size")
        counts = np.array(schema.shape.categories)[:, None]
        is_code = (background >= 0) & (background < counts) & (background == background.round())
        require(
            np.all(np.isnan(background) | np.where(counts, is_code, np.isfinite(background))),
            "its background has an impossible value",
        )
        return cls(schema, model, background)

    @cached_property
    def most_rows(self) -> int:
        """How many rows one request may have explained: a few seconds of work."""
        parts, features = self._parts, len(self.schema.features)
        seconds = parts.exact_seconds + parts.start_seconds * self.background.shape[1]
        seconds += 2e-4 * len(parts.rest) + 2e-7 * features + 2e-6
        return max(int(min(_REQUEST_SECONDS / seconds, _MOST_CONTRIBUTIONS / features)), 1)

    def shares(self, inputs: Floats, classes: Ints | None = None) -> Floats:
        """`[row, base then each feature]`, of the score of the class `classes[row]`."""
        shape, size = self.schema.shape, inputs.shape[1]
        outputs = np.zeros(size, np.int64) if classes is None else classes
        found = np.empty((size, 1 + len(self.schema.features)))
        step = max(_CELLS_AT_ONCE // (shape.inputs * shape.outputs), 1)
        with np.errstate(all="ignore"):
            for first in range(0, size, step):
                part = slice(first, first + step)
                found[part] = self._shares(np.ascontiguousarray(inputs[:, part]), outputs[part])
        return np.nan_to_num(found)

    def _shares(self, inputs: Floats, outputs: Ints) -> Floats:
        parts, starts = self._parts, [span.start for span in self.schema.spans]
        found = np.zeros((len(outputs), 1 + len(starts)))
        for (share, member), base in zip(parts.exact, self._bases, strict=True):
            if self.scale in ("value", "probability") and member.link != "identity":
                start, mix = rescaling(member.link, member.scores(inputs), base, outputs)
            elif self.scale == "log_odds":
                mix = 2.0 * outputs[:, None] - 1
                start = mix[:, 0] * base
            else:
                start, mix = base[outputs], 1.0 * (outputs[:, None] == np.arange(len(base)))
            by_input = member.contributions(inputs, mix, self.background)
            found[:, 0] += share * start
            found[:, 1:] += share * np.add.reduceat(by_input, starts, axis=1)
        if parts.rest:
            owners = np.searchsorted(starts, np.arange(len(inputs)), "right") - 1
            for line, row, output in zip(found, inputs.T, outputs.tolist(), strict=True):
                line[0] += self._rest_base[output]
                line[1:] += sampled(
                    partial(parts.score, output=output), row, self.background, owners
                )
        return found

    @cached_property
    def _parts(self) -> _Parts:
        return _Parts.of(self.model, self.schema)

    @cached_property
    def _bases(self) -> list[Floats]:
        return [member.base(self.background) for _, member in self._parts.exact]

    @cached_property
    def _rest_base(self) -> Floats:
        answers = (share * each.predict(self.background) for share, each in self._parts.rest)
        return np.asarray(np.mean(sum(answers), axis=0))

    @cached_property
    def scale(self) -> Scale:
        """A lone model is explained before its link, where it adds up; an average, after."""
        parts, classes = self._parts, len(self.schema.classes)
        link = parts.exact[0][1].link if len(parts.exact) == 1 and not parts.rest else "identity"
        if link == "softmax":
            return "log_odds" if classes == 2 else "softmax_score"
        return "log_value" if link == "log" else "probability" if classes else "value"

    @cached_property
    def method(self) -> Method:
        links = [member.link for _, member in self._parts.exact]
        if self._parts.rest:
            return "sampled"
        return "rescaled" if len(links) > 1 and set(links) != {"identity"} else "exact"
