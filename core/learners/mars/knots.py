"""What every knot on every axis would gain under one parent term, kept up to date.

For the parent B and the knot t the candidate is the hinge c = B (x - t)+, which comes with the
line l = B (x - least x); for a category, c is B on the rows of one value. Its gain needs only
inner products of c, l and the residual r, once the basis has been projected out of all three.
Friedman's running sums (1991, section 3.9) give a vector's products with all knots in one pass.
Our departure: the products are kept, so a new basis vector costs one pass and not one for each
vector before it.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import kernel, step, unsigned
from core.learners.mars.grid import MAX_KNOTS, Cells

TIE = 1 + 1e-7
"""Gains within this ratio count as equal, so that rounding does not choose between them."""
_INDEPENDENT = 1e-9
"""A candidate is new only if this share of its squared length lies outside the basis."""


class Products(NamedTuple):
    """By knot. The line is the hinge at an axis's first knot."""

    floor: Floats
    """What `cc` must exceed for the knot to be tried; infinite if the spans forbid it."""
    cc: Floats
    cl: Floats
    rc: Floats
    """`[output, knot]`."""
    gains: Floats
    """`[axis]`: the greatest fall in the residual's squares."""
    best: Ints
    """`[axis]`: the knot that gives it."""

    @classmethod
    def empty(cls, cells: Cells, outputs: int) -> "Products":
        knots, axes = len(cells.knots), len(cells.ordered)
        floor, cc, cl = np.zeros((3, knots))
        return cls(
            floor, cc, cl, np.zeros((outputs, knots)), np.zeros(axes), np.zeros(axes, np.int64)
        )


class Support(NamedTuple):
    """The rows on which a parent is not zero."""

    rows: Ints
    values: Floats
    """The parent's value, times the root of the row's weight, as all vectors here are."""


@kernel
def measure(
    cells: Cells, axes: Ints, parent: Support, weights: Floats, spans: Floats, found: Products
) -> None:
    """Fill in `floor`, `cc` and `cl`, before anything is projected out."""
    for axis in axes:
        start, end = cells.starts[axis], cells.starts[axis + 1]
        bins, offsets, sums = cells.bins[axis], cells.offsets[axis], np.zeros((end - start, 4))
        for at, row in enumerate(parent.rows):
            square, offset, own = parent.values[at] ** 2, offsets[row], bins[row]
            sums[own, 0] += square
            sums[own, 1] += square * offset
            sums[own, 2] += square * offset * offset
            sums[own, 3] += weights[row]
        knots, floor = cells.knots[start:end], found.floor[start:end]
        cc, cl = found.cc[start:end], found.cl[start:end]
        zeroth = first = second = 0.0
        for k in range(end - start - 1, -1, -1):
            if cells.ordered[axis]:
                gap = knots[min(k + 1, knots.size - 1)] - knots[k]
                second += gap * (2 * first + gap * zeroth) + sums[k, 2]
                first += gap * zeroth + sums[k, 1]
                zeroth += sums[k, 0]
            cc[k] = second if cells.ordered[axis] else sums[k, 0]
            cl[k] = second + knots[k] * first
            floor[k] = _INDEPENDENT * cc[k]
        if cells.ordered[axis]:
            _space_out(sums, spans, floor)
        else:
            floor[0] = np.inf


@step
def _space_out(sums: Floats, spans: Floats, floor: Floats) -> None:
    """Allow a knot only at every `minspan`-th row from the top, with `endspan` on either side.

    Rows that share the greatest value count as one.
    """
    total = top = 0.0
    for k in range(floor.size):
        total, top = total + sums[k, 3], sums[k, 3] or top
    minspan, endspan, shift = spans[0], min(spans[1], total / 2 - 1), spans[2]
    spare = ((total - 2 * endspan) % minspan or minspan) // 2
    above, due = 0.0, max(top - 1, 0) + endspan + (spare + shift * minspan // 1) % minspan
    for k in range(floor.size - 1, 0, -1):
        above += sums[k, 3]
        if due < above <= total - endspan:
            due += minspan * np.ceil((above - due) / minspan)
        else:
            floor[k] = np.inf


@kernel
def project(
    cells: Cells, axes: Ints, parent: Support, vectors: Floats, pulls: Floats, found: Products
) -> None:
    """Take orthonormal `vectors` out of the products; `pulls` is theirs with the targets.

    With no `pulls`, the vectors are the targets themselves, and `rc` is started from them.
    """
    scaled = np.empty(parent.rows.size)
    sums, products = np.zeros((MAX_KNOTS + 1, 2)), np.empty(MAX_KNOTS + 1)
    for index in range(len(vectors)):
        for at in range(scaled.size):
            scaled[at] = parent.values[at] * vectors[index, parent.rows[at]]
        for axis in axes:
            start, end = cells.starts[axis], cells.starts[axis + 1]
            _add_up(cells.bins[axis], cells.offsets[axis], parent.rows, scaled, sums)
            _run_down(sums, cells.knots[start:end], cells.ordered[axis], products)
            if not len(pulls):
                _add(found.rc[index, start:end], products, 1.0)
                continue
            cc = found.cc[start:end]
            for k in range(cc.size):
                cc[k] -= products[k] * products[k]
            _add(found.cl[start:end], products, -products[0])
            for output in range(len(found.rc)):
                _add(found.rc[output, start:end], products, -pulls[index, output])


@step
def _add_up(bins: Array, offsets: Array, rows: Ints, values: Floats, sums: Floats) -> None:
    for at in range(rows.size):
        own, value, offset = bins[rows[at]], values[at], offsets[rows[at]]
        sums[own, 0] += value
        sums[own, 1] += value * offset


@step
def _run_down(sums: Floats, knots: Floats, ordered: bool, products: Floats) -> None:
    """From the bins' sums, which it clears, to a vector's product with each knot's candidate."""
    zeroth, first, above = 0.0, 0.0, knots[-1]
    for back in range(knots.size):
        k = unsigned(knots.size - 1 - back)
        first += (above - knots[k]) * zeroth + sums[k, 1]
        zeroth, above = zeroth + sums[k, 0], knots[k]
        products[k] = first if ordered else sums[k, 0]
        sums[k, 0] = sums[k, 1] = 0.0


@step
def _add(line: Floats, values: Floats, factor: float) -> None:
    for k in range(line.size):
        line[k] += factor * values[k]


@kernel
def rank(cells: Cells, axes: Ints, found: Products) -> None:
    """Fill in `gains` and `best`. The first knot wins ties."""
    for axis in axes:
        start, end = cells.starts[axis], cells.starts[axis + 1]
        floor, cc, cl = found.floor[start:end], found.cc[start:end], found.cl[start:end]
        inverse = 1 / cc[0] if cells.ordered[axis] and cc[0] > floor[0] else 0.0
        gains, of_line = np.zeros(cc.size), 0.0
        for output in range(len(found.rc)):
            rc = found.rc[output, start:end]
            share = rc[0] * inverse
            of_line += rc[0] * share
            for k in range(cc.size):
                gains[k] += (rc[k] - share * cl[k]) * (rc[k] - share * cl[k])
        for k in range(cc.size):
            left, gain = cc[k] - cl[k] * inverse * cl[k], gains[k]
            gains[k] = of_line + (gain / left if left > floor[k] else 0.0)
        best, most = 0, of_line
        for k in range(1, cc.size):
            if gains[k] > most * TIE:
                best, most = k, gains[k]
        found.gains[axis], found.best[axis] = most, start + best
