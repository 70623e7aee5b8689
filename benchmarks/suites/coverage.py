"""How often intervals hold the truth, over many runs of the worlds in `simulations`."""

from argparse import Namespace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.page import heading, line, title
from benchmarks.simulations import METHODS, World, simulate
from core.assess.validation import Bootstrap, Holdout
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.learners.tree.forest import Forest

RUNS = 400
LEARNERS = [
    ("regression", Linear()),
    ("regression", Cart()),
    ("regression", Forest(members=20)),
    ("classification", Lda()),
    ("classification", C45()),
    ("classification", Forest(members=20)),
]
SETTINGS = [
    *((rows, 500, method, RUNS) for rows, method in METHODS.items()),
    ("independent", 100, METHODS["independent"], RUNS),
    ("independent", 4000, METHODS["independent"], RUNS // 4),
    ("independent", 500, Holdout(), RUNS),
    ("independent", 500, Bootstrap(), RUNS // 4),
]


def run(options: Namespace) -> None:
    title(
        "Coverage",
        "Percent. The truth is the stored model's score on twenty times as many new rows. "
        "Flattered: the truth was worse than the whole interval (2.5 is nominal).",
    )
    heading(
        [
            *("Rows", "Validation", "Task", "Learner", "Runs"),
            *("95% metric intervals, mean", "Lowest metric", "Flattered"),
            *("90% conformal", "By third of the prediction"),
        ]
    )
    with threadpool_limits(1):
        for rows, count, method, runs in SETTINGS:
            for task, learner in LEARNERS:
                tally = simulate(World(rows, task), learner, count, runs, method)
                covered = {name: 100 * np.mean(each) for name, each in tally.covered.items()}
                lowest = min(covered, key=covered.__getitem__)
                flattered = 100 * np.mean([np.mean(each) for each in tally.flattered.values()])
                whole, *thirds = (f"{100 * each:.1f}" for each in np.mean(tally.held, axis=0))
                line(
                    [
                        *(f"{count:,} {rows}", method.method, task, learner.algorithm, str(runs)),
                        f"{np.mean(list(covered.values())):.1f}",
                        f"{covered[lowest]:.0f} (`{lowest}`)",
                        *(f"{flattered:.1f}", whole, ", ".join(thirds)),
                    ]
                )
