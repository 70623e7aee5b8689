"""Running a learner once on a made-up table, which compiles its kernels or loads them."""

import numpy as np
import pyarrow as pa

from core.assess.calibration import Calibrator
from core.assess.error_scale import fit_error_scale
from core.assess.goal import Goal
from core.assess.kernels import digitize
from core.assess.validation import Holdout
from core.data.arrow import framed_texts
from core.data.spelling import Spelling
from core.data.table import Roles
from core.learner import Learner
from core.predictor import Predictor
from core.run import Run
from core.training import train


def warm_up(kind: type[Learner]) -> None:
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=60), rng.integers(3, size=60)
    table = pa.table(
        {
            "size": pa.array(size, mask=np.arange(60) == 7),
            "colour": pa.array(colour.astype(str)).dictionary_encode(),
            "classification": np.digitize(size + colour, [0.5, 1.5]).astype(np.float64),
            "regression": size + colour,
        }
    )
    features = {"size": Spelling(type="number"), "colour": Spelling(type="category")}
    Calibrator(0.1, np.ones(2))(np.eye(2))  # so few rows may call for neither of these
    growing = np.arange(100.0)
    fit_error_scale(growing[None], (0,), growing, growing, len(growing))
    digitize(growing, growing)
    framed_texts(b"", 0)
    goal = Goal(validation=Holdout())
    for learner in kind.variants():
        for task in kind.tasks:
            trained = train(table, Roles(task, task, features), learner, goal, Run())
            loaded = Predictor.from_bytes(trained.predictor.to_bytes())
            loaded.predict([{"size": 0, "colour": "1"}], interval=0.5, explain=True)
