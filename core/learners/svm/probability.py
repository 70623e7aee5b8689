"""From the decision values of one machine for each pair of classes to an answer."""

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel
from core.compiled.doubles import exp

_FEWEST_FOR_OFFSET = 10
_LEAST_SLOPE = 0.01


def fit_sigmoid(decisions: Floats, signs: Floats, weights: Floats, centred: bool) -> Floats:
    """The slope and offset that turn held-out decision values into log odds (Platt 1999).

    Held-out rows can mislead where they are few: without its corner, XOR is learned backwards. So
    the slope is kept positive, and the boundary moves only on good evidence.
    """
    positive = signs > 0
    ups, downs = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (ups + 1) / (ups + 2), 1 / (downs + 2))
    inputs = np.stack([decisions, np.ones_like(decisions)])
    if not centred and min(positive.sum(), (~positive).sum()) >= _FEWEST_FOR_OFFSET:
        found = _logistic(inputs, targets, weights)
        if found[0] >= _LEAST_SLOPE:
            return found
    return np.array([max(_logistic(inputs[:1], targets, weights)[0], _LEAST_SLOPE), 0.0])


def _logistic(inputs: Floats, targets: Floats, weights: Floats) -> Floats:
    """Newton's method, with steps halved until they help. A faint prior favours a slope of 1."""
    prior, pull = np.eye(len(inputs))[0], 0.01

    def loss(line: Floats) -> float:
        odds = line @ inputs
        misfit = weights @ (np.logaddexp(0, odds) - targets * odds)
        return float(misfit + pull / 2 * np.square(line - prior).sum())

    line = np.zeros(len(inputs))
    least = loss(line)
    for _ in range(50):
        shares = (1 + np.tanh(line @ inputs / 2)) / 2
        slope = inputs @ (weights * (shares - targets)) + pull * (line - prior)
        curvature = inputs * (weights * shares * (1 - shares)) @ inputs.T
        step = np.linalg.solve(curvature + np.diag(pull + 1e-9 * curvature.diagonal()), slope)
        while (tried := loss(line - step)) > least:
            step /= 2
        line, gain, least = line - step, least - tried, tried
        if gain <= 1e-6 * least:
            break
    return line


@kernel
def couple(
    decisions: Floats, figures: Floats, present: Ints, by_votes: bool, hard: bool, answers: Floats
) -> None:
    """Fill `[row, class]` from `[pair, row]` and `[bias or sigmoid's slope or its offset, pair]`.

    A class's share is 1 / (1 + the sum of the odds against it), normalised (Price et al. 1995):
    exact where the pairs agree. By votes, the first class with the fewest losses takes all.

    A sum can put a class that narrowly wins every pair behind one that it beats. A `hard` margin
    promises otherwise, so it takes the greatest odds instead: as exact, but noisier.
    """
    rows, pair = len(answers), 0
    against = np.ones((present.size, rows))
    for first in range(present.size):
        for second in range(first + 1, present.size):
            bias, slope, offset = figures[0, pair], figures[1, pair], figures[2, pair]
            line, one, other = decisions[pair], against[first], against[second]
            for row in range(rows if by_votes else 0):
                lost = (line[row] + bias) * slope + offset > 0
                one[row], other[row] = one[row] + lost, other[row] + (not lost)
            for row in range(0 if by_votes else rows):
                odds = exp(min(max((line[row] + bias) * slope + offset, -30.0), 30.0))
                one[row] = max(one[row], odds) if hard else one[row] + odds
                other[row] = max(other[row], 1 / odds) if hard else other[row] + 1 / odds
            pair += 1
    for row in range(rows):
        total, winner = 0.0, 0
        for place in range(present.size):
            total += 1 / against[place, row]
            winner = place if against[place, row] < against[winner, row] else winner
        for place in range(present.size):
            share = 1 / against[place, row] / total
            answers[row, present[place]] = (place == winner) if by_votes else share
