"""Rounds of boosting, and when to stop."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from core.arrays import Floats
from core.compiled.crew import dismiss
from core.data.binned import Binned
from core.data.data import Data
from core.data.splits import Split, folds
from core.learners.tree.gbdt.grow import Rules, add_tree
from core.learners.tree.gbdt.losses import LOGISTIC, SOFTMAX, Goal, begin_round, losses, start
from core.learners.tree.gbdt.shards import Shards, help_out
from core.learners.tree.gbdt.sparse import Sparse
from core.learners.tree.model import require_room
from core.learners.tree.nodes import Nodes
from core.run import Run

_FOLDS = 5
_ENOUGH_HELD = 1500  # further folds are held out until they have this many rows between them
_WORTH_A_THREAD = 20_000  # cells; a smaller tree is grown faster than it is handed over
_PROGRESS = 1e-4  # the share by which the held-out loss must fall for patience to start again
_MOST_PROGRESS = 0.01


@dataclass
class Setting:
    """What the boosters of one fit have in common."""

    view: Binned
    rules: Rules
    loss: int
    level: float
    y: Floats
    outputs: int
    leaves: int
    members: int
    seed: int
    spare: list[Shards] = field(default_factory=list)
    """Working memory, of which there comes to be one lot for each thread."""
    sparse: Sparse = field(init=False)

    def __post_init__(self) -> None:
        self.sparse = Sparse.of(self.view)


class Booster:
    """Trees added round by round. One that holds rows out only measures, and keeps no tree."""

    def __init__(self, setting: Setting, weights: Floats, split: Split, run: Run) -> None:
        self.setting, self.held, self.run = setting, split.test, run
        self.held_weights, given, weights = weights[split.test], weights, np.zeros(len(weights))
        weights[split.train] = given[split.train]
        loss, y = setting.loss, setting.y
        self.start = start(loss, setting.level, y, weights, setting.outputs)
        scores = np.repeat(self.start[:, None], len(y), axis=1)
        common = np.zeros((2, len(y) if loss == SOFTMAX else 1))
        self.goal = Goal(loss, setting.level, y, weights, scores, common)
        self.rounds = self.leaves = 0
        self.trees: list[Nodes] = []

    def advance(self, rounds: int) -> float:
        """Go on until there are so many rounds; return the weighted loss of the held rows."""
        outputs = range(self.setting.outputs)
        side_by_side = len(outputs) > 1 and self.setting.view.by_row.size >= _WORTH_A_THREAD
        while self.rounds < rounds:
            begin_round(self.goal)
            grown = self.run.map(self._grow, outputs) if side_by_side else map(self._grow, outputs)
            for nodes in filter(None, grown):
                self.trees.append(nodes)
                self.leaves += len(nodes.column) // 2 + 1
            require_room(self.leaves)
            self.rounds += 1
        return float((losses(self.goal, self.held) * self.held_weights).sum())

    def finish_alone(self) -> None:
        """Do every round. With one tree a round, spare threads share each tree's rows."""
        setting, view = self.setting, self.setting.view
        work = Shards.empty(view, setting.sparse, setting.leaves)
        setting.spare.append(work)

        def lead_or_help(helping: int) -> None:
            if not helping:
                try:
                    self.advance(setting.members)
                finally:
                    dismiss(work.board)
            help_out(view, self.goal, work)  # the leader's returns at once, but is compiled

        self.run.map(lead_or_help, range(len(work.board) if setting.outputs == 1 else 1))

    def _grow(self, output: int) -> Nodes | None:
        setting, view = self.setting, self.setting.view
        self.run.report(self.rounds / setting.members)
        try:
            work = setting.spare.pop()
        except IndexError:
            work = Shards.empty(view, setting.sparse, setting.leaves)
        seed = hash((setting.seed, self.rounds, output)) >> 2
        add_tree(view, self.goal, setting.rules, work, output, seed)
        size, nodes = work.tree.used[0], None
        if not self.held.size:
            nodes = work.tree.nodes(np.arange(size, dtype=np.int32), work.values[:size].copy())
        setting.spare.append(work)
        return nodes


def held_out(data: Data, rng: np.random.Generator) -> list[Split]:
    """One fold of a large table, and up to all of a small one's, whose loss is noisier."""
    rows = np.flatnonzero(data.weights)
    if len(rows) < 2 * _FOLDS:
        return []
    count = min(-(-_ENOUGH_HELD * _FOLDS // len(rows)), _FOLDS)
    splits = folds(replace(data, columns=()).subset(rows), _FOLDS, rng)
    return [Split(rows[train], rows[test]) for train, test in splits[:count] if len(test)]


def stop_early(boosters: list[Booster], patience: int, run: Run) -> tuple[int, Floats]:
    """Advance all in step. Return the best number of rounds, and `[point, rounds or loss]`.

    The held-out loss is given as a share of what it was before any tree.
    """
    setting = boosters[0].setting
    stride = min(max(round(0.25 / setting.rules.learning_rate), 1), 10, patience)
    at_first = sum(each.advance(0) for each in boosters) or 1.0
    curve: list[list[float]] = []
    rounds, progressed, bar = 0, 0, np.inf
    while rounds < setting.members and rounds - progressed < patience:
        rounds = min(rounds + stride, setting.members)
        loss = sum(run.map(partial(Booster.advance, rounds=rounds), boosters)) / at_first
        curve.append([rounds, loss])
        if loss < bar:
            progressed, bar = rounds, loss * (1 - _progress(setting, loss))
    return int(min(curve, key=lambda point: point[1])[0]), np.array(curve)


def _progress(setting: Setting, loss: float) -> float:
    """Once classes are nearly told apart, their loss creeps down for ever, so more is asked."""
    if setting.loss not in (LOGISTIC, SOFTMAX):
        return _PROGRESS
    return min(max(_PROGRESS * (0.5 / max(loss, 0.01)) ** 2, _PROGRESS), _MOST_PROGRESS)
