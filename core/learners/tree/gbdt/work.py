"""The memory that boosted trees are grown in, and how it is divided among threads."""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Floats, Ints, aligned
from core.compiled import crew
from core.data.binned import MAX_BINS, Binned
from core.learners.tree.gbdt.layout import Layout
from core.learners.tree.gbdt.members import WORD
from core.learners.tree.gbdt.search import CUT, LEAF
from core.learners.tree.splitting import Sapling

_WORTH_SHARING = 2000  # rows; a pass over fewer is done before another core has fetched them
_MOST_PARTS = 16
_CACHED = 1 << 17  # cells: a megabyte
_JOB = np.dtype(
    [(name, "i8") for name in ("kind", "slot", "sibling", "counted", "leaves", "output", "seed")]
    + [(name, "f8") for name in ("g_unit", "h_unit", "row_share")]
)
_FOUND = np.dtype([("sums", "f8", 3), ("weights", "f8", 2), ("rows", "i8", 2), ("total", "i8")])


class Rules(NamedTuple):
    learning_rate: float
    min_leaf: float
    l2: float
    row_share: float
    input_share: float
    weighted: bool
    """Whether any weight is neither 0 nor 1."""


class Work(NamedTuple):
    """A job comes in parts, and a `hand` is a thread that does some. The leader's is 0."""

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
    """`[hand]`: room to put categories in order."""
    board: Ints
    job: Array
    """One record: what the parts are to do now, for the leaf in `slot` and its `sibling`.
    `counted` has a bit for each hand that holds counts of its rows already."""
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
        """Room for so many `trees` at a time."""
        (inputs, rows), tree = view.by_input.shape, Sapling.empty(view, trees * leaves)
        cells, bands = int(layout.bases[-1]), len(layout.bands) - 1
        shards = 1 if rows < 4 * _WORTH_SHARING else 2 if rows < 250_000 else 8
        parts = min(threads, max(shards, bands), _MOST_PARTS)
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
