"""Every pass over a boosted tree's rows, done shard by shard so that threads can share it.

The table alone decides the shards, so the model does not depend on who does them.
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints
from core.compiled import crew, inlined, kernel, signed, step, unsigned
from core.data.binned import Binned
from core.learners.tree.gbdt.losses import Goal, derivatives
from core.learners.tree.gbdt.search import Leaves
from core.learners.tree.gbdt.sparse import Sparse, fill_unusual, fill_usual
from core.learners.tree.splitting import Sapling, fill, part, partition, scramble

DERIVE, SAMPLE, COUNT, PARTITION, SCORE = range(5)
TAUGHT, IDLE = range(2)
"""Rows that the tree learns from, and rows that only follow its splits to be scored."""

_WORTH_SHARING = 2000  # rows; a pass over fewer is done before another core has fetched them
_JOB = np.dtype(
    [(name, np.int64) for name in ("kind", "node", "slot", "output", "seed", "weighted")]
    + [(name, np.float64) for name in ("g_unit", "h_unit", "row_share")]
)


class Shards(NamedTuple):
    tree: Sapling
    leaves: Leaves
    sparse: Sparse
    board: Ints
    job: Array
    """One record: what the shards are to do now."""
    bounds: Ints
    """`[shard + 1]`: each shard's first row."""
    g: Array
    h: Array
    amounts: Ints
    """`[row]`: its weighted `g` and `h` in fixed point."""
    rows: Ints
    """`[taught or idle, place]`. A shard's rows stay within its bounds."""
    span: Ints
    """`[shard, taught or idle, node, start or end]`: the node's places."""
    spare: Ints
    columns: Ints
    cells: Ints
    """`[shard, cell]`: histograms that a helping thread counted."""
    found: Floats
    """`[shard, figure]`: the sums of the derivatives, or the weights of two new nodes."""
    values: Floats
    """`[node, 1]`: the step that a leaf takes."""

    @classmethod
    def empty(cls, view: Binned, sparse: Sparse, size: int) -> Self:
        (inputs, rows), leaves = view.by_input.shape, Leaves.empty(view, size)
        shards = 1 if rows < 4 * _WORTH_SHARING else 2 if rows < 250_000 else 8
        return cls(
            tree=Sapling.empty(view, size),
            leaves=leaves,
            sparse=sparse,
            board=crew.new_board(shards),
            job=np.zeros(1, _JOB),
            bounds=np.arange(shards + 1) * rows // shards,
            g=np.empty(rows, np.float32),
            h=np.empty(rows, np.float32),
            amounts=np.empty(rows, np.int64),
            rows=np.empty((2, rows), np.uint32),
            span=np.empty((shards, 2, 2 * size - 1, 2), np.uint32),
            spare=np.empty(rows, np.uint32),
            columns=np.arange(inputs, dtype=np.uint32),
            cells=np.empty((shards, leaves.bases[-1]), np.int64),
            found=np.zeros((shards, 16)),  # wide, so that no two shards share a cache line
            values=np.empty((2 * size - 1, 1)),
        )


@step
def perform(view: Binned, goal: Goal, work: Shards, kind: int, node: int, rows: int) -> None:
    """Have every shard do a job on about so many rows. A count goes to the job's slot."""
    board, job = work.board, work.job[0]
    job["kind"], job["node"] = kind, node
    cells, helped = work.leaves.cells[job["slot"]], 0
    # Histograms take longer to cross between cores than a few rows take to count.
    shared = rows >= _WORTH_SHARING and (kind != COUNT or rows * view.sizes.size > 16 * cells.size)
    for shard in range(1, len(board) if shared else 0):
        crew.post(board, shard)
    if kind == COUNT:
        cells[:] = 0
    for shard in range(len(board)):
        if shard and shared and not crew.take(board, shard):
            helped |= 1 << shard
        else:
            _do(view, goal, work, shard, cells)
            crew.finish(board, shard)
    for shard in range(len(board)):
        if helped >> shard & 1:
            crew.await_finish(board, shard)
            for cell in range(cells.size if kind == COUNT else 0):
                cells[cell] += work.cells[shard, cell]
    if kind == COUNT:
        fill_usual(cells, work.sparse, work.leaves.bases)


@kernel
def help_out(view: Binned, goal: Goal, work: Shards) -> None:
    """Take shards of every job, until the crew is dismissed."""
    while True:
        shard = crew.await_job(work.board)
        if not shard:
            return
        if work.job[0]["kind"] == COUNT:
            work.cells[shard] = 0
        _do(view, goal, work, shard, work.cells[shard])
        crew.finish(work.board, shard)


@inlined
def count_rows(work: Shards, node: int) -> int:
    count = 0
    for span in work.span[:, TAUGHT, node]:
        count += signed(span[1]) - signed(span[0])
    return count


@step
def _do(view: Binned, goal: Goal, work: Shards, shard: int, cells: Ints) -> None:
    job, tree, span, found = work.job[0], work.tree, work.span[shard], work.found[shard]
    kind, node, mine = job["kind"], job["node"], slice(work.bounds[shard], work.bounds[shard + 1])
    if kind == DERIVE:
        found[0], found[1], found[2] = derivatives(goal, job["output"], mine, work.g, work.h)
    elif kind == SAMPLE:
        _set_amounts(goal.weights[mine], work, mine)
        _sample(goal.weights[mine], work, mine.start, span)
        found[0] = _weigh(goal.weights, work, span, 0)
    elif kind == COUNT:
        rows, bases = work.rows[TAUGHT, part(span[TAUGHT], node)], work.leaves.bases
        if work.sparse.usual.size:
            fill_unusual(cells, work.sparse, rows, work.amounts)
        else:
            fill(cells, view.by_row, rows, work.amounts, work.columns, bases, 0, work.columns)
    elif kind == PARTITION:
        for group in range(2):
            partition(view, tree, node, work.rows[group], span[group], work.spare[mine])
        for side in range(2):
            found[side] = _weigh(goal.weights, work, span, tree.child[node] + side)
    else:
        scores = goal.scores[job["output"]]
        for leaf in work.leaves.node[: tree.used[0] // 2 + 1]:
            change = work.values[leaf, 0]
            for group in range(2):
                rows = work.rows[group, part(span[group], leaf)]
                for at in range(rows.size):
                    scores[rows[at]] += change


@inlined
def _set_amounts(weights: Floats, work: Shards, mine: slice) -> None:
    """Rounding is dithered, so rows far smaller than the largest still count, on average."""
    g, h, amounts, job = work.g[mine], work.h[mine], work.amounts[mine], work.job[0]
    g_unit, h_unit, seed = job["g_unit"], job["h_unit"], job["seed"]
    for row in range(weights.size):
        dither = np.int32(row * 0x9E3779B1 + seed) * 2.0**-32 + 0.5
        pull = np.int32(np.floor(weights[row] * g[row] * g_unit + dither))
        amounts[row] = (signed(pull) << 32) + np.int32(weights[row] * h[row] * h_unit + dither)


@inlined
def _sample(weights: Floats, work: Shards, start: int, span: Ints) -> None:
    """Choose the root's rows: the job's share of those that have a weight."""
    taught, idle = work.rows[TAUGHT, start:], work.rows[IDLE, start:]
    bound, seed = signed(work.job[0]["row_share"] * 2**32), work.job[0]["seed"] + start
    count = 0
    for row in range(weights.size if bound == 2**32 else 0):  # the plain case, which vectorises
        taught[row], count = start + row, count + (weights[row] > 0)
    if count < weights.size:
        count = 0
        for row in range(weights.size):
            taught[unsigned(count)] = idle[unsigned(row - count)] = start + row
            count += (weights[row] > 0) & (scramble(seed + row) < bound)
    span[TAUGHT, 0, 0], span[TAUGHT, 0, 1] = start, start + count
    span[IDLE, 0, 0], span[IDLE, 0, 1] = start, start + weights.size - count


@inlined
def _weigh(weights: Floats, work: Shards, span: Ints, node: int) -> float:
    rows, weight = work.rows[TAUGHT, part(span[TAUGHT], node)], 0.0
    if not work.job[0]["weighted"]:
        return float(rows.size)
    for at in range(rows.size):
        weight += weights[rows[at]]
    return weight
