"""The made-up rows that a row is compared with. They are saved, so none is a training row."""

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import kernel
from core.data.data import Data
from core.data.splits import some_rows

_FEWEST_AVERAGED = 5
_CELLS = 1 << 19


def typical_rows(data: Data, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` rows, which stand for the table without their weights."""
    if data.weights.min() < data.weights.max():
        return rng.choice(data.rows, most, p=data.weights / data.weights.sum())
    return some_rows(data.rows, most, rng)


def make_background(data: Data, size: int, rng: np.random.Generator) -> Floats:
    """`[input, row]`. Each input is summarised and shuffled alone, so no row's cells stay joined.

    It keeps each category's share, the share of missing values, and a number's mean and spread.
    """
    lines = data.dense(typical_rows(data, min(max(_CELLS // data.shape.inputs, 256), 4096), rng))
    lines.sort(axis=1)  # missing values go last
    background = lines.take(((np.arange(size) + 0.5) * lines.shape[1] / size).astype(np.int64), 1)
    _average(background, lines, np.array(data.shape.categories) == 0)
    return np.ascontiguousarray(rng.permuted(background, axis=1))


@kernel
def _average(background: Floats, ascending: Floats, is_number: Bools) -> None:
    """Each place gets the mean of a band of neighbouring values, of five or more if there are."""
    for j in range(len(background)):
        values, known, places = ascending[j], 0, 0
        for value in values:
            known += value == value
        for value in background[j]:
            places += value == value
        bands = min(max(known // (2 * _FEWEST_AVERAGED), 1), places) if is_number[j] else 0
        for band in range(bands):
            first, last = -(-band * places // bands), -(-(band + 1) * places // bands)
            start, end, mean = first * known // places, last * known // places, 0.0
            for value in values[start:end]:
                mean += value / (end - start)
            background[j, first:last] = min(max(mean, values[start]), values[end - 1])
