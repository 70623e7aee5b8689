"""A few rows of the design matrix X, and the products that solvers take with them."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import pasted, reduction, step
from core.compiled.blas import add_product, add_square

_WIDEST_OWN_GRAM = 64
"""On fewer columns, BLAS spends longer packing them than multiplying."""


class Block(NamedTuple):
    dense: Floats
    """`[column, row]`: ones for the intercept, the numbers, and marks of their missing values."""
    codes: Ints
    """`[category, row]`: the column of X in which the row has a one."""


@step
def times(block: Block, coefficients: Floats, scores: Floats) -> None:
    """Set `scores[output, row]` to X times `[output, column]`."""
    dense, codes = block
    for output in range(len(scores)):
        for row in range(scores.shape[1]):
            scores[output, row] = 0.0
    add_product(scores, coefficients, dense, False)
    for output in range(len(scores)):
        table, line = coefficients[output], scores[output]
        for category in range(len(codes)):
            for row in range(line.size):
                line[row] += table[codes[category, row]]


@step
def add_sums(block: Block, values: Floats, sums: Floats) -> None:
    """Add X transposed times `[output, row]` to `sums[output, column]`."""
    dense, codes = block
    add_product(sums, values, dense, True)
    for output in range(len(values)):
        table, line = sums[output], values[output]
        for row in range(line.size if len(codes) else 0):
            for category in range(len(codes)):  # innermost, so that no sum waits for its last
                table[codes[category, row]] += line[row]


@pasted
def add_gram(block: Block, weights: Floats, gram: Floats, scaled: Floats) -> None:
    """Add X'WX to the lower triangle of `gram`.

    Overwrites `weights`, and `scaled`, which is room for a copy of the dense part.
    """
    dense, own = block.dense, len(block.dense) <= _WIDEST_OWN_GRAM
    _add_coded(block, weights, gram, np.empty(len(dense)))
    for row in range(0 if own else weights.size):
        weights[row] = np.sqrt(weights[row])
    for column in range(len(dense)):
        for row in range(weights.size):
            scaled[column, row] = dense[column, row] * weights[row]
    if own:
        _add_products(scaled, dense, gram)
    else:
        add_square(gram, scaled)


@reduction
def _add_products(left: Floats, right: Floats, gram: Floats) -> None:
    """Three columns against three at a time, so that each value loaded is used more than once."""
    last = len(left) - 1
    for i in range(0, last + 1, 3):
        for j in range(0, i + 1, 3):
            b, c, q, r = min(i + 1, last), min(i + 2, last), min(j + 1, last), min(j + 2, last)
            ap = aq = ar = bp = bq = br = cp = cq = cr = 0.0
            for k in range(left.shape[1]):
                u, v, w = left[i, k], left[b, k], left[c, k]
                x, y, z = right[j, k], right[q, k], right[r, k]
                ap, aq, ar = ap + u * x, aq + u * y, ar + u * z
                bp, bq, br = bp + v * x, bq + v * y, br + v * z
                cp, cq, cr = cp + w * x, cq + w * y, cr + w * z
            for at, found in enumerate((ap, aq, ar, bp, bq, br, cp, cq, cr)):
                if max(i + at // 3, j + at % 3) <= last:
                    gram[i + at // 3, j + at % 3] += found


@step
def _add_coded(block: Block, weights: Floats, gram: Floats, scaled: Floats) -> None:
    dense, codes = block
    for row in range(weights.size if len(codes) else 0):
        weight = weights[row]
        for j in range(scaled.size):
            scaled[j] = dense[j, row] * weight
        for last in range(len(codes)):
            column = codes[last, row]
            for j in range(scaled.size):
                gram[column, j] += scaled[j]
            for category in range(last + 1):
                gram[column, codes[category, row]] += weight
