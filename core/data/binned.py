"""The binned view: every number column cut into a few intervals of about equal weight."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.data.data import Data, Shape
from core.run import Run


@dataclass(frozen=True)
class Binned:
    data: Data
    """The same rows, with each number replaced by its bin, as a category."""
    edges: list[Floats | None]
    """For each number column, bin `b` holds `edges[b] < x <= edges[b + 1]`; None for a category."""


def binned_view(data: Data, bins: int, run: Run) -> Binned:
    shared = data.view(("binned", bins), lambda origin: _bin(origin, bins, run))
    return Binned(shared.data.reweighted(data.weights), shared.edges)


def _bin(data: Data, bins: int, run: Run) -> Binned:
    def cut(j: int) -> tuple[Floats, int, Floats | None]:
        column = data.columns[j]
        if data.shape.categories[j]:
            return column, data.shape.categories[j], None
        edges = _edges(column, data.weights, bins)
        codes = np.where(np.isnan(column), np.nan, np.searchsorted(edges[1:-1], column))
        return codes, len(edges) - 1, edges

    columns, categories, edges = zip(*run.map(cut, range(data.shape.inputs)), strict=True)
    shape = Shape(categories, data.shape.classes)
    return Binned(Data(shape, columns, data.y, data.weights), list(edges))


def _edges(column: Floats, weights: Floats, bins: int) -> Floats:
    """Edges are training values, so equal values share a bin and rules show familiar numbers."""
    counted = ~np.isnan(column) & (weights > 0)
    values, positions = np.unique(column[counted], return_inverse=True)
    inner = values[:-1]
    if len(values) > bins:
        below = np.cumsum(np.bincount(positions, weights[counted]))
        reached = np.searchsorted(below, below[-1] * np.arange(1, bins) / bins)
        inner = inner[np.unique(np.minimum(reached, len(inner) - 1))]
    return np.concatenate(([-np.inf], inner, [np.inf]))
