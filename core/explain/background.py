"""The made-up rows that a row is compared with. They are saved, so none is a training row."""

import numpy as np

from core.arrays import Floats, Ints
from core.data.data import Data

_FEWEST_AVERAGED = 5
_CELLS = 1 << 19


def typical_rows(data: Data, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` rows, which stand for the table without their weights."""
    if data.weights.min() < data.weights.max():
        return rng.choice(data.rows, most, p=data.weights / data.weights.sum())
    return np.sort(rng.choice(data.rows, min(most, data.rows), replace=False))


def make_background(data: Data, size: int, rng: np.random.Generator) -> Floats:
    """`[input, row]`. Each input is summarised and shuffled alone, so no row's cells stay joined.

    It keeps each category's share, the share of missing values, and a number's mean and spread.
    """
    lines = data.dense(typical_rows(data, min(max(_CELLS // data.shape.inputs, 256), 4096), rng))
    lines.sort(axis=1)  # missing values go last
    background = lines[:, ((np.arange(size) + 0.5) * lines.shape[1] / size).astype(np.int64)]
    for line, values, categories in zip(background, lines, data.shape.categories, strict=True):
        if not categories and (places := int(np.count_nonzero(line == line))):
            line[:places] = _band_means(values[values == values], places)
    return np.ascontiguousarray(rng.permuted(background, axis=1))


def _band_means(ascending: Floats, places: int) -> Floats:
    """Each place gets the mean of a band of neighbouring values, of five or more if there are."""
    bands = min(max(len(ascending) // (2 * _FEWEST_AVERAGED), 1), places)
    band = np.arange(places) * bands // places
    counts = np.diff(np.append(0, np.bincount(band).cumsum()) * len(ascending) // places)
    starts = counts.cumsum() - counts
    means = np.add.reduceat(ascending / counts.repeat(counts), starts)
    return np.asarray(means.clip(ascending[starts], ascending[starts + counts - 1])[band])
