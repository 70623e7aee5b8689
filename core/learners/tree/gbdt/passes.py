"""The passes that grow a boosted tree, in parts that threads can share.

A pass over rows goes shard by shard, and a search band by band. The table alone decides both,
so the model does not depend on which thread does them.
"""

import numpy as np

from core.arrays import Floats, Ints
from core.compiled import crew, inlined, kernel, pasted, signed, step
from core.learners.tree.gbdt.cells import accumulate
from core.learners.tree.gbdt.layout import count, fill_usual
from core.learners.tree.gbdt.losses import Goal, derivatives
from core.learners.tree.gbdt.members import WORD, divide, listed, mark, within
from core.learners.tree.gbdt.search import choose
from core.learners.tree.gbdt.work import Work
from core.learners.tree.splitting import scramble

DERIVE, SAMPLE, COUNT, SEARCH, PARTITION, SCORE = range(6)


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
    """Do one part of each job, until the crew is dismissed."""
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


@inlined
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
        elif kind == PARTITION:
            bins = work.binned.by_input[work.tree.column[work.leaves[slot]["node"]]]
            mark(bins, work.tree.sides, members[slot], words, members[sibling], rows)
            sizes = divide(members[slot, words], members[sibling, words], work.taught[words])
            found["rows"][0], found["rows"][1] = sizes
        else:
            scores = goal.scores[job["output"]]
            for leaf in range(job["leaves"]):
                change = work.values[work.leaves[leaf]["node"], 0]
                for at in range(listed(members[leaf], members[leaf], words, rows)):
                    scores[rows[at]] += change
        for side in range(1 if kind == SAMPLE else 2 if kind == PARTITION else 0):
            weight, own = float(found["rows"][side]), members[sibling if side else slot]
            if work.rules.weighted:
                weight = 0.0
                for at in range(listed(own, work.taught, words, rows)):
                    weight += goal.weights[rows[at]]
            found["weights"][side] = weight


@pasted
def _search(work: Work, first: int, end: int, each: int, hand: int) -> None:
    """Find a leaf's best cut in some bands, and that of its sibling if the job names one."""
    job, layout, bases = work.job[0], work.layout, work.layout.bases
    slot, sibling, counted = job["slot"], job["sibling"], job["counted"]
    leaves, cuts, ranks = work.leaves, work.cuts[each], work.ranks[hand]
    size = taught_rows(work, slot, hand) if first < end and not counted else 0
    cuts[slot]["gain"] = cuts[sibling if sibling >= 0 else slot]["gain"] = 0.0
    for band in range(first, end):
        inputs = layout.bands[band, 0], layout.bands[band + 1, 0]
        cells, home = slice(bases[inputs[0]], bases[inputs[1]]), leaves[slot]["home"]
        counts = work.counts[hand, band if counted else 0]
        if not counted:
            count(layout, band, work.rows[hand], size, work.amounts, counts)
        for other in range(len(work.board)):
            if counted >> other & 1 and other != hand:
                theirs = work.counts[other, band]
                for at in range(cells.stop - cells.start):
                    counts[at], theirs[at] = counts[at] + theirs[at], 0
        fill_usual(layout, band, leaves[slot]["total"], counts)
        sums = work.sums[home, cells] if home >= 0 else work.counts[hand, -1]
        rest = work.sums[leaves[sibling]["home"], cells] if sibling >= 0 else sums[:0]
        for j in range(inputs[0], inputs[1]):
            accumulate(counts, bases[j] - cells.start, bases[j + 1] - cells.start, sums, rest)
        for which, own in ((slot, sums), (sibling, rest)):
            if which >= 0 and leaves[which]["least"]:
                choose(work.binned, bases, inputs, own, leaves[which], cuts[which], ranks)


@pasted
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
