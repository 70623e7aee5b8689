"""Support vector machines, for classes (Cortes and Vapnik 1995) and for regression."""

from dataclasses import replace
from typing import ClassVar, Self, cast

import numpy as np

from core.data.data import Data, Shape
from core.learner import Model
from core.learners.svm.machines import fit_machines
from core.learners.svm.model import Machines
from core.learners.svm.search import Steps, choose_degree, choose_sigma
from core.learners.svm.settings import Settings
from core.run import Run
from core.saved import Saved
from core.space import Space, between


class Svm(Settings, frozen=True, title="svm"):
    """A support vector machine: the widest margin between classes, or a tube around a target."""

    growth: ClassVar[float] = 2.0

    def fit(self, data: Data, run: Run) -> Machines:
        if not data.weights.all():
            data = data.subset(np.flatnonzero(data.weights))
        settings: Settings = self.filled(data.rows, data.shape.inputs)
        searching, fitting = run.split([3 * ("auto" in (self.degree, self.sigma)), 1])
        steps: Steps = []
        if self.degree == "auto":
            settings, steps = choose_degree(settings, data, searching)
        elif self.sigma == "auto":
            settings, steps = choose_sigma(settings, data, searching)
        model = fit_machines(settings, data, fitting)
        if self.approximation == "auto" and settings.approximation == "nystrom":
            run.warn(
                "approximate_kernel",
                "On a table this large the SVM uses a low-rank kernel, which is faster but may be "
                'less accurate. Raise landmarks, or set "approximation": "none" for the exact one.',
            )
        if not model.summary.converged:
            run.warn(
                "not_converged",
                f"The SVM stopped at max_passes ({self.max_passes:,}) before it reached its "
                "optimum. Lower C (row weights multiply it), or raise max_passes.",
            )
        return replace(model, summary=model.summary.model_copy(update={"search": steps}))

    def space(self) -> Space:
        space: Space = {"C": between(0.1, 100), "gamma": between(0.002, 2)}
        return space | {"degree": [2, 3, 4]} if self.kernel == "poly" else space

    def load(self, saved: Saved, shape: Shape) -> Machines:
        return Machines.load(saved, shape, type(self))

    def resolved(self, model: Model) -> Self:
        return cast(Self, cast(Machines, model).settings)

    @classmethod
    def variants(cls) -> list[Self]:
        chosen = [{}, {"basis": "polynomial"}, {"basis": "spline"}, {"approximation": "nystrom"}]
        return [cls.model_validate(each) for each in chosen]
