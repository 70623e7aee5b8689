"""Fewer rows, for a study that fits a learner many times."""

from dataclasses import replace

from core.data.data import Data
from core.data.splits import holdout
from core.run import Run


def thinned(data: Data, most: int, run: Run, consequence: str) -> Data:
    """Up to `most` rows, from every class and over the whole span of time."""
    if data.rows <= most:
        return data
    run.warn(
        "sampled",
        f"{most:,} of the {data.rows:,} rows were used, so {consequence}. max_rows can raise that.",
    )
    return data.subset(holdout(replace(data, links=None), most / data.rows, run.rng()).test)
