"""The tables that fits are timed on: public ones from a folder, and made-up large ones."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from core.arrays import Floats
from core.data.data import Data, Task
from core.data.spelling import Spelling
from core.data.table import Roles, encode_table
from service.tables import ReadLimits, ReadOptions, read_table


@dataclass
class Case:
    """A typed table, of which one row in four is kept for the test score."""

    name: str
    table: pa.Table
    roles: Roles

    @cached_property
    def is_test(self) -> np.ndarray:
        rows = range(self.table.num_rows)
        return np.array([zlib.crc32(str(row).encode()) % 4 == 0 for row in rows])

    @cached_property
    def train_table(self) -> pa.Table:
        return self.table.filter(~self.is_test).combine_chunks()

    @cached_property
    def _coded(self) -> Data:
        """Training rows first, so that codes are the ones a fit on `train_table` gives."""
        order = np.argsort(self.is_test, kind="stable")
        return encode_table(self.table.take(order), self.roles)[1]

    @cached_property
    def train(self) -> Data:
        """The training rows as numbers and codes, for the peers."""
        return self._coded.subset(np.arange(self.train_table.num_rows))

    @cached_property
    def test(self) -> Data:
        return self._coded.subset(np.arange(self.train_table.num_rows, self._coded.rows))

    @property
    def weighting(self) -> dict[str, Floats]:
        """What a peer's `fit` must be told of the rows' weights."""
        return {"sample_weight": self.train.weights} if self.roles.weight else {}

    def score(self, predicted: Floats) -> float:
        """Accuracy of class codes, or RMSE of values, on the test rows."""
        if self.roles.task == "classification":
            return float(np.mean(predicted == self.test.y))
        return float(np.sqrt(np.mean((predicted - self.test.y) ** 2)))

    def score_outputs(self, outputs: Floats) -> float:
        """The same, from what a model gives."""
        return self.score(outputs.argmax(axis=1) if self.test.shape.classes else outputs[:, 0])

    def loss(self, outputs: Floats) -> float:
        """Log loss, or RMSE."""
        if not self.test.shape.classes:
            return self.score_outputs(outputs)
        return -np.log(outputs[np.arange(self.test.rows), self.test.labels].clip(1e-15)).mean()


def load(name: str, folder: Path | None) -> Case | None:
    """None if the table is a public one that is not there."""
    if name in MADE_UP:
        return MADE_UP[name](name)
    index = json.loads((folder / "index.json").read_text()) if folder else []
    entry = next((each for each in index if each["name"] == name), None)
    if folder is None or entry is None:
        return None
    reading = read_table(folder / entry["file"], ReadOptions(), ReadLimits())
    features = {
        column.name: column.spelling
        for column in reading.columns
        if column.name != entry["target"] and column.type != "date"
    }
    return Case(name, reading.table, Roles(entry["target"], entry["task"], features))


def made_up(name: str, rows: int, numbers: int, categories: int, task: Task) -> Case:
    """Noisy waves, a product and a sum of a few columns decide the target; the rest are noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(numbers, rows))
    signal = np.sin(2 * x[0]) + x[1] * x[2] + x[3:8].sum(axis=0) / 2 + 0.3 * rng.normal(size=rows)
    columns = {f"x{j}": pa.array(x[j]) for j in range(numbers)}
    features = dict.fromkeys(columns, Spelling(type="number"))
    for j in range(categories):
        count = 3 * 2 ** (j % 5)
        codes = rng.integers(count, size=rows, dtype=np.int32)
        signal += rng.normal(size=count)[codes] / (1 + j)
        columns[f"c{j}"] = pa.DictionaryArray.from_arrays(codes, [f"v{v}" for v in range(count)])
        features[f"c{j}"] = Spelling(type="category")
    columns["y"] = pa.array(signal if task == "regression" else signal > np.median(signal))
    return Case(name, pa.table(columns), Roles("y", task, features))


MADE_UP: dict[str, Callable[[str], Case]] = {
    "numbers-200k": lambda name: made_up(name, 200_000, 24, 0, "classification"),
    "numbers-1m": lambda name: made_up(name, 1_333_333, 24, 0, "classification"),
    "mixed-100k": lambda name: made_up(name, 100_000, 8, 12, "classification"),
    "values-20k": lambda name: made_up(name, 20_000, 8, 2, "regression"),
    "values-200k": lambda name: made_up(name, 200_000, 12, 0, "regression"),
}
