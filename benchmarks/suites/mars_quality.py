"""`mars` beside earth's recorded fits: both on the complete rows, scored from their predictions."""

import json
from argparse import Namespace

import numpy as np

from benchmarks.race import heading, line
from benchmarks.tables import load
from core.data.table import encode_table
from core.learners.mars import Mars
from core.run import Run


def run(options: Namespace) -> None:
    print("\n### mars, on its training rows\n\nOurs (earth's).\n")
    if not options.data:
        print("absent: see --data")
        return
    summary = json.loads((options.data / "reference" / "summary.json").read_text())
    heading(["Table", "Degree", "Terms", "R²", "GCV over earth's"])
    for name, fits in summary["earth"]["results"].items():
        case = load(name, options.data)
        data = encode_table(case.table.drop_null(), case.roles)[1]
        for degree in (1, 2):
            model = Mars(degree=degree).fit(data, Run(threads=options.threads))
            earth, terms = fits[f"degree{degree}"], len(model.terms) + 1
            error = np.mean((model.predict(data.dense())[:, 0] - data.y) ** 2)
            gcv = error / (1 - (terms + earth["penalty"] * (terms - 1) / 2) / data.rows) ** 2
            r2 = f"{1 - error / data.y.var():.4f} ({earth['rsq']:.4f})"
            line(
                [name, str(degree), f"{terms} ({earth['terms']})", r2, f"{gcv / earth['gcv']:.3f}"]
            )
