"""The bootstrap of a column: its time and memory on a million rows, and SciPy's on fewer."""

import tracemalloc
from argparse import Namespace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import stats

from benchmarks.race import best_of, heading, line
from core.data.table import Roles
from core.run import Run
from core.studies.column import bootstrap_column

_ROWS_FOR_SCIPY = 5000


def run(options: Namespace) -> None:
    print("\n### bootstrap\n\nSeconds for a BCa interval from 5,000 replicates.\n")
    heading(["Statistic", "Rows", "Fityard", "Peak", "SciPy"])
    for statistic, peer in (("mean", np.mean), ("median", np.median)):
        for rows in (_ROWS_FOR_SCIPY, 1_000_000):
            values = np.random.default_rng(0).lognormal(size=rows)
            asked = pa.table({"x": values}), Roles("x", "regression", {}), statistic
            ours = partial(bootstrap_column, *asked)
            seconds, _ = best_of(lambda ours=ours: ours(Run(threads=options.threads)), 0)
            tracemalloc.start()
            ours(Run(threads=options.threads))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            theirs = partial(stats.bootstrap, [values], peer, n_resamples=5000, batch=100, rng=0)
            beside = f"{best_of(theirs, 0)[0]:.2g}" if rows == _ROWS_FOR_SCIPY else "not run"
            line([statistic, f"{rows:,}", f"{seconds:.2g}", f"{peak / 1e6:.0f} MB", beside])
