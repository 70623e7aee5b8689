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


def verdicts(sums: Floats, voters: Floats, classes: int) -> Floats:
    """Each row's class or value by the members that never saw it; NaN if there are none.

    `sums` is `[row, output]`: their answers added up. `voters` is `[row]`: how many they are.
    """
    if classes:
        return np.where(voters > 0, sums.argmax(axis=1), np.nan)
    return sums[:, 0] / np.where(voters > 0, voters, np.nan)


def out_of_bag_error(data: Data, said: Floats) -> float | None:
    """The error rate, or the RMSE, of the rows' `verdicts`: Breiman (1996), Out-of-bag estimation.

    None if every row was in every sample.
    """
    rows = np.flatnonzero(~np.isnan(said) & (data.weights > 0))
    if not rows.size:
        return None
    shares = data.weights[rows] / data.weights[rows].sum()
    if data.shape.classes:
        return float(shares @ (said[rows] != data.y[rows]))
    return float(norm(np.sqrt(shares) * (said[rows] - data.y[rows])))


def saved_error(saved: Saved) -> float | None:
    """The figure that a model saved among its values as `out_of_bag_error`."""
    error = saved.values.get("out_of_bag_error")
    require(
        error is None or (isinstance(error, float) and 0 <= error < math.inf),
        "its out-of-bag error is not a number",
    )
    return error
