"""Choosing the test at one node.

Entropies are kept multiplied by their weight: with f(w) = w log2 w, rows whose classes weigh
w1 ... wk, and w in all, have the impurity f(w) - f(w1) - ... - f(wk). Moving some weight
across a cut then changes only a few terms.
"""

import math
from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import inlined, kernel, signed, step
from core.data.data import Data
from core.data.sorted import Sorted
from core.learners.tree.c45.tally import Tally, add_rows, new_tally
from core.learners.tree.c45.terms import SMALL, covers, term, whole_terms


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
    """f of the whole numbers."""


class Scratch(NamedTuple):
    """One thread's working memory."""

    tally: Tally
    left: Floats
    right: Floats
    terms: Floats
    """By class: the weight on each side of the cut, and the sum of their two terms."""
    gains: Floats
    ratios: Floats
    bounds: Ints
    """By input: the best test's worth, and the cells on both sides of its cut."""


class _Known(NamedTuple):
    """The rows at a node that have a value for one input."""

    cells: int
    """How many of the tally's cells they fill."""
    weight: float
    class_terms: float
    f: Floats
    """The table for `term`."""


class _Cuts(NamedTuple):
    """A number's cells, and what a cut between two of them must meet."""

    values: Floats
    classes: Ints
    least: float
    """Each side must weigh more."""
    gap: float
    margin: float
    """By which a later cut must win."""


def rules_for(data: Data, view: Sorted, min_leaf: int, by_ratio: bool) -> Rules:
    categories = np.array(data.shape.categories)
    many_valued = (categories > 0) & (categories > 0.3 * np.count_nonzero(data.weights) - SMALL)
    # J48's gap is 1e-5 whatever the unit, which would hide a column of very small numbers.
    greatest = view.values[view.starts + np.maximum(view.known - 1, 0)]
    spans = np.subtract(
        greatest / 1000, view.values[view.starts] / 1000, where=view.known > 0, out=greatest
    )
    averaged = ~many_valued | many_valued.all()
    gaps = np.minimum(1e-5, spans)
    terms = whole_terms(data.weights.sum())
    return Rules(
        categories > 0, averaged, gaps, data.shape.classes, float(min_leaf), by_ratio, terms
    )


def new_scratch(view: Sorted, classes: int) -> Scratch:
    inputs = len(view.sizes)
    return Scratch(
        tally=new_tally(int(view.sizes.max())),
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
    values = view.values[view.starts[column] :]
    return column, _cut(values, scratch.bounds[column, 0], scratch.bounds[column, 1])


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
    f = rules.terms[: rules.terms.size if covers(rules.terms, weights, total) else 0]
    tally = scratch.tally
    for column in range(live.size):
        scratch.gains[column] = -1.0
        if not live[column]:
            continue
        values, classes = view.values[view.starts[column] :], view.classes[view.starts[column] :]
        filled = add_rows(tally, view.cells[column], view.sizes[column], rows, weights)

        count, known = filled, total
        for label in present:
            scratch.left[label], scratch.right[label] = 0.0, totals[label]
        while count and tally.cells[count - 1] >= view.known[column]:
            count -= 1
            scratch.right[classes[tally.cells[count]]] -= tally.weights[count]
            known -= tally.weights[count]
        if count == 0 or values[tally.cells[0]] == values[tally.cells[count - 1]]:
            live[column] = False
            continue
        class_terms = 0.0
        for label in present:
            scratch.terms[label] = term(f, scratch.right[label])
            class_terms += scratch.terms[label]
        node = _Known(count, known, class_terms, f)

        if rules.is_category[column]:
            fall, branch_terms = _rate_branches(tally, values, node, rules.min_leaf)
        else:
            least = max(rules.min_leaf, min(25.0, 0.1 * known / rules.classes))
            known_rows = rows.size
            if count < filled:
                known_rows = _count_below(view.cells[column], view.known[column], rows, 2 * least)
            if known_rows < 2 * least - SMALL or known < 2 * (least - SMALL):
                continue
            margin = SMALL * total
            cuts = _Cuts(values, classes, least - SMALL, rules.gaps[column], margin)
            if present.size == 2:
                fall, branch_terms, at, candidates = _best_of_two(scratch, cuts, node, present[0])
            else:
                fall, branch_terms, at, candidates = _best_cut(scratch, cuts, node)
            # Less the bits that it takes to name one cut among the candidates: Quinlan (1996),
            # Improved use of continuous attributes in C4.5.
            fall -= term(f[:0], float(candidates)) / max(candidates, 1)
            fall = fall if fall >= margin else -1.0
            scratch.bounds[column, 0] = tally.cells[at]
            scratch.bounds[column, 1] = tally.cells[at + 1]
        if fall >= 0:
            spread = term(f, total) - branch_terms - term(f, total - known)
            scratch.gains[column] = fall / total
            scratch.ratios[column] = fall / spread if spread >= SMALL else 0.0


@step
def _count_below(cells: Ints, bound: int, rows: Ints, enough: float) -> int:
    count = 0
    for row in rows:
        count += cells[row] < bound
        if count >= enough:
            break
    return count


@inlined
def _rate_branches(
    tally: Tally, values: Floats, known: _Known, min_leaf: float
) -> tuple[float, float]:
    """The fall in impurity from a branch per category (-1 if invalid), and the branches' terms."""
    cell_terms, branch_terms, branch, large = 0.0, 0.0, 0.0, 0
    for i in range(known.cells):
        cell_terms += term(known.f, tally.weights[i])
        branch += tally.weights[i]
        if i == known.cells - 1 or values[tally.cells[i + 1]] != values[tally.cells[i]]:
            branch_terms += term(known.f, branch)
            large += branch > min_leaf - SMALL
            branch = 0.0
    fall = term(known.f, known.weight) - known.class_terms - (branch_terms - cell_terms)
    if large < 2:
        return -1.0, 0.0
    return (fall if fall >= SMALL else 0.0), branch_terms


@inlined
def _best_cut(scratch: Scratch, cuts: _Cuts, known: _Known) -> tuple[float, float, int, int]:
    """The greatest fall, its branches' terms, its place, and how many cuts were candidates."""
    f, class_terms, weights = known.f, known.class_terms, scratch.tally.weights
    cells, next_cells = scratch.tally.cells, scratch.tally.cells[1:]
    uncut = term(f, known.weight) - class_terms
    bar, best, best_at, best_terms = uncut - cuts.margin, uncut, 0, 0.0
    below, candidates = 0.0, 0
    for i in range(known.cells - 1):
        label = cuts.classes[cells[i]]
        left, right = scratch.left[label] + weights[i], scratch.right[label] - weights[i]
        terms = term(f, left) + term(f, right)
        class_terms += terms - scratch.terms[label]
        scratch.left[label], scratch.right[label], scratch.terms[label] = left, right, terms
        below += weights[i]
        above = known.weight - below
        valid = _allows(cuts, min(below, above), cells[i], next_cells[i])
        candidates += valid
        side_terms = term(f, below) + term(f, above)
        if valid & (side_terms - class_terms < bar):
            best, best_at, best_terms = side_terms - class_terms, i, side_terms
            bar = best - cuts.margin
    return uncut - best, best_terms, best_at, candidates


@inlined
def _best_of_two(
    scratch: Scratch, cuts: _Cuts, known: _Known, label: int
) -> tuple[float, float, int, int]:
    """The same between `label` and one other class, with no logarithm for most cuts.

    A fall, in nats, is at most Pearson's chi-square. So a cut is passed over if that shows that it
    neither beats the best so far nor pays for naming one of the candidates so far. The search
    ends once not even a perfect cut would pay, as it soon does among fractions of rows.
    """
    f, weight, weights = known.f, known.weight, scratch.tally.weights
    cells, next_cells = scratch.tally.cells, scratch.tally.cells[1:]
    own = scratch.right[label]
    uncut, unit = term(f, weight) - known.class_terms, math.log(2) * own * (weight - own) / weight
    best, best_at, best_terms, wanted = 0.0, 0, 0.0, 0.0
    below, left, candidates = 0.0, 0.0, 0
    too_many = 1 << min(signed(uncut) + 1, 62)
    for i in range(known.cells - 1):
        if candidates > too_many:
            break
        below += weights[i]
        left += weights[i] * (cuts.classes[cells[i]] == label)
        above, excess = weight - below, left * weight - below * own
        valid = _allows(cuts, min(below, above), cells[i], next_cells[i])
        candidates += valid
        if valid & (excess * excess > wanted * below * above):
            side_terms, right = term(f, below) + term(f, above), own - left
            terms = term(f, left) + term(f, below - left) + term(f, right) + term(f, above - right)
            fall = uncut - (side_terms - terms)
            if fall > best + cuts.margin:
                best, best_at, best_terms = fall, i, side_terms
            naming = (np.float64(candidates).view(np.int64) >> 52) - 1023  # log2, rounded down
            wanted = unit * max(best, naming)
    return best, best_terms, best_at, candidates


@inlined
def _allows(cuts: _Cuts, lighter: float, cell: int, next_cell: int) -> bool:
    return bool((lighter > cuts.least) & (cuts.values[cell] + cuts.gap < cuts.values[next_cell]))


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
    return lower + signed(np.searchsorted(values[lower:upper], middle, "right"))
