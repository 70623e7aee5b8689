"""Carrying contributions through a model's last step, so that they add up to its answer."""

import numpy as np
from scipy.special import exprel, log_softmax

from core.arrays import Floats, Ints
from core.learner import Link


def rescaling(link: Link, scores: Floats, base: Floats, outputs: Ints) -> tuple[Floats, Floats]:
    """The base as an answer, and the mix of scores whose change from `base` is the answer's.

    The mix is the slope of the link's chord from `base` to each row's scores.
    """
    rows = np.arange(len(scores))
    if link == "log":
        return np.exp(base[outputs]), _chord(scores, base)
    two = len(base) == 1
    if two:
        scores, base = np.pad(scores, ((0, 0), (1, 0))), np.append(0.0, base)
    now, usual = log_softmax(scores, axis=1), log_softmax(base)
    # p - p0 is the sum over the other classes k of p * p0[k] - p[k] * p0.
    mix = -_chord(now[rows, outputs, None] + usual, now + usual[outputs, None])
    mix[rows, outputs] = 0.0
    mix[rows, outputs] = -mix.sum(axis=1)
    return np.exp(usual[outputs]), mix[:, 1:] if two else mix


def _chord(a: Floats, b: Floats) -> Floats:
    """(exp(a) - exp(b)) / (a - b), also where they are equal."""
    return np.asarray(np.exp(np.maximum(a, b)) * exprel(-np.abs(a - b)))
