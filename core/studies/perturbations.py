"""Six ways to make a table harder. None looks at the target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from core.arrays import Floats
from core.assess.kernels import ranks
from core.data.columns import moments_of
from core.data.data import Data
from core.data.splits import Split
from core.studies.results import TraitName

_BINS = 12
_MISSING = 0.1
_OUTLIERS = 0.02
_FEWEST_IRRELEVANT, _MOST_IRRELEVANT = 30, 200


class Perturbed(NamedTuple):
    data: Data
    asked: Data | None = None
    """Where the held-out rows come from, if not from `data`."""

    def for_fold(self, split: Split) -> Data:
        if self.asked is None:
            return self.data
        held = np.isin(np.arange(self.data.rows), split.test)
        return _with(
            self.data, dict(enumerate(np.where(held, self.asked.columns, self.data.columns)))
        )


@dataclass(frozen=True)
class Perturbation:
    doing: str
    """What is done, as the subject of a sentence."""
    apply: Callable[[Data, dict[int, Floats], np.random.Generator], Perturbed]
    """Takes the numbers that vary, standardised, by input."""
    fewest_numbers: int
    good: float = 0.03
    fair: float = 0.1
    """The most of its lead over the baseline that a learner may lose for each rating."""


def numbers_of(data: Data) -> dict[int, Floats]:
    """The standardised inputs with more than two values: a flag is a category, however spelt."""
    found, even = {}, np.ones(data.rows)
    for j, (column, categories) in enumerate(zip(data.columns, data.shape.categories, strict=True)):
        if not categories and len(np.unique(column[column == column])) > 2:
            mean, deviation = moments_of(column, even)
            if deviation:
                found[j] = (column / 2 - mean / 2) / (deviation / 2)
    return found


def _with(data: Data, changed: dict[int, Floats], categories: int | None = None) -> Data:
    """Some inputs replaced, or added at the end. With `categories`, they are of that type."""
    columns = dict(enumerate(data.columns)) | changed
    counts = dict(enumerate(data.shape.categories))
    if categories is not None:
        counts |= dict.fromkeys(changed, categories)
    shape = replace(data.shape, categories=tuple(counts.values()))
    return Data(shape, tuple(columns.values()), data.y, data.weights, data.links)


def _as_categories(data: Data, numbers: dict[int, Floats], rng: np.random.Generator) -> Perturbed:
    def coded(column: Floats) -> Floats:
        codes = np.append(rng.permutation(_BINS), np.nan)
        return np.asarray(codes[np.fmin(ranks(column) * _BINS, _BINS).astype(np.int64)])

    return Perturbed(_with(data, {j: coded(data.columns[j]) for j in numbers}, _BINS))


def _with_holes(data: Data, numbers: dict[int, Floats], rng: np.random.Generator) -> Perturbed:
    holed = (np.where(rng.random(data.rows) < _MISSING, np.nan, each) for each in data.columns)
    return Perturbed(_with(data, dict(enumerate(holed))))


def _with_outliers(data: Data, numbers: dict[int, Floats], rng: np.random.Generator) -> Perturbed:
    def struck(column: Floats) -> Floats:
        jumps = rng.uniform(10, 50, data.rows) * rng.choice([-1, 1], data.rows)
        jumps *= rng.permutation(data.rows) < _OUTLIERS * data.rows
        with np.errstate(over="ignore"):
            moved = column + jumps * moments_of(column, np.ones(data.rows))[1]
        return np.asarray(np.nan_to_num(moved, nan=np.nan))

    return Perturbed(_with(data, {j: struck(data.columns[j]) for j in numbers}), asked=data)


def _skewed(data: Data, numbers: dict[int, Floats], rng: np.random.Generator) -> Perturbed:
    """In large units, since C4.5 takes numbers less than 1e-5 apart for equal."""
    skewed = {j: 1e6 * np.exp(1.5 * ndtri(ranks(data.columns[j]))) for j in numbers}
    return Perturbed(_with(data, skewed))


def _with_noise(data: Data, numbers: dict[int, Floats], rng: np.random.Generator) -> Perturbed:
    count = min(max(2 * data.shape.inputs, _FEWEST_IRRELEVANT), _MOST_IRRELEVANT)
    noise = rng.normal(size=(count, data.rows))
    return Perturbed(_with(data, dict(enumerate(noise, data.shape.inputs)), 0))


def _rotated(data: Data, numbers: dict[int, Floats], rng: np.random.Generator) -> Perturbed:
    """A missing number counts as the mean; otherwise it would blank its whole row."""
    rotation = np.linalg.qr(rng.normal(size=(len(numbers), len(numbers))))[0]
    mixed = rotation @ np.nan_to_num(list(numbers.values()))
    return Perturbed(_with(data, dict(zip(numbers, mixed, strict=True))))


PERTURBATIONS: dict[TraitName, Perturbation] = {
    "mixed_types": Perturbation(
        f"Turning each number into {_BINS} unordered categories", _as_categories, 1, 0.06, 0.15
    ),
    "missing_values": Perturbation(
        f"Blanking {_MISSING:.0%} of the cells", _with_holes, 0, 0.12, 0.2
    ),
    "outliers": Perturbation(
        f"Moving {_OUTLIERS:.0%} of the training numbers by 10 to 50 deviations", _with_outliers, 1
    ),
    "monotone_transforms": Perturbation("Skewing the numbers but keeping their order", _skewed, 1),
    "irrelevant_inputs": Perturbation(
        f"Adding {_FEWEST_IRRELEVANT} to {_MOST_IRRELEVANT} columns of noise", _with_noise, 0
    ),
    "linear_combinations": Perturbation("Rotating the standardised numbers", _rotated, 2),
}
