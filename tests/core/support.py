"""Tables and training sets for the core's tests."""

import json
from functools import cache

import numpy as np
import pyarrow as pa

from core.data.data import Data, Shape
from core.data.spelling import Spelling
from core.data.table import Roles, encode_table
from service.tables import ReadLimits, ReadOptions, read_table


def data_of(x, y, categories=None, classes=None, weights=None):
    """`x` is `[row, input]`. Leave `classes` out to count them; 0 means regression."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    categories = tuple(categories or [0] * x.shape[1])
    shape = Shape(categories, int(y.max()) + 1 if classes is None else classes)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    return Data(shape, tuple(np.array(column) for column in x.T), y, weights)


def table_of(**columns):
    """A typed table, as an upload would give."""

    def typed(values):
        array = pa.array(values, from_pandas=True)
        if pa.types.is_string(array.type):
            return array.dictionary_encode()
        return array.cast(pa.float64()) if pa.types.is_integer(array.type) else array

    return pa.table({name: typed(values) for name, values in columns.items()})


def roles_of(table, target, task="classification", weight=None):
    kinds = {pa.float64(): "number", pa.bool_(): "boolean", pa.timestamp("us"): "date"}
    features = {
        field.name: Spelling(type=kinds.get(field.type, "category"))
        for field in table.schema
        if field.name not in (target, weight)
    }
    return Roles(target, task, features, weight)


def mixed_table(rows=300, task="classification", seed=0):
    """Every column type, with missing values, and a target `y` that depends on some of them."""
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=rows), rng.integers(3, size=rows)
    signal = size + (colour == 1) + 0.2 * rng.normal(size=rows)
    labels = np.array(["low", "mid", "high"])[np.digitize(signal, [-0.3, 0.8])]
    days = np.datetime64("2024-01-01", "us") + rng.integers(400, size=rows) * np.timedelta64(1, "D")

    def holed(values):
        return pa.array(values, mask=rng.random(rows) < 0.05)

    return table_of(
        size=holed(size),
        colour=holed(np.array(["red", "green", "blue"])[colour]),
        flag=holed(rng.random(rows) < 0.5),
        day=holed(days),
        noise=rng.normal(size=rows),
        y=labels if task == "classification" else signal,
    )


@cache
def public_table(shared, name):
    """A table of the outside data, read as an upload is, and its columns' roles."""
    index = json.loads((shared / "data" / "index.json").read_text())
    entry = next(each for each in index if each["name"] == name)
    reading = read_table(shared / "data" / entry["file"], ReadOptions(), ReadLimits())
    features = {
        each.name: each.spelling for each in reading.columns if each.name != entry["target"]
    }
    return reading.table, Roles(entry["target"], entry["task"], features)


def public_data(shared, name):
    schema, data, _ = encode_table(*public_table(shared, name))
    return schema, data
