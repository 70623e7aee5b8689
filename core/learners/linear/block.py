"""A few rows of the design matrix X, and the products that solvers take with them."""

from typing import NamedTuple

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from core.arrays import Floats, Ints
from core.compiled import kernel, reduction, step

_WIDEST_OWN_GRAM = 64
"""On fewer columns, BLAS spends longer packing them than multiplying."""

# Numba reaches BLAS only through `np.dot`, which would do twice the work for a symmetric product.
add_symbol("fityard_dsyrk", get_cython_function_address("scipy.linalg.cython_blas", "dsyrk"))
_dsyrk = types.ExternalFunction("fityard_dsyrk", types.void(*[types.voidptr] * 10))


class Block(NamedTuple):
    dense: Floats
    """`[column, row]`: ones for the intercept, the numbers, and marks of their missing values."""
    codes: Ints
    """`[category, row]`: the column of X in which the row has a one."""


@kernel
def times(block: Block, coefficients: Floats, scores: Floats) -> None:
    """Set `scores[output, row]` to X times `[output, column]`."""
    dense, codes = block
    if len(scores) == 1:
        np.dot(coefficients[0, : len(dense)], dense, scores[0])
    else:
        np.dot(coefficients[:, : len(dense)].copy(), dense, scores)
    for output in range(len(scores)):
        table, line = coefficients[output], scores[output]
        for category in range(len(codes)):
            for row in range(line.size):
                line[row] += table[codes[category, row]]


@kernel
def add_sums(block: Block, values: Floats, sums: Floats) -> None:
    """Add X transposed times `[output, row]` to `sums[output, column]`."""
    dense, codes = block
    found = np.dot(dense, values[0]).reshape(1, -1) if len(values) == 1 else np.dot(values, dense.T)
    for output in range(len(values)):
        table, line = sums[output], values[output]
        for column in range(len(dense)):
            table[column] += found[output, column]
        for row in range(line.size if len(codes) else 0):
            for category in range(len(codes)):  # innermost, so that no sum waits for its last
                table[codes[category, row]] += line[row]


@kernel
def add_gram(block: Block, weights: Floats, gram: Floats, scaled: Floats) -> None:
    """Add X'WX to the lower triangle of `gram`. `scaled` is room for a copy of the dense part."""
    dense = block.dense
    own = len(dense) <= _WIDEST_OWN_GRAM
    factors = weights if own else np.sqrt(weights)
    for column in range(len(dense)):
        for row in range(weights.size):
            scaled[column, row] = dense[column, row] * factors[row]
    if own:
        _add_products(scaled, dense, gram)
    else:
        given, one = np.array([ord("U"), ord("T"), *dense.shape, len(gram)], np.int32), np.ones(1)
        _symmetric_product(given, one, scaled, gram)
    _add_coded(block, weights, gram)


@step
def _symmetric_product(given: Ints, one: Floats, a: Floats, c: Floats) -> None:
    upper, turned, size = given.ctypes, given[1:].ctypes, given[2:].ctypes
    rows, width, unit = given[3:].ctypes, given[4:].ctypes, one.ctypes
    _dsyrk(upper, turned, size, rows, unit, a.ctypes, rows, unit, c.ctypes, width)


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


@kernel
def _add_coded(block: Block, weights: Floats, gram: Floats) -> None:
    dense, codes = block
    scaled = np.empty(len(dense))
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
