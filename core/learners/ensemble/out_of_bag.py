"""Bootstrap samples as row weights, and the error on the rows that each sample left out."""

import math

import numpy as np
from scipy.linalg import norm

from core.arrays import Floats, Ints
from core.data.data import Data
from core.saved import Saved, require


def bootstrap_counts(weights: Floats, share: float, rng: np.random.Generator) -> Floats:
    """How often each row is drawn, with replacement, in a sample of `share` of the total weight.

    A weight is a count, so it sets the row's chance and adds to the number of draws.
    """
    total = float(weights.sum())
    draws = max(round(share * total), 1)
    if total == len(weights) and weights.max() == 1:
        drawn = rng.integers(len(weights), size=draws)
        return np.bincount(drawn, minlength=len(weights)).astype(np.float64)
    rows, counts = np.flatnonzero(weights), np.zeros(len(weights))
    counts[rows] = rng.multinomial(draws, weights[rows] / total)
    return counts


def left_out(weights: Floats, counts: Floats) -> Ints:
    """The rows that could have been drawn and were not."""
    return np.flatnonzero((counts == 0) & (weights > 0))


def out_of_bag_error(data: Data, sums: Floats, voters: Floats) -> float | None:
    """The error rate, or the RMSE, of answering each row by the members that never saw it.

    `sums` is `[row, output]`: their answers added up. `voters` is `[row]`: how many they are.
    None if every row was in every sample. Breiman (1996), Out-of-bag estimation.
    """
    rows = np.flatnonzero((voters > 0) & (data.weights > 0))
    if not rows.size:
        return None
    shares = data.weights[rows] / data.weights[rows].sum()
    if data.shape.classes:
        return float(shares @ (sums.argmax(axis=1)[rows] != data.labels[rows]))
    return float(norm(np.sqrt(shares) * (sums[rows, 0] / voters[rows] - data.y[rows])))


def saved_error(saved: Saved) -> float | None:
    """The figure that a model saved among its values as `out_of_bag_error`."""
    error = saved.values.get("out_of_bag_error")
    require(
        error is None or (isinstance(error, float) and 0 <= error < math.inf),
        "its out-of-bag error is not a number",
    )
    return error
