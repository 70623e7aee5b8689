"""Made-up worlds in which the truth is known, to count how often intervals hold it."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter

from core.assess.goal import Goal
from core.assess.metrics import LOSSES, Predictions, replicates
from core.assess.sample import Sample
from core.assess.validation import Group, KFold, Method, Time
from core.data.data import Task
from core.data.spelling import Spelling
from core.data.table import Roles
from core.learner import Learner, outputs_of
from core.run import Run
from core.training import finish, fit_folds, prepare

FEATURES = 5
GROUP_ROWS = 8
MEMORY = 0.7
"""In time, the correlation of each feature, and of the noise, with its last value."""
METHODS = {"independent": KFold(), "grouped": Group(column="key"), "time": Time(column="key")}


@dataclass(frozen=True)
class World:
    """Three of five features set a level, and the noise grows with the level."""

    rows: str
    """How rows depend on each other: one of `METHODS`. A group shares half of every variance."""
    task: Task
    signal: bool = True
    skew: float = 0
    """If not 0, the noise is lognormal with this deviation, as that of claims or sales is."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """`[feature, row]`, the target, and each row's time or group."""
        values, key = rng.normal(size=(FEATURES + 1, count)), np.arange(count)
        if self.rows == "grouped":
            key //= GROUP_ROWS
            values = (values + rng.normal(size=(FEATURES + 1, count))[:, key]) / 2**0.5
        elif self.rows == "time":
            values[:, 1:] *= (1 - MEMORY**2) ** 0.5
            values = lfilter([1], [1, -MEMORY], values)
        x, noise = np.ascontiguousarray(values[:-1]), values[-1]
        level = 4 + self.signal * (2 * np.tanh(x[0]) + np.tanh(x[1]) * (1 + 0.5 * (x[2] > 0)))
        y = level * (np.exp(self.skew * noise) if self.skew else 1 + 0.25 * noise)
        return x, y if self.task == "regression" else (y > 4.5) * 1.0, key * 1.0


@dataclass
class Tally:
    """One entry a run."""

    covered: dict[str, list[bool]] = field(default_factory=dict)
    """By metric: whether its interval held the stored model's score on new rows."""
    flattered: dict[str, list[bool]] = field(default_factory=dict)
    """Whether that score was worse than the whole interval."""
    held: list[list[float]] = field(default_factory=list)
    """The share of new rows in their 90% interval or set: of all, then by third of prediction."""
    claimed_skill: list[bool] = field(default_factory=list)


def simulate(
    world: World, learner: Learner, rows: int, runs: int, method: Method | None = None
) -> Tally:
    tally, names = Tally(), [f"x{each}" for each in range(FEATURES)]
    roles = Roles("y", world.task, dict.fromkeys(names, Spelling(type="number")))
    goal = Goal(validation=method or METHODS[world.rows])
    for seed in range(runs):
        rng, run = np.random.default_rng([rows, seed]), Run(seed=(seed,))
        x, y, key = world.draw(rows, rng)
        table = pa.table({**dict(zip(names, x, strict=True)), "y": y, "key": key})
        prepared = prepare(table, roles, goal, run)
        model = learner.fit(prepared.data, run)
        folds = fit_folds(prepared, learner, run)
        trained = finish(prepared, learner, model, folds, run, importance=[])
        post = trained.predictor.post

        x, y, _ = world.draw((200 if world.skew else 20) * rows, rng)
        outputs = post.calibrated(outputs_of(model, x))
        if world.task == "regression":
            low, high = post.interval(x, outputs, 0.9).T
            inside = (low <= y) & (y <= high)
            thirds = np.array_split(inside[np.argsort(outputs[:, 0], kind="stable")], 3)
            tally.held.append([inside.mean(), *(each.mean() for each in thirds)])
        else:
            y = (y != prepared.schema.classes[0]) * 1.0
            tally.held.append(
                [post.label_sets(outputs, 0.9)[np.arange(len(y)), y.astype(int)].mean()]
            )
        sample = Sample.of(y, np.ones(len(y)), rng)
        for name, (true, *_) in replicates(
            sample, Predictions(outputs, prepared.post.positive)
        ).items():
            score = trained.assessment.metrics[name]
            if score.low is not None and score.high is not None and np.isfinite(true):
                worse = true > score.high if name in LOSSES else true < score.low
                tally.covered.setdefault(name, []).append(score.low <= true <= score.high)
                tally.flattered.setdefault(name, []).append(worse)
        tally.claimed_skill.append(all(each.code != "no_skill" for each in trained.warnings))
    return tally
