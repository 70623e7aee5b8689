"""Fewer rows, for a study that fits a learner many times."""

import numpy as np

from core.data.data import Data
from core.data.splits import stratified
from core.run import Run

_WIDE, _FEWEST_ROWS = 100, 500


def thinned(data: Data, asked: int | None, usual: int, run: Run, consequence: str) -> Data:
    """From every class and the whole span of time. Unless asked, a wide table keeps fewer."""
    most = asked or max(usual * _WIDE // max(data.shape.inputs, _WIDE), _FEWEST_ROWS)
    if data.rows <= most:
        return data
    run.warn(
        "sampled",
        f"{most:,} of the {data.rows:,} rows were used, so {consequence}. max_rows can raise that.",
    )
    return data.subset(stratified(data, np.arange(data.rows), most, run.rng()))
