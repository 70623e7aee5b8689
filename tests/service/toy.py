"""A whole learner in one file: it answers with the class whose mean is nearest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from core.learner import Learner
from core.saved import Saved


@dataclass
class Centres:
    means: np.ndarray
    scales: np.ndarray

    def predict(self, inputs):
        distances = np.nansum(((inputs.T[:, None] - self.means) * self.scales) ** 2, axis=2)
        odds = np.exp(distances.min(axis=1, keepdims=True) - distances)
        return odds / odds.sum(axis=1, keepdims=True)

    def structure(self, schema, brief=False):
        return {"means": self.means.tolist()}

    def save(self):
        return Saved({"means": self.means, "scales": self.scales})


class Toy(Learner, frozen=True, title="toy"):
    """Answers with the class whose mean is nearest."""

    algorithm: Literal["toy"] = "toy"
    sharpness: float = Field(default=1, gt=0, le=10, description="How much distance counts.")
    tasks = ("classification",)

    def fit(self, data, run):
        inputs = data.dense().T
        known = np.where(np.isnan(inputs), np.nanmean(inputs, axis=0), inputs)
        weights = np.eye(data.shape.classes)[data.labels] * data.weights[:, None] + 1e-9
        means = weights.T @ known / weights.sum(axis=0)[:, None]
        return Centres(means, self.sharpness / (known.std(axis=0) + 1e-9))

    def load(self, saved, shape):
        means = saved.array("means", np.float64, shape.classes, shape.inputs)
        return Centres(means, saved.array("scales", np.float64, shape.inputs))
