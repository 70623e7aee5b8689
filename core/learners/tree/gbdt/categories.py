"""Columns with more categories than bins: the rare ones are grouped by their mean target.

A training row is grouped by a mean that leaves its own fold out. Otherwise the group would
give the row's target away, and a useless column would look like the best.
"""

import numpy as np

from core.arrays import Floats, Ints
from core.data.binned import MAX_BINS, Binned
from core.data.data import Data

_GROUPS = 32
_COMMON = 100  # a category with so many rows keeps a bin of its own, while bins last
_FOLDS = 10
_PRIOR = 3.0  # rows of the overall mean that are added to each category


def regrouped(view: Binned, data: Data, y: Floats, rng: np.random.Generator) -> Binned:
    """`view` is shared, and is left as it is. With many classes there is no one mean to go by."""
    crowded = [j for j, count in enumerate(data.shape.categories) if count > MAX_BINS]
    if not crowded or data.shape.classes > 2:
        return view
    view = Binned._make(array.copy() for array in view)
    fold = rng.integers(_FOLDS, size=data.rows)
    pulls = data.weights * (y - np.average(y, weights=data.weights))
    for j in crowded:
        rows = np.flatnonzero(view.by_input[j])
        codes, count = data.columns[j][rows].astype(np.int64), data.shape.categories[j]
        weight, others = _sums(codes, count, fold[rows], data.weights[rows])
        pull, others_pull = _sums(codes, count, fold[rows], pulls[rows])
        means, row_means = pull / (weight + _PRIOR), others_pull / (others + _PRIOR)

        groups = view.groups[view.first_group[j] : view.first_group[j + 1]]  # commonest first
        rare = (weight < _COMMON) | (groups > MAX_BINS - _GROUPS)
        if not rare[codes].any():
            continue
        first = int(groups[~rare].max(initial=0)) + 1
        edges = np.quantile(row_means[rare[codes]], np.arange(1, _GROUPS) / _GROUPS)
        groups[rare] = first + edges.searchsorted(means[rare])
        bins = np.where(rare[codes], first + edges.searchsorted(row_means), groups[codes])
        view.by_input[j, rows] = view.by_row[rows, j] = bins
        view.sizes[j] = first + _GROUPS - 1
    return view


def _sums(codes: Ints, count: int, fold: Ints, amounts: Floats) -> tuple[Floats, Floats]:
    """Each category's sum; and for each row, its category's sum over the other folds.

    Taking the row's own fold off the whole would leave its target in the rounding, and that
    decides the group wherever means tie. So the other folds are added up without it.
    """
    by_fold = np.bincount(fold * count + codes, amounts, _FOLDS * count).reshape(_FOLDS, count)
    others = np.zeros(by_fold.shape)
    others[1:] = by_fold[:-1].cumsum(axis=0)
    others[:-1] += by_fold[:0:-1].cumsum(axis=0)[::-1]
    return by_fold.sum(axis=0, dtype=np.float64), others[fold, codes]
