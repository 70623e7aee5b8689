"""Choosing the test at one node.

Entropies are kept multiplied by their weight: with f(w) = w log2 w, rows whose classes weigh
w1 ... wk, and w in all, have the impurity f(w) - f(w1) - ... - f(wk). Moving some weight
across a cut then changes only a few terms.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import kernel, signed, step, unsigned
from core.compiled.bits import lowest_bit
from core.data.data import Data
from core.data.sorted import Sorted

SMALL = 1e-6
"""J48 takes numbers this close to be equal."""

_WHOLE = np.arange(1 << 14, dtype=np.float64)
_TERMS: Floats = _WHOLE * np.log2(np.maximum(_WHOLE, 1))


class Rules(NamedTuple):
    is_category: Bools
    averaged: Bools
    """Whether the input's gain counts towards the average that a test must reach."""
    gaps: Floats
    """No cut falls between two of the input's values that lie this close."""
    classes: int
    min_leaf: float
    by_ratio: bool
    """C4.5's choice. Otherwise ID3's: the greatest gain, even if it is zero, as in XOR."""
    terms: Floats
    """f of the small whole numbers."""


class Scratch(NamedTuple):
    """One thread's working memory. `tally` and the two bit sets are all zero between uses."""

    tally: Floats
    filled: Ints
    """A bit for each cell that holds weight."""
    filled_words: Ints
    """A bit for each word of `filled` that is not zero."""
    cells: Ints
    weights: Floats
    """The filled cells in order, and what each holds."""
    left: Floats
    right: Floats
    terms: Floats
    """By class: the weight on each side of the cut, and the sum of their two terms."""
    gains: Floats
    ratios: Floats
    bounds: Ints
    """By input: the best test's worth, and the cells on both sides of its cut."""


def rules_for(data: Data, view: Sorted, min_leaf: int, by_ratio: bool) -> Rules:
    categories = np.array(data.shape.categories)
    many_valued = (categories > 0) & (categories > 0.3 * np.count_nonzero(data.weights) - SMALL)
    # J48's gap is 1e-5 whatever the unit, which would hide a column of very small numbers.
    greatest = view.values[np.arange(len(categories)), np.maximum(view.known - 1, 0)]
    spans = np.subtract(
        greatest / 1000, view.values[:, 0] / 1000, where=view.known > 0, out=greatest
    )
    averaged = ~many_valued | many_valued.all()
    gaps = np.minimum(1e-5, spans)
    return Rules(
        categories > 0, averaged, gaps, data.shape.classes, float(min_leaf), by_ratio, _TERMS
    )


def new_scratch(view: Sorted, classes: int) -> Scratch:
    inputs, cells = len(view.sizes), int(view.sizes.max())
    return Scratch(
        tally=np.zeros(cells),
        filled=np.zeros((cells >> 6) + 1, np.uint64),
        filled_words=np.zeros((cells >> 12) + 1, np.uint64),
        cells=np.empty(cells + 1, np.uint32),
        weights=np.empty(cells + 1),
        left=np.empty(classes),
        right=np.empty(classes),
        terms=np.empty(classes),
        gains=np.empty(inputs),
        ratios=np.empty(inputs),
        bounds=np.empty((inputs, 2), np.int64),
    )


@kernel
def choose(
    view: Sorted,
    rules: Rules,
    scratch: Scratch,
    rows: Ints,
    weights: Floats,
    totals: Floats,
    live: Bools,
) -> tuple[int, int]:
    """The input to test (-1 for none) and, for a number, how many of its cells go left.

    `totals` is the node's weight by class. An input that is constant here is struck from `live`.
    """
    present = np.empty(totals.size, np.uint32)
    count = 0
    for label in range(totals.size):
        present[count] = label
        count += totals[label] > 0
    _rate_inputs(view, rules, scratch, rows, weights, totals, present[:count], live)
    column = _best_input(rules, scratch.gains, scratch.ratios)
    if column < 0 or rules.is_category[column]:
        return column, 0
    return column, _cut(view.values[column], scratch.bounds[column, 0], scratch.bounds[column, 1])


@step
def _rate_inputs(
    view: Sorted,
    rules: Rules,
    scratch: Scratch,
    rows: Ints,
    weights: Floats,
    totals: Floats,
    present: Ints,
    live: Bools,
) -> None:
    """Fill in each input's gain and ratio. The gain is -1 where there is no valid test."""
    total = 0.0
    for label in present:
        total += totals[label]
    for column in range(live.size):
        scratch.gains[column] = -1.0
        if not live[column]:
            continue
        values, classes = view.values[column], view.classes[column]
        filled = _tally(view.cells[column], view.sizes[column], rows, weights, scratch)

        count, known = filled, total
        for label in present:
            scratch.left[label], scratch.right[label] = 0.0, totals[label]
        while count and scratch.cells[count - 1] >= view.known[column]:
            count -= 1
            scratch.right[classes[scratch.cells[count]]] -= scratch.weights[count]
            known -= scratch.weights[count]
        if count == 0 or values[scratch.cells[0]] == values[scratch.cells[count - 1]]:
            live[column] = False
            continue
        class_terms = 0.0
        for label in present:
            scratch.terms[label] = _term(rules.terms, scratch.right[label])
            class_terms += scratch.terms[label]

        if rules.is_category[column]:
            gain, branch_terms = _rate_branches(rules, scratch, values, count, known, class_terms)
        else:
            least = max(rules.min_leaf, min(25.0, 0.1 * known / rules.classes))
            known_rows = rows.size
            if count < filled:
                known_rows = _count_below(view.cells[column], view.known[column], rows, 2 * least)
            if known_rows < 2 * least - SMALL:
                continue
            gain, branch_terms = _rate_cuts(
                view, rules, scratch, column, count, known, class_terms, least, SMALL * total
            )
        spread = _term(rules.terms, total) - branch_terms - _term(rules.terms, total - known)
        if gain >= 0:
            scratch.gains[column] = gain / total
            scratch.ratios[column] = gain / spread if spread >= SMALL else 0.0


@step
def _term(terms: Floats, weight: float) -> float:
    whole = np.uint32(signed(weight))
    if whole == weight and whole < terms.size:
        return float(terms[whole])
    return weight * np.log2(weight) if weight >= SMALL else 0.0


@step
def _tally(cells: Ints, size: int, rows: Ints, weights: Floats, scratch: Scratch) -> int:
    """List the cells that `rows` fill, in order, with their weights; return how many."""
    tally, count = scratch.tally, unsigned(0)
    one, six, low = unsigned(1), unsigned(6), unsigned(63)
    if size <= 2 * rows.size:  # few cells: sweep them all
        for i in range(rows.size):
            tally[cells[rows[i]]] += weights[i]
        for cell in range(size):
            scratch.cells[count], scratch.weights[count] = cell, tally[cell]
            count += unsigned(tally[cell] > 0)
            tally[cell] = 0.0
        return signed(count)

    for i in range(rows.size):
        cell = unsigned(cells[rows[i]])
        tally[cell] += weights[i]
        scratch.filled[cell >> six] |= one << (cell & low)
        scratch.filled_words[cell >> six >> six] |= one << (cell >> six & low)
    for group in range((size >> 12) + 1):
        words, scratch.filled_words[group] = scratch.filled_words[group], 0
        while words:
            word = unsigned(group) << six | lowest_bit(words)
            words &= words - one
            bits, scratch.filled[word] = scratch.filled[word], 0
            while bits:
                cell = word << six | lowest_bit(bits)
                bits &= bits - one
                scratch.cells[count], scratch.weights[count] = cell, tally[cell]
                tally[cell] = 0.0
                count += one
    return signed(count)


@step
def _count_below(cells: Ints, bound: int, rows: Ints, enough: float) -> int:
    count = 0
    for row in rows:
        count += cells[row] < bound
        if count >= enough:
            break
    return count


@step
def _rate_branches(
    rules: Rules, scratch: Scratch, values: Floats, count: int, known: float, class_terms: float
) -> tuple[float, float]:
    """The fall in impurity from a branch per category (-1 if invalid), and the branches' terms."""
    cell_terms, branch_terms, branch, large = 0.0, 0.0, 0.0, 0
    for i in range(count):
        cell_terms += _term(rules.terms, scratch.weights[i])
        branch += scratch.weights[i]
        if i == count - 1 or values[scratch.cells[i + 1]] != values[scratch.cells[i]]:
            branch_terms += _term(rules.terms, branch)
            large += branch > rules.min_leaf - SMALL
            branch = 0.0
    fall = _term(rules.terms, known) - class_terms - (branch_terms - cell_terms)
    if large < 2:
        return -1.0, 0.0
    return (fall if fall >= SMALL else 0.0), branch_terms


@step
def _rate_cuts(
    view: Sorted,
    rules: Rules,
    scratch: Scratch,
    column: int,
    count: int,
    known: float,
    class_terms: float,
    least: float,
    margin: float,
) -> tuple[float, float]:
    """As `_rate_branches`, for the best cut that leaves `least` weight on both sides.

    A later cut must win by `margin`. The fall is reduced by the bits that it takes to name one
    cut among the candidates: Quinlan (1996), Improved use of continuous attributes in C4.5.
    """
    values, classes, gap = view.values[column], view.classes[column], rules.gaps[column]
    uncut = _term(rules.terms, known) - class_terms
    best, best_at, best_terms = uncut, 0, 0.0
    below, candidates = 0.0, 0
    for i in range(count - 1):
        cell, weight = scratch.cells[i], scratch.weights[i]
        label = classes[cell]
        left, right = scratch.left[label] + weight, scratch.right[label] - weight
        terms = _term(rules.terms, left) + _term(rules.terms, right)
        class_terms += terms - scratch.terms[label]
        scratch.left[label], scratch.right[label], scratch.terms[label] = left, right, terms
        below += weight
        if known - below <= least - SMALL:
            break
        if below > least - SMALL and values[cell] + gap < values[scratch.cells[i + 1]]:
            candidates += 1
            side_terms = _term(rules.terms, below) + _term(rules.terms, known - below)
            if side_terms - class_terms < best - margin:
                best, best_at, best_terms = side_terms - class_terms, i, side_terms
    if best == uncut:
        return -1.0, 0.0
    scratch.bounds[column, 0] = scratch.cells[best_at]
    scratch.bounds[column, 1] = scratch.cells[best_at + 1]
    fall = uncut - best - _term(rules.terms, float(candidates)) / candidates
    return (fall if fall >= margin else -1.0), best_terms


@step
def _best_input(rules: Rules, gains: Floats, ratios: Floats) -> int:
    """Of the tests with at least average gain, the one with the best ratio; the first wins ties."""
    scores, floor, best = gains, 0.0, -1.0
    if rules.by_ratio:
        summed, counted = 0.0, 0
        for column in range(gains.size):
            if gains[column] >= 0 and rules.averaged[column]:
                summed += gains[column]
                counted += 1
        if counted == 0:
            return -1
        scores, floor, best = ratios, max(summed / counted - 1e-3, 0.0), 0.0
    chosen = -1
    for column in range(gains.size):
        if gains[column] >= floor and scores[column] - best > SMALL:
            chosen, best = column, scores[column]
    return chosen


@step
def _cut(values: Floats, lower: int, upper: int) -> int:
    """How many cells lie at or below the midpoint of two, so the threshold is a training value."""
    middle = values[lower] / 2 + values[upper] / 2
    if not values[lower] <= middle < values[upper]:
        middle = values[lower]
    while upper - lower > 1:
        probe = (lower + upper) >> 1
        lower, upper = (probe, upper) if values[probe] <= middle else (lower, probe)
    return upper
