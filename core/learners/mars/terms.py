"""The basis: each term is a product of factors, and each factor looks at one input."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel
from core.data.data import Shape
from core.data.schema import Input, label_text
from core.learners.mars.grid import Grid, beyond
from core.saved import Saved, require

ABOVE, BELOW, LINEAR, EQUAL, MISSING = range(5)


class Factor(NamedTuple):
    input: int
    kind: int
    knot: float
    """For `EQUAL`, the category's code."""

    def text(self, column: Input) -> str:
        if self.kind == MISSING:
            return f"[{column.name} is missing]"
        knot = label_text(column.show(self.knot))
        if self.kind == EQUAL:
            return f"[{column.name} = {knot}]"
        if self.kind == BELOW:
            return f"max(0, {knot} - {column.name})"
        past = f"{column.name} + {knot[1:]}" if knot[0] == "-" else f"{column.name} - {knot}"
        if self.kind == ABOVE:
            return f"max(0, {past})"
        return f"({past})" if self.knot or column.is_date else column.name


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Terms:
    """All but the intercept. A number's factor is in units of its training range."""

    factors: Ints
    """`[factor, term or input or kind]`, term after term."""
    knots: Floats
    scales: Floats
    """`[mean or half range, input]`."""

    @classmethod
    def of(cls, terms: list[Term], grid: Grid) -> Self:
        lines = [(index, *factor) for index, term in enumerate(terms) for factor in term]
        table = np.array(lines, np.float64).reshape(-1, 4)
        return cls(table[:, :3].astype(np.int64), table[:, 3].copy(), grid.scales)

    def __len__(self) -> int:
        return int(self.factors[-1, 0]) + 1 if len(self.factors) else 0

    def listed(self) -> list[Term]:
        terms: list[Term] = [()] * len(self)
        for (index, column, kind), knot in zip(
            self.factors.tolist(), self.knots.tolist(), strict=True
        ):
            terms[index] += (Factor(column, kind, knot),)
        return terms

    def shape(self, of_inputs: Shape) -> Shape:
        """The terms as the inputs of a linear model."""
        return Shape((0,) * len(self), of_inputs.classes)

    def of_inputs(self, inputs: Floats) -> Floats:
        """`[term, row]` from `[input, row]`."""
        basis = np.ones((len(self), inputs.shape[1]))
        _multiply_all(self.factors, self.knots, self.scales, inputs, basis)
        return basis

    @classmethod
    def load(cls, saved: Saved, shape: Shape) -> Self:
        factors = saved.array("factors", np.int64, None, 3)
        knots = saved.array("knots", np.float64, len(factors))
        scales = saved.array("scales", np.float64, 2, shape.inputs)
        terms, inputs, kinds = factors.T
        require(
            np.isin(np.diff(terms, prepend=-1), (0, 1)).all()
            and np.all((terms >= 0) & (inputs >= 0) & (inputs < shape.inputs)),
            "a term is out of order or has an input that does not exist",
        )
        counts = np.array(shape.categories)[inputs]
        fitting = np.where(
            counts, (kinds == EQUAL) & (knots < counts), np.isin(kinds, range(EQUAL))
        )
        require(
            np.all(
                (fitting | (kinds == MISSING)) & np.isfinite(knots) & ((knots >= 0) | (counts == 0))
            )
            and np.isfinite(scales).all()
            and np.all(scales[1] > 0),
            "a factor does not suit its input",
        )
        return cls(factors, knots, scales)


@kernel
def multiply(
    term: Floats, values: Floats, kind: int, knot: float, mean: float, half: float
) -> None:
    """Multiply each row's `term` by one factor of its value."""
    if kind >= EQUAL:
        for row in range(term.size):
            term[row] *= np.isnan(values[row]) if kind == MISSING else values[row] == knot
    else:
        sign, least = -1.0 if kind == BELOW else 1.0, -np.inf if kind == LINEAR else 0.0
        for row in range(term.size):
            value = mean if np.isnan(values[row]) else values[row]
            term[row] *= max(sign * beyond(value, knot, half), least)


@kernel
def _multiply_all(
    factors: Ints, knots: Floats, scales: Floats, inputs: Floats, basis: Floats
) -> None:
    for at in range(len(factors)):
        term, j, kind = factors[at, 0], factors[at, 1], factors[at, 2]
        multiply(basis[term], inputs[j], kind, knots[at], scales[0, j], scales[1, j])
