"""The passes that grow a boosted tree, in parts that threads can share.

A pass over rows goes shard by shard, and a search band by band. The table alone decides both,
so the model does not depend on who does them.
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints, aligned
from core.compiled import crew, inlined, kernel, signed, step
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.gbdt.cells import accumulate
from core.learners.tree.gbdt.layout import Layout, count, fill_usual, unpair
from core.learners.tree.gbdt.losses import Goal, derivatives
from core.learners.tree.gbdt.members import WORD, divide, listed, mark, within
from core.learners.tree.gbdt.search import CUT, LEAF, choose
from core.learners.tree.splitting import Sapling, scramble

DERIVE, SAMPLE, COUNT, SEARCH, PARTITION, SCORE = range(6)
_WORTH_SHARING = 2000  # rows; a pass over fewer is done before another core has fetched them
_MOST_PARTS = 16
_CACHED = 1 << 17  # cells: a megabyte
_JOB = np.dtype(
    [(name, np.int64) for name in ("kind", "slot", "sibling", "counted", "output", "seed")]
    + [(name, np.float64) for name in ("g_unit", "h_unit", "row_share")]
)


_FOUND = np.dtype(
    [
        ("sums", np.float64, 3),
        ("weights", np.float64, 2),
        ("rows", np.int64, 2),
        ("total", np.int64),
    ],
)


class Rules(NamedTuple):
    learning_rate: float
    min_leaf: float
    l2: float
    row_share: float
    input_share: float
    weighted: bool
    """Whether any weight is neither 0 nor 1."""


class Work(NamedTuple):
    """What a few trees are grown in. A `hand` is a thread, and the leader's is 0."""

    binned: Binned
    layout: Layout
    rules: Rules
    tree: Sapling
    values: Floats
    """`[node, 1]`: the step that a leaf takes."""
    leaves: Array
    """The tree's leaves so far. Each has a slot, and hands it on to its first child."""
    cuts: Array
    """`[part, slot]`: the best in that part's bands."""
    sums: Ints
    """`[home, cell]`: the running sums of the leaves that have `many` rows."""
    many: int
    enough: int
    """The rows of a leaf that are worth counting shard by shard."""
    counts: Ints
    """`[hand, band or running sums, cell]`. Counts are zero between searches."""
    ranks: Ints
    board: Ints
    job: Array
    """One record: what the parts are to do now."""
    bounds: Ints
    """`[shard + 1]`: each shard's first word of `members`."""
    slopes: Array
    """float32 `[g or h, row]`."""
    amounts: Ints
    """`[row]`: its weighted `g` and `h` in fixed point."""
    members: Array
    """`[slot, word]`: the leaf's rows."""
    taught: Array
    """The rows that the tree learns from. The others only follow its splits, to be scored."""
    rows: Ints
    """`[hand, place]`: room to list a leaf's rows."""
    found: Array
    """`[shard]`: the sums of its derivatives, or the figures of a root or of two new leaves."""

    @classmethod
    def empty(
        cls, view: Binned, layout: Layout, rules: Rules, leaves: int, trees: int, threads: int
    ) -> Self:
        (inputs, rows), cells, bands = (
            view.by_input.shape,
            int(layout.bases[-1]),
            len(layout.bands) - 1,
        )
        shards = 1 if rows < 4 * _WORTH_SHARING else 2 if rows < 250_000 else 8
        parts, tree = (
            min(threads, max(shards, bands), _MOST_PARTS),
            Sapling.empty(view, trees * leaves),
        )
        # Counting a few rows again beats fetching sums that have left the cache. And so the sums
        # that are kept take no more room than the table as float64.
        many = cells // inputs if leaves * cells > _CACHED else 1
        words, by_shard = -(-rows // WORD), min(parts, shards) > 1
        return cls(
            view,
            layout,
            rules,
            tree,
            values=np.empty((tree.cut.size, 1)),
            leaves=np.empty(leaves, LEAF),
            cuts=np.empty((parts, leaves + 8), CUT),  # wide, so that no two share a cache line
            sums=aligned((min(leaves, rows // many), cells), np.int64),
            many=many,
            enough=max(_WORTH_SHARING, 8 * cells // inputs) if by_shard else rows + 1,
            counts=aligned((parts, 1 + (bands if by_shard else 1), layout.room), np.int64),
            ranks=np.empty((parts, 4, MAX_BINS + 1), np.int64),
            board=crew.new_board(parts),
            job=np.zeros(1, _JOB),
            bounds=np.arange(shards + 1) * words // shards,
            slopes=np.empty((2, rows), np.float32),
            amounts=np.empty(rows, np.int64),
            members=np.empty((leaves, words), np.uint64),
            taught=np.empty(words, np.uint64),
            rows=np.zeros((parts, rows + 4 * WORD), np.uint32),
            found=aligned((shards,), _FOUND),
        )


@step
def perform(work: Work, goal: Goal, kind: int, shared: bool) -> int:
    """Have every part of a job done. Return a bit for each hand that did any."""
    board, job, hands = work.board, work.job[0], 1
    job["kind"] = kind
    for each in range(1, len(board) if shared else 0):
        crew.post(board, each)
    for each in range(len(board)):
        if each and shared and not crew.take(board, each):
            hands |= 1 << each
        else:
            _do(work, goal, each, signed(0))
    for each in range(1, len(board)):
        if hands >> each & 1:
            crew.await_finish(board, each)
    return hands


@kernel
def help_out(work: Work, goal: Goal, hand: int) -> None:
    """Do one part of every job, until the crew is dismissed."""
    while crew.await_job(work.board, hand):
        _do(work, goal, hand, hand)
        crew.finish(work.board, hand)


@inlined
def taught_rows(work: Work, slot: int, hand: int) -> int:
    """List a leaf's rows in `work.rows[hand]`, and return their count."""
    return listed(work.members[slot], work.taught, slice(0, work.taught.size), work.rows[hand])


@inlined
def _share(count: int, each: int, parts: int) -> tuple[int, int]:
    return -(-count * each // parts), -(-count * (each + 1) // parts)


@step
def _do(work: Work, goal: Goal, each: int, hand: int) -> None:
    job, parts, bands = work.job[0], len(work.board), len(work.layout.bands) - 1
    kind, slot, sibling, rows = job["kind"], job["slot"], job["sibling"], work.rows[hand]
    first, end = _share(bands if kind == SEARCH else work.found.size, each, parts)
    if kind == SEARCH:
        _search(work, first, end, each, hand)
        return
    for shard in range(first, end):
        words, found = slice(work.bounds[shard], work.bounds[shard + 1]), work.found[shard]
        mine, members = slice(words.start * WORD, words.stop * WORD), work.members
        if kind == DERIVE:
            sums = found["sums"]
            sums[0], sums[1], sums[2] = derivatives(goal, job["output"], mine, work.slopes)
        elif kind == SAMPLE:
            found["rows"][0], found["total"] = _sample(goal.weights[mine], work, words, rows)
        elif kind == COUNT:
            size = listed(members[slot], work.taught, words, rows)
            for band in range(bands):
                count(work.layout, band, rows, size, work.amounts, work.counts[hand, band])
                unpair(work.layout, band, work.binned.sizes, work.counts[hand, band])
        elif kind == PARTITION:
            bins = work.binned.by_input[work.tree.column[work.leaves[slot]["node"]]]
            mark(bins, work.tree.sides, members[slot], words, members[sibling], rows)
            sizes = divide(members[slot, words], members[sibling, words], work.taught[words])
            found["rows"][0], found["rows"][1] = sizes
        else:
            scores = goal.scores[job["output"]]
            for leaf in range(slot):
                change = work.values[work.leaves[leaf]["node"], 0]
                for at in range(listed(members[leaf], members[leaf], words, rows)):
                    scores[rows[at]] += change
        for side in range(1 if kind == SAMPLE else 2 if kind == PARTITION else 0):
            weight = float(found["rows"][side])
            if work.rules.weighted:
                weight = 0.0
                for at in range(
                    listed(members[sibling if side else slot], work.taught, words, rows)
                ):
                    weight += goal.weights[rows[at]]
            found["weights"][side] = weight


@inlined
def _search(work: Work, first: int, end: int, each: int, hand: int) -> None:
    """Find a leaf's best cut in some bands, and that of its sibling if the job names one."""
    job, layout, bases = work.job[0], work.layout, work.layout.bases
    slot, sibling, counted = job["slot"], job["sibling"], job["counted"]
    leaf = work.leaves[slot]
    size = taught_rows(work, slot, hand) if first < end and not counted else 0
    for which in (slot, sibling if sibling >= 0 else slot):
        work.cuts[each, which]["gain"] = 0.0
    for band in range(first, end):
        inputs, counts = (
            (layout.bands[band, 0], layout.bands[band + 1, 0]),
            work.counts[hand, band if counted else 0],
        )
        cells = slice(bases[inputs[0]], bases[inputs[1]])
        if counted:
            for other in range(len(work.board)):
                theirs = work.counts[other, band, : cells.stop - cells.start]
                for at in range(theirs.size if counted >> other & 1 and other != hand else 0):
                    counts[at], theirs[at] = counts[at] + theirs[at], 0
        else:
            count(layout, band, work.rows[hand], size, work.amounts, counts)
            unpair(layout, band, work.binned.sizes, counts)
        fill_usual(layout, band, leaf["total"], counts)
        sums = work.sums[leaf["home"], cells] if leaf["home"] >= 0 else work.counts[hand, -1]
        rest = work.sums[work.leaves[sibling]["home"], cells] if sibling >= 0 else sums[:0]
        for j in range(inputs[0], inputs[1]):
            accumulate(counts, bases[j] - cells.start, bases[j + 1] - cells.start, sums, rest)
        for which, own in ((slot, sums), (sibling, rest)):
            if which >= 0 and work.leaves[which]["least"]:
                choose(
                    work.binned,
                    bases,
                    inputs,
                    work.rules.input_share,
                    own,
                    work.leaves[which],
                    work.cuts[each, which],
                    work.ranks[hand],
                )


@inlined
def _sample(weights: Floats, work: Work, words: slice, spare: Ints) -> tuple[int, int]:
    """Set the amounts, and draw from the rows with a weight; return their count and total.

    Rounding is dithered, so rows far smaller than the largest still count, on average.
    """
    start, job, drawn = words.start * WORD, work.job[0], spare.view(np.uint8)
    g, h, amounts = work.slopes[0, start:], work.slopes[1, start:], work.amounts[start:]
    g_unit, h_unit, seed = job["g_unit"], job["h_unit"], job["seed"]
    for row in range(weights.size):
        dither = np.int32(row * 0x9E3779B1 + seed) * 2.0**-32 + 0.5
        pull = np.int32(np.floor(weights[row] * g[row] * g_unit + dither))
        amounts[row] = (signed(pull) << 32) + np.int32(weights[row] * h[row] * h_unit + dither)
    bound, count, total = signed(job["row_share"] * 2**32), 0, 0
    drawn[weights.size : weights.size + WORD] = 0
    for row in range(weights.size):
        chosen = (weights[row] > 0) & (bound == 2**32 or scramble(seed + start + row) < bound)
        drawn[row] = 1 + chosen
        count, total = count + chosen, total + (amounts[row] & -signed(chosen))
    every, taught = work.members[0, words], work.taught[words]
    for at in range(every.size):
        every[at], taught[at] = within(drawn, at * WORD, 1, 2), within(drawn, at * WORD, 2, 1)
    return count, total
