"""Some rows of the design matrix X, and the products that solvers take with them."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import kernel, reduction

_WIDEST_OWN_GRAM = 48
"""On fewer columns, BLAS spends longer packing them than multiplying."""
_TILE = 512


@dataclass(frozen=True)
class Block:
    rows: slice
    dense: Floats
    """`[column, row]`: ones for the intercept, the numbers, and marks of their missing values."""
    codes: Ints
    """`[category, row]`: the column of X in which the row has a one."""
    width: int

    def times(self, coefficients: Floats) -> Floats:
        """X times `[output, column]`, as `[output, row]`."""
        scores = coefficients[:, : len(self.dense)] @ self.dense
        _gather(self.codes, coefficients, scores)
        return scores

    def sums(self, values: Floats) -> Floats:
        """X transposed times `[output, row]`, as `[output, column]`."""
        sums = np.zeros((len(values), self.width))
        sums[:, : len(self.dense)] = values @ self.dense.T
        _scatter(self.codes, values, sums)
        return sums

    def gram(self, weights: Floats) -> Floats:
        """X'WX. Only its upper triangle is whole."""
        gram, size = np.zeros((self.width, self.width)), len(self.dense)
        if size <= _WIDEST_OWN_GRAM:
            _dense_gram(self.dense, weights, gram)
        else:
            scaled = self.dense * np.sqrt(weights)
            gram[:size, :size] = scaled @ scaled.T
        _coded_gram(self.dense, self.codes, weights, gram)
        return gram

    def diagonal(self, weights: Floats) -> Floats:
        """The diagonal of X'WX for each line of weights in `[output, row]`."""
        return replace(self, dense=self.dense * self.dense).sums(weights)


@kernel
def _gather(codes: Ints, coefficients: Floats, scores: Floats) -> None:
    for output in range(len(scores)):
        table, line = coefficients[output], scores[output]
        for coded in codes:
            for row in range(line.size):
                line[row] += table[coded[row]]


@kernel
def _scatter(codes: Ints, values: Floats, sums: Floats) -> None:
    for output in range(len(values) if len(codes) else 0):
        table, line = sums[output], values[output]
        for row in range(line.size):
            for category in range(len(codes)):  # innermost, so that no sum waits for its last
                table[codes[category, row]] += line[row]


@reduction
def _dense_gram(dense: Floats, weights: Floats, gram: Floats) -> None:
    """Two columns against four at a time, so that each value loaded is used more than once."""
    last = len(dense) - 1
    for start in range(0, weights.size, _TILE):
        w = weights[start : start + _TILE]
        for i in range(0, last + 1, 2):
            a, b = dense[i, start:], dense[min(i + 1, last), start:]
            for j in range(i, last + 1, 4):
                p, q = dense[j, start:], dense[min(j + 1, last), start:]
                r, s = dense[min(j + 2, last), start:], dense[min(j + 3, last), start:]
                ap = aq = ar = as_ = bp = bq = br = bs = 0.0
                for k in range(w.size):
                    u, v = a[k] * w[k], b[k] * w[k]
                    ap, aq, ar, as_ = ap + u * p[k], aq + u * q[k], ar + u * r[k], as_ + u * s[k]
                    bp, bq, br, bs = bp + v * p[k], bq + v * q[k], br + v * r[k], bs + v * s[k]
                for at, found in enumerate((ap, aq, ar, as_, bp, bq, br, bs)):
                    if max(i + at // 4, j + at % 4) <= last:
                        gram[i + at // 4, j + at % 4] += found


@kernel
def _coded_gram(dense: Floats, codes: Ints, weights: Floats, gram: Floats) -> None:
    mixed, scaled = np.zeros((len(gram), len(dense))), np.empty(len(dense))
    for row in range(weights.size if len(codes) else 0):
        weight = weights[row]
        for j in range(scaled.size):
            scaled[j] = dense[j, row] * weight
        for last in range(len(codes)):
            column = codes[last, row]
            for j in range(scaled.size):
                mixed[column, j] += scaled[j]
            for category in range(last + 1):
                gram[codes[category, row], column] += weight
    for j in range(scaled.size):
        for column in range(scaled.size, len(gram)):
            gram[j, column] = mixed[column, j]
