"""A linear machine's weights in the user's own names and units."""

import math
from typing import Any

import numpy as np

from core.arrays import Floats
from core.data.schema import Schema, label_text
from core.learners.svm.basis import Basis


def coefficients(basis: Basis, weights: Floats, bias: float, schema: Schema) -> dict[str, Any]:
    """The intercept and the terms that add up to the decision value, or to the prediction.

    A plain number's coefficient is for one of its own units; a basis is of standardised numbers.
    """
    names = basis.names([each.name for each in schema.inputs if not each.categories])
    for each in schema.inputs:
        names += [f"{each.name} = {label_text(label)}" for label in each.categories]
        names += [f"{each.name} is unknown"] if each.categories else []
    (means, deviations), (centre, unit) = basis.scaling.moments, basis.scaling.target
    with np.errstate(over="ignore", invalid="ignore"):
        values, intercept = weights * unit, bias * unit + centre
        if basis.kind is None:
            values[: len(means)] /= np.where(deviations > 0, deviations, np.inf)
            intercept -= values[: len(means)] @ means
    terms = zip(names, map(_finite, values), strict=True)
    return {
        "intercept": _finite(intercept),
        "coefficients": [{"term": name, "value": value} for name, value in terms],
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
