"""Rounds of boosting, and when to stop."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from core.arrays import Floats
from core.compiled.crew import dismiss
from core.data.binned import Binned
from core.data.data import Data
from core.data.splits import Split, folds
from core.learners.tree.gbdt.grow import add_trees
from core.learners.tree.gbdt.layout import Layout
from core.learners.tree.gbdt.losses import LOGISTIC, SOFTMAX, Goal, losses, normalise, start
from core.learners.tree.gbdt.passes import help_out
from core.learners.tree.gbdt.work import Rules, Work
from core.learners.tree.model import require_room
from core.learners.tree.nodes import Joiner, Nodes
from core.run import Run

_FOLDS = 5
_ENOUGH_HELD = 1500  # further folds are held out until they have this many rows between them
_WORTH_A_THREAD = 20_000  # cells; a smaller tree is grown faster than it is handed over
_CALL, _CALL_LEAVES = 1 << 25, 2048  # the cells, and the leaves, that a kernel takes on at once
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
    spare: list[Work] = field(default_factory=list)
    """Working memory, of which there comes to be one lot for each thread."""

    def __post_init__(self) -> None:
        self.layout = Layout.of(self.view)
        cells = 3 * self.view.by_input.size + self.leaves * int(self.layout.bases[-1])
        self.at_once = max(min(_CALL // cells, _CALL_LEAVES // self.leaves), 1)

    def work(self, threads: int = 1) -> Work:
        return Work.empty(self.view, self.layout, self.rules, self.leaves, self.at_once, threads)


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
        self.rounds = self.leaves = self._kept = 0
        self.trees, self._waiting = Joiner(), deque[Nodes]()

    def advance(self, rounds: int) -> float:
        """Go on until there are so many rounds; return the weighted loss of the held rows."""
        while self.rounds < rounds:
            self._add(rounds)
        return float((losses(self.goal, self.held) * self.held_weights).sum())

    def keep(self, rounds: int) -> None:
        """Put the trees of so many rounds into `trees`. `advance` must have stopped there."""
        while self._kept < rounds * self.setting.outputs:
            self._kept += len(self._waiting[0].roots)
            self.trees.add(self._waiting.popleft())

    def finish_alone(self) -> None:
        """Do every round. With one tree a round, spare threads share each tree."""
        setting = self.setting
        work = setting.work(self.run.threads if setting.outputs == 1 else 1)
        setting.spare.append(work)

        def lead_or_help(hand: int) -> None:
            if not hand:
                try:
                    while self.rounds < setting.members:
                        self._add(setting.members)
                        self.keep(self.rounds)
                finally:
                    dismiss(work.board)
            help_out(work, self.goal, hand)  # the leader's returns at once, but is compiled

        self.run.map(lead_or_help, range(len(work.board)))

    def _add(self, most: int) -> None:
        """Do a few rounds of one tree, or one round of many, which go side by side."""
        setting, outputs = self.setting, self.setting.outputs
        rounds = min(self.rounds + (setting.at_once if outputs == 1 else 1), most)
        trees = range(self.rounds * outputs, rounds * outputs)
        size, threads = len(trees), 1
        if outputs > 1:
            normalise(self.goal.scores, self.goal.common)
            threads = self.run.threads if setting.view.by_input.size >= _WORTH_A_THREAD else 1
        count = max(min(size, 3 * threads - 2), -(-size // setting.at_once))
        lots = [trees[size * i // count : size * (i + 1) // count] for i in range(count)]
        for nodes in filter(None, (self.run.map if threads > 1 else map)(self._grow, lots)):
            self._waiting.append(nodes)
            self.leaves += (len(nodes.column) + len(nodes.roots)) // 2
        require_room(self.leaves)
        self.rounds = rounds

    def _grow(self, trees: range) -> Nodes | None:
        setting = self.setting
        self.run.report(self.rounds / setting.members)
        try:
            work = setting.spare.pop()
        except IndexError:
            work = setting.work()
        seeds = np.array([hash((setting.seed, *divmod(at, setting.outputs))) >> 2 for at in trees])
        roots, grown = add_trees(work, self.goal, trees.start, seeds), None
        if not self.held.size:
            grown = Nodes._make(field.copy() for field in work.tree.nodes(roots, work.values))
        setting.spare.append(work)
        return grown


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

    The first booster keeps so many. The held-out loss is a share of that before any tree.
    """
    setting = boosters[0].setting
    stride = min(max(round(0.25 / setting.rules.learning_rate), 1), 10, patience)
    at_first = sum(each.advance(0) for each in boosters) or 1.0
    curve: list[list[float]] = []
    rounds, progressed, bar = 0, 0, np.inf
    while rounds < (sure := min(progressed + patience, setting.members)):
        stops = [min(at + stride, setting.members) for at in range(rounds, sure, stride)]
        found = run.map(partial(_losses_at, stops), boosters)  # each goes on alone that far
        for rounds, loss in zip(stops, np.sum(found, 0) / at_first, strict=True):
            curve.append([rounds, loss])
            if loss < bar:
                progressed, bar = rounds, loss * (1 - _progress(setting, loss))
        best = int(min(curve, key=lambda point: point[1])[0])
        boosters[0].keep(best)
    return best, np.array(curve)


def _losses_at(stops: list[int], booster: Booster) -> Floats:
    return np.array([booster.advance(rounds) for rounds in stops])


def _progress(setting: Setting, loss: float) -> float:
    """Once classes are nearly told apart, their loss creeps down for ever, so more is asked."""
    if setting.loss not in (LOGISTIC, SOFTMAX):
        return _PROGRESS
    return min(max(_PROGRESS * (0.5 / max(loss, 0.01)) ** 2, _PROGRESS), _MOST_PROGRESS)
