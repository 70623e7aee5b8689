"""The forward pass: add the pair of hinges that lowers the squared error most, again and again."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import norm

from core.arrays import Floats, Ints
from core.data.data import Data
from core.learners.mars.grid import Grid
from core.learners.mars.knots import TIE, Products, Support, measure, project, rank
from core.learners.mars.terms import ABOVE, BELOW, EQUAL, LINEAR, MISSING, Factor, Term, multiply
from core.run import Run

_FALSE_ALARM = 0.05
"""Friedman's alpha: the chance that a run of noise alone attracts a knot."""
_PARENTS_BYTES = 64 << 20
_FEWEST_PARENTS = 8
_FIRST_ROOM = 12  # for basis vectors; it grows in place by as many
_SHARED_WORK = 100_000
_CALL = 50_000_000
"""Rows times axes times vectors: worth a second thread, and the most for one call of a kernel."""


class Spans(NamedTuple):
    """Which rows are tried as knots. None stands for Friedman's rule."""

    minspan: int | None
    endspan: int | None
    shift: float
    """How far they lie from their centred places, in minspans."""


class Grown(NamedTuple):
    """The weighted basis is Q times `triangle` for some orthonormal Q."""

    terms: list[Term]
    triangle: Floats
    pulls: Floats
    """`[term, output]`: Q's products with the targets, whose squares are scaled to a sum of 1."""
    unit: float
    """The root of that sum before scaling."""


@dataclass(eq=False)
class _Parent:
    term: Term
    support: Support
    axes: Ints
    products: Products
    projected: int = 0
    """How many of the basis vectors its products have seen."""

    @property
    def gain(self) -> float:
        return float(self.products.gains.max())


class Forward:
    def __init__(self, data: Data, grid: Grid, most: int, spans: Spans, run: Run) -> None:
        self.data, self.grid, self.spans, self.run = data, grid, spans, run
        self.roots = np.sqrt(data.weights)
        self.targets, self.unit = _targets(data, self.roots)
        self.most = min(most, int(np.count_nonzero(data.weights)))
        self.terms: list[Term] = []
        self.basis = np.empty((min(self.most, _FIRST_ROOM), data.rows))
        self.triangle = np.zeros((self.most, self.most))
        self.pulls = np.zeros((self.most, len(self.targets)))
        self.parents: list[_Parent] = []

    def grow(self, degree: int, threshold: float) -> Grown:
        self._add((), degree)
        while len(self.terms) < self.most:
            self._update()
            parent = max(self.parents, key=lambda each: each.gain)
            gain = parent.gain
            axis = int((parent.products.gains * TIE >= gain).argmax())
            knot = int(parent.products.best[axis])
            if gain < max(threshold, 1e-13):
                break
            self._drop_weak_parents()
            added = [self._add((*parent.term, each), degree) for each in self._factors(axis, knot)]
            if not any(added):  # rounding made it look new
                parent.products.floor[knot] = np.inf
            self.run.report(len(self.terms) / self.most)
        self.run.report(1.0)
        count = len(self.terms)
        return Grown(self.terms, self.triangle[:count, :count], self.pulls[:count], self.unit)

    def _factors(self, axis: int, knot: int) -> list[Factor]:
        column, value = int(self.grid.inputs[axis]), float(self.grid.values[knot])
        if not self.grid.cells.ordered[axis]:
            return [
                Factor(column, MISSING, 0) if math.isnan(value) else Factor(column, EQUAL, value)
            ]
        kinds = [LINEAR] if knot == self.grid.cells.starts[axis] else [ABOVE, BELOW]
        return [Factor(column, kind, value) for kind in kinds]

    def _add(self, term: Term, degree: int) -> bool:
        """Add a term by Gram-Schmidt, unless the basis is full or holds it already."""
        count, values = len(self.terms), self.roots.copy()
        if count == self.most:
            return False
        if count == len(self.basis):
            self.basis.resize((min(count + _FIRST_ROOM, self.most), len(values)), refcheck=False)
        for column, kind, knot in term:
            mean, half = self.grid.scales[:, column].tolist()
            multiply(values, self.data.columns[column], kind, knot, mean, half)
        known, new = self.basis[:count], self.basis[count]
        new[:], whole, shares = values, values @ values, self.triangle[:count, count]
        shares[:] = 0
        for _ in range(2):  # a second time only where the first cancelled most digits
            found = known @ new
            new -= found @ known
            shares += found
            if (left := new @ new) > 1e-3 * whole:
                break
        if left <= max(1e-11 * whole, 1e-200):  # the second keeps the triangle's inverse finite
            return False
        self.triangle[count, count] = length = math.sqrt(left)
        new /= length
        self.pulls[count] = self.targets @ new
        self.terms.append(term)
        if len(term) < degree:
            rows = np.flatnonzero(values)
            support = Support(rows.astype(np.uint32), values[rows])
            free = np.ones(self.data.shape.inputs, np.bool_)
            free[[factor.input for factor in term]] = False
            products = Products.empty(self.grid.cells, len(self.targets))
            self.parents.append(
                _Parent(term, support, np.flatnonzero(free[self.grid.inputs]), products)
            )
        return True

    def _drop_weak_parents(self) -> None:
        """On a wide table only the intercept and the most promising terms stay parents."""
        size = 8 * len(self.grid.values) * (3 + len(self.targets))
        while len(self.parents) > max(_FEWEST_PARENTS, _PARENTS_BYTES // size):
            self.parents.remove(min(self.parents[1:], key=lambda each: each.gain))

    def _update(self) -> None:
        """Bring every parent's products up to the present basis. Axes are independent."""
        cells, count = self.grid.cells, len(self.terms)

        def update(task: tuple[_Parent, Ints]) -> None:
            parent, axes = task
            place, new = (cells, axes, parent.support), slice(parent.projected, count)
            if not parent.projected:
                measure(*place, self.data.weights, self._spans(parent), parent.products)
                project(*place, self.targets, self.pulls[:0], parent.products)
            project(*place, self.basis[new], self.pulls[new], parent.products)
            rank(cells, axes, parent.products)
            self.run.report(0.0)

        tasks, total = [], 0
        for parent in self.parents:
            vectors = count - parent.projected + (0 if parent.projected else len(self.targets))
            work = len(parent.support.rows) * len(parent.axes) * vectors
            pieces = max(work // _CALL + 1, self.run.threads if work > _SHARED_WORK else 1)
            tasks += [(parent, parent.axes[at::pieces].copy()) for at in range(pieces)]
            total += work
        list(self.run.map(update, tasks) if total > _SHARED_WORK else map(update, tasks))
        for parent in self.parents:
            parent.projected = count

    def _spans(self, parent: _Parent) -> Floats:
        """Friedman's equations 43 and 45."""
        inputs, (minspan, endspan, shift) = self.data.shape.inputs, self.spans
        rows = max(float(self.data.weights[parent.support.rows].sum()), 1.0)
        minspan = minspan or int(-math.log2(-math.log1p(-_FALSE_ALARM) / (inputs * rows)) / 2.5)
        endspan = endspan or int(3 - math.log2(_FALSE_ALARM / inputs))
        return np.array([minspan, endspan, shift], np.float64)


def _targets(data: Data, roots: Floats) -> tuple[Floats, float]:
    """`[output, row]`: the values, or each class's indicator; centred, weighted and scaled."""
    classes = np.flatnonzero(data.class_weights())
    lines = data.labels == classes[int(len(classes) == 2) :, None] if data.shape.classes else data.y
    targets = np.array(lines, np.float64, ndmin=2)
    targets -= targets[:, [data.weights.argmax()]]  # exactly zero, if it is constant
    targets -= (targets @ data.weights / data.weights.sum())[:, None]
    targets *= roots
    unit = float(norm(targets.ravel()))
    targets /= unit or 1
    return targets, unit
