"""Growing the whole tree. Large subtrees are tasks for the threads; small ones stay in a kernel."""

from threading import Lock
from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import kernel, step
from core.compiled.borrow import borrowed
from core.compiled.pool import drain
from core.data.data import Data
from core.data.sorted import Sorted
from core.learners.tree.c45.choose import Rules, Scratch, choose, new_scratch
from core.learners.tree.c45.partition import (
    Parts,
    Rows,
    Spare,
    all_rows,
    new_spare,
    partition,
    rows_of,
    weigh,
)
from core.learners.tree.c45.terms import SMALL
from core.run import Run

_LEAST_TASK = 12_000
"""Rows times inputs. A smaller subtree is grown sooner than another thread could be woken."""
_TASKS = 64
_CALL = 4_000_000
"""Rows times inputs, summed over nodes, by which a kernel must hand back its large subtrees."""


class Tests(NamedTuple):
    """A tree's inner nodes, each after its parent. A branch that has no node here is a leaf."""

    parent: Ints
    branch: Ints
    column: Ints
    cut: Ints
    saved: Floats
    """The training errors that the test saves over a leaf, were its own branches leaves."""


class _Bud(NamedTuple):
    """A branch still to be grown. Its rows are taken from its parent's only when its turn comes."""

    parent: int
    part: int
    parts: Parts
    rows: Rows
    live: Bools


def grow(view: Sorted, rules: Rules, data: Data, run: Run) -> Tests:
    rows = all_rows(data.weights)
    inputs, size = len(view.sizes), len(rows.numbers)
    totals = data.class_weights()
    whole = Parts(np.zeros(1, np.int64), np.array([0, size]), np.zeros(1), totals[np.newaxis])
    small = max(_LEAST_TASK // inputs, min(size // _TASKS, _CALL // inputs // 16))

    pieces: list[Floats] = []
    idle: list[tuple[Scratch, Spare]] = []
    lock = Lock()
    grown, worked, done, total = 0, 0, 0.0, float(totals.sum())

    def task(bud: _Bud) -> list[_Bud]:
        nonlocal grown, worked, done
        with lock:
            memory = idle.pop() if idle else None
        memory = memory or (new_scratch(view, rules.classes), new_spare(data))
        patience = min(worked // _TASKS, _CALL)  # the longer a tree takes, the larger its tasks
        piece, buds, finished, work = _grow(view, rules, bud, small, patience, *memory)
        with lock:
            idle.append(memory)
            offset, grown, done = grown, grown + len(piece), done + finished
            worked += work
            piece[1:, 0] += offset
            pieces.append(piece)
            run.report(done / total)
        return [each._replace(parent=each.parent + offset) for each in buds]

    root = _Bud(-1, 0, whole, rows, np.ones(inputs, np.bool_))
    drain(task, [root], run.threads)
    tests = np.concatenate(pieces).T
    parent, branch, column, cut = tests[:4].astype(np.int64, order="C")
    return Tests(parent, branch, column, cut, tests[4].copy())


@kernel
def _grow(
    view: Sorted,
    rules: Rules,
    root: _Bud,
    small: int,
    patience: int,
    scratch: Scratch,
    spare: Spare,
) -> tuple[Floats, list[_Bud], float, int]:
    """Grow from `root` until only subtrees of more than `small` rows are left to share out.

    Returns a line of `Tests` for each new node, numbered from 0, the buds that are left,
    the weight that ended in leaves, and the work done.
    """
    view, rules, scratch, spare = borrowed((view, rules, scratch, spare))
    tests = [(0.0, 0.0, 0.0, 0.0, 0.0) for _ in range(0)]
    stack, large = [root], [root for _ in range(0)]
    work = 0
    while stack or (large and work < (_CALL if len(large) == 1 else patience)):
        bud = stack.pop() if stack else large.pop()
        totals = bud.parts.counts[bud.part]
        if not _can_split(totals, rules.min_leaf):
            continue
        rows, live = rows_of(bud.rows, bud.parts, bud.part), bud.live.copy()
        work += rows.numbers.size * live.size
        column, cut = choose(view, rules, scratch, rows.numbers, rows.weights, totals, live)
        if column < 0:
            continue
        parts = partition(view, column, cut, rows, rules.classes, spare)
        saved = weigh(totals)[1]
        shared = rows.numbers.size - parts.bounds[-1]
        for part in range(parts.branches.size):
            saved -= weigh(parts.counts[part])[1]
            if _can_split(parts.counts[part], rules.min_leaf):
                size = parts.bounds[part + 1] - parts.bounds[part] + shared
                (large if size > small else stack).append(_Bud(len(tests), part, parts, rows, live))
        branch = bud.parts.branches[bud.part]
        tests.append((float(bud.parent), float(branch), float(column), float(cut), saved))

    lines = np.empty((len(tests), 5))
    for node, test in enumerate(tests):
        for field in range(5):
            lines[node, field] = test[field]
    finished = weigh(root.parts.counts[root.part])[0]
    for bud in large:
        finished -= weigh(bud.parts.counts[bud.part])[0]
    return lines, large, finished, work


@step
def _can_split(counts: Floats, min_leaf: float) -> bool:
    total, errors = weigh(counts)
    return total >= 2 * min_leaf - SMALL and errors >= SMALL
