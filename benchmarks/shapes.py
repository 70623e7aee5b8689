"""Made-up tables in the shapes that nothing was tuned on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from benchmarks.tables import Case
from core.arrays import Floats
from core.data.data import Task
from core.data.spelling import Spelling
from core.data.table import Roles


class Skewed(Case):
    def score(self, predicted: Floats) -> float:
        """The mean of the classes' recalls, since any model is right on nearly every row."""
        y = self.test.y
        return float(np.mean([np.mean(predicted[y == each] == each) for each in np.unique(y)]))


@dataclass(frozen=True)
class Shape:
    rows: int
    numbers: int = 16
    categories: tuple[int, ...] = (4, 12)
    """How many categories each such column has. Their shares fall off as a word's do."""
    classes: int = 2
    positives: float = 0.5
    """The share of the second of two classes."""
    missing: float = 0
    weighted: bool = False

    @property
    def inputs(self) -> int:
        return self.numbers + len(self.categories)

    def case(self, name: str, task: Task = "classification", rows: int | None = None) -> Case:
        """Waves, a product and a sum of a few columns decide the target; the rest are noise."""
        rng, rows = np.random.default_rng(0), rows or self.rows
        x = rng.normal(size=(self.numbers, rows)).round(4)
        signal = np.sin(2 * x[0]) + x[1] * x[2] + x[3:8].sum(axis=0) / 2
        signal += 0.3 * rng.normal(size=rows)

        def holes() -> np.ndarray | None:
            return rng.random(rows) < self.missing if self.missing else None

        columns = {f"x{j}": pa.array(each, mask=holes()) for j, each in enumerate(x)}
        features = dict.fromkeys(columns, Spelling(type="number"))
        for j, count in enumerate(self.categories):
            codes = (count * rng.random(rows) ** 2).astype(np.int32)
            codes[:count] = np.arange(min(count, rows))
            codes = rng.permutation(codes)
            signal += rng.normal(size=count)[codes] / (1 + j)
            labels = [f"v{code}" for code in range(count)]
            columns[f"c{j}"] = pa.DictionaryArray.from_arrays(codes, labels, mask=holes())
            features[f"c{j}"] = Spelling(type="category")
        if task == "regression":
            columns["y"] = pa.array(signal)
        elif self.classes == 2:
            columns["y"] = pa.array(signal > np.quantile(signal, 1 - self.positives))
        else:  # the nearest of some points among the first six numbers
            centres = rng.normal(size=(self.classes, 6))
            nearness = centres @ x[:6] - (centres**2).sum(axis=1, keepdims=True) / 2
            labels = [f"k{code}" for code in range(self.classes)]
            nearest = nearness.argmax(axis=0).astype(np.int32)
            columns["y"] = pa.DictionaryArray.from_arrays(nearest, labels)
        if self.weighted:
            columns["w"] = pa.array(rng.lognormal(size=rows))
        roles = Roles("y", task, features, "w" if self.weighted else None)
        return (Case if self.positives == 0.5 else Skewed)(name, pa.table(columns), roles)


SHAPES = {
    "100-rows": Shape(100),
    "million-rows": Shape(1_000_000, 8),
    "2000-columns": Shape(2_000, 1_998),
    "categories": Shape(20_000, 3, (2, 3, 5, 8, 13, 21, 34, 55) * 4),
    "50000-categories": Shape(100_000, 8, (50_000, 12)),
    "100-classes": Shape(10_000, classes=100),
    "half-missing": Shape(20_000, categories=(4, 12, 300), missing=0.5),
    "rare-positives": Shape(50_000, positives=0.001),
    "weighted": Shape(20_000, weighted=True),
}
