"""The bootstrap of a column: its time and memory on a million rows, and SciPy's on fewer."""

from argparse import Namespace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import stats

from benchmarks.page import heading, line, megabytes, title
from benchmarks.race import best_of, peak_of
from core.data.table import Roles
from core.run import Run
from core.studies.column import bootstrap_column

_ROWS_FOR_SCIPY = 5000


def run(options: Namespace) -> None:
    title("The bootstrap of a column", "Seconds for a BCa interval from 5,000 replicates.")
    heading(["Statistic", "Rows", "Fityard", "Peak", "SciPy"])
    for statistic, peer in (("mean", np.mean), ("median", np.median)):
        for rows in (_ROWS_FOR_SCIPY, 1_000_000):
            values = np.random.default_rng(0).lognormal(size=rows)
            asked = pa.table({"x": values}), Roles("x", "regression", {}), statistic
            ours = partial(bootstrap_column, *asked, Run(threads=options.threads))
            ours()  # which may compile
            seconds, peak = best_of(ours, 0)[0], peak_of(ours)
            theirs = partial(stats.bootstrap, [values], peer, n_resamples=5000, batch=100, rng=0)
            beside = f"{best_of(theirs, 0)[0]:.2g}" if rows == _ROWS_FOR_SCIPY else "not run"
            line([statistic, f"{rows:,}", f"{seconds:.2g}", megabytes(peak), beside])
