"""A fitted `svm`: how it answers, and how it is saved and checked."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from core.arrays import Floats, Ints
from core.data.data import Shape
from core.data.scaled import Scaling
from core.data.schema import Schema
from core.learners.svm.basis import Basis
from core.learners.svm.forms import Expansion, Planes
from core.learners.svm.lanes import WIDTH
from core.learners.svm.probability import couple
from core.learners.svm.settings import Settings
from core.run import Run
from core.saved import Saved, damaged, require

_DECISIONS = 1 << 18  # and inputs, held at a time while answering
_MOST_LISTED = 100_000  # machines in a structure, times their coefficients or 100


class Summary(BaseModel, frozen=True, allow_inf_nan=False):
    support_vectors: int
    converged: bool
    steps: int
    solvers: list[str]
    search: list[dict[str, int | float | None]] = []
    """Each degree or sigma that was tried."""


@dataclass(frozen=True)
class Machines:
    settings: Settings
    """Filled, and with what a search chose."""
    summary: Summary
    scaling: Scaling
    present: Ints
    """The classes that had rows. There is a machine for each pair: (0, 1), (0, 2) ... (1, 2) ..."""
    form: Expansion | Planes
    figures: Floats
    """`[bias, sigmoid's slope, its offset, objective or support vectors, machine]`."""

    @property
    def margin(self) -> float | None:
        """Of all the machines taken as one problem."""
        return _margin(self.figures[3].sum())

    def predict(self, inputs: Floats, run: Run | None = None) -> Floats:
        answers = np.zeros((inputs.shape[1], self.scaling.shape.outputs))
        size = WIDTH * (_DECISIONS // WIDTH // (self.figures.shape[1] + len(inputs)) | 1)
        for start in range(0, len(answers), size):
            part = answers[start : start + size]
            rows = self.scaling.inputs(inputs[:, start : start + size])
            decisions = self.form.decide(rows, np.arange(len(part)), run or Run())
            if self.scaling.shape.classes:
                by_votes, hard = not self.settings.probability, self.settings.hard_margin
                couple(decisions, self.figures, self.present, by_votes, hard, part)
            else:
                values = decisions[0, : len(part)] + self.figures[0, 0]
                part[:, 0] = self.scaling.unscale_target(values)
        return answers

    def structure(self, schema: Schema, brief: bool = False) -> dict[str, Any]:
        settings, form = self.settings, self.form
        pairs = np.transpose(np.triu_indices(len(self.present), 1))
        machines: list[dict[str, Any]] = []
        each = max(form.weights.shape[1] if isinstance(form, Planes) else 0, 100)
        listed = self.figures.T[: _MOST_LISTED // each or 1]
        for place, (bias, _, _, objective, count) in enumerate(listed):
            own = {"support_vectors": int(count), "margin": _margin(objective)}
            machines.append(own | {"intercept": float(bias)})
            if schema.classes:
                machines[-1]["classes"] = [schema.classes[c] for c in self.present[pairs[place]]]
            if isinstance(form, Planes):
                machines[-1] |= form.basis.coefficients(form.weights[place], bias, schema)
        approximation = None
        if settings.approximation == "nystrom" and isinstance(form, Expansion):
            approximation = {"method": "nystrom", "landmarks": len(form.vectors.numbers)}
        return {
            **(machines[0] if self.figures.shape[1] == 1 else {}),
            **settings.model_dump(include={"kernel", "basis", "gamma"}),
            "degree": None if settings.kernel == "rbf" else settings.power or 1,
            "sigma": (2 * settings.function.gamma) ** -0.5 if settings.kernel == "rbf" else None,
            "margin": self.margin,
            "objective": float(self.figures[3].sum()),
            "approximation": approximation,
            **self.summary.model_dump(),
            "machine_count": self.figures.shape[1],
            "machines": machines,
        }

    def save(self) -> Saved:
        arrays = {"present": self.present, "figures": self.figures}
        values = {"settings": self.settings.model_dump(), "summary": self.summary.model_dump()}
        return Saved(arrays | self.scaling.arrays() | self.form.arrays(), values)

    @classmethod
    def load(cls, saved: Saved, shape: Shape, kind: type[Settings]) -> Self:
        try:
            settings = kind.model_validate(saved.values.get("settings"))
            summary = Summary.model_validate(saved.values.get("summary"))
        except ValidationError as error:
            raise damaged("its settings are not valid") from error
        require(
            settings == settings.filled(0, 1) and "auto" not in (settings.degree, settings.sigma),
            "its settings are not resolved",
        )
        scaling, present = Scaling.load(saved, shape), saved.array("present", np.int64, None)
        require(
            bool(len(present)) == bool(shape.classes)
            and np.all(np.diff(present) > 0)
            and np.all((present >= 0) & (present < shape.classes)),
            "it names a class that does not exist",
        )
        count = math.comb(len(present), 2) if shape.classes else 1
        figures = saved.array("figures", np.float64, 5, count)
        form: Expansion | Planes
        if settings.kernel == "linear":
            knots = saved.array(
                "knots", np.float64, scaling.moments.shape[1], settings.knots_in_use
            )
            form = Planes.load(saved, Basis(settings.basis, settings.power, knots, scaling), count)
        else:
            form = Expansion.load(saved, settings.function, scaling, count)
        require(
            all(np.all(np.abs(a) < np.float64(1e100)) for a in (figures, *form.arrays().values())),
            "it holds a number that no fit gives",
        )
        return cls(settings, summary, scaling, present, form, figures)


def _margin(objective: float) -> float | None:
    """1/|w| for a hard margin. Unlike 1/|w|, it shrinks with the slack that a soft one needs."""
    return 1 / math.sqrt(2 * objective) if objective > 0 else None
