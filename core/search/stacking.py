"""A blend's weights: the likeliest on held-out rows, none negative, drawn towards equality.

This is stacking (Breiman 1996, Stacked regressions), for classes with the log loss.
"""

import numpy as np
from scipy.special import log_softmax

from core.arrays import Array, Floats

MOST_MEMBERS = 7
_TO_EQUAL, _TO_ONE = 5.0, 4.0
"""The pull, in log likelihood, on the weights' differences and on their sum."""
_LEAST_SHARE = 0.04


def blend_weights(evidence: Floats, y: Floats, counts: Floats) -> Floats:
    """`evidence` is `[member, row, output]`. `counts` add up to the effective number of rows."""
    if evidence.shape[2] == 1:
        return _least_squares(evidence[:, :, 0], y, counts)
    labels, logs = y.astype(np.int64), evidence.astype(np.float32)
    weights, curvature, pull = _newton(logs, labels, counts, np.full(len(logs), 1 / len(logs)))
    weights = _few(curvature, pull)
    kept = np.flatnonzero(weights)
    weights[kept] = _newton(logs[kept], labels, counts, weights[kept])[0]
    return weights


def _least_squares(answers: Floats, y: Floats, counts: Floats) -> Floats:
    """With weights that add up to 1, the blend's error is the weighted sum of the members'."""
    errors = answers / 2 - y / 2
    errors /= np.abs(errors).max(axis=1).min() or 1.0
    errors = errors.clip(-1e6, 1e6)
    products = (errors * counts) @ errors.T
    variance = max(products.diagonal().min() / counts.sum(), 1e-12)
    weights = _few(products / variance + _TO_EQUAL * np.eye(len(errors)), np.ones(len(errors)))
    return np.asarray(weights / weights.sum())


def _newton(
    logs: Array, labels: Array, counts: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The best weights, and the quadratic that stands for the loss near them."""
    size, every = len(logs), np.arange(len(labels))
    prior = _TO_EQUAL * (np.eye(size) - 1 / size) + _TO_ONE
    truths = logs[:, every, labels] @ counts

    def measure(tried: Floats) -> tuple[Array, float]:
        found = log_softmax(np.tensordot(tried.astype(np.float32), logs, 1), axis=1)
        penalty = tried @ prior @ tried / 2 - _TO_ONE * tried.sum()
        return found, float(penalty - counts @ found[every, labels])

    found, loss = measure(weights)
    for _ in range(12):
        shares = np.exp(found.clip(-40))
        means = np.einsum("krc,rc->kr", logs, shares)
        roots = np.sqrt(shares * counts[:, None], dtype=np.float32)
        spread = ((logs - means[:, :, None]) * roots).reshape(size, -1)
        curvature = spread @ spread.T + prior
        pull = curvature @ weights - (means @ counts - truths + prior @ weights - _TO_ONE)
        step = _minimise(curvature, pull) - weights
        if step @ curvature @ step < 0.05:
            break
        for _ in range(10):
            found, lower = measure(weights + step)
            if lower <= loss:
                break
            step /= 2
        weights, loss = weights + step, lower
    return weights, curvature, pull


def _few(curvature: Floats, pull: Floats) -> Floats:
    """The minimum once the lightest members have been dropped, one by one."""
    kept, weights = np.arange(len(pull)), np.zeros(len(pull))
    while True:
        found = _minimise(curvature[np.ix_(kept, kept)], pull[kept])
        if len(kept) == 1 or (
            len(kept) <= MOST_MEMBERS and found.min() > _LEAST_SHARE * found.sum()
        ):
            weights[kept] = np.maximum(found, 1e-300)
            return weights
        kept = np.delete(kept, found.argmin())


def _minimise(curvature: Floats, pull: Floats) -> Floats:
    """The least of w·curvature·w / 2 - pull·w, where no w is negative."""
    from scipy.optimize import nnls  # slow to load, and the API never needs it

    scale = curvature.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(curvature * scale * scale[:, None])
    roots = np.sqrt(np.maximum(values, 1e-9))
    found = nnls((vectors * roots).T, (pull * scale) @ vectors / roots, maxiter=1000)[0]
    return np.asarray(found * scale)
