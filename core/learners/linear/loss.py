"""A linear model's loss, with its slope and curvature, from one pass over the rows."""

from typing import NamedTuple

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.compiled import kernel, reduction, step
from core.compiled.doubles import exp, log
from core.data.pieces import in_pieces
from core.learners.linear.block import Block, add_gram, add_sums, times
from core.learners.linear.design import Design, Source, fill
from core.run import Run

SLOPE_ONLY, DIAGONAL, WHOLE = range(3)
"""How much of the curvature is wanted."""

_BLOCK_CELLS = 1 << 16  # few enough to stay in cache
_WIDEST_REMADE = 128
"""More columns are slow to read a few rows at a time, so an iterative solver keeps its blocks."""
_LEAST_WORK, _MOST_WORK = 1e6, 5e8  # products worth a thread; and between reports
_MOST_TASKS = 8


class Targets(NamedTuple):
    y: Floats
    """Each row's value, or its class; if empty, the target is zero."""
    weights: Floats
    classes: Floats
    """The class whose indicator each output has as its target. Empty for values."""
    logistic: bool
    """Log loss after softmax, where a lone output stands against a zero. Else squared error."""


class Sums(NamedTuple):
    loss: Floats
    """One number, and only for log loss."""
    slope: Floats
    """`[output, column]`."""
    curvature: Floats
    """`[output, 1 or column, column]`: the diagonal, or the lower triangle, of each output's own
    block of the Hessian. Under squared error all outputs share one."""


class _Blocks(NamedTuple):
    size: int
    """Rows in each."""
    made: Bools
    """By block, if they are kept; else empty, as the next two are."""
    dense: Floats
    codes: Ints


class Loss:
    def __init__(self, design: Design, targets: Targets, run: Run, again: bool = True) -> None:
        """`again` says that there will be many passes."""
        self.source, self.targets, self.run = design.source, targets, run
        rows, dense = self.source.columns.rows, self.source.dense
        # An odd count of cache lines, or all columns would compete for the same few places.
        size = 32 * (min(_BLOCK_CELLS // 32 // (dense + 4 * len(targets.classes)), 15) | 1)
        self.count = -(-rows // size)
        kept = self.count if again and dense > _WIDEST_REMADE else 0
        codes = np.empty((kept, size * self.source.categories), np.uint32)
        self.blocks = _Blocks(size, np.zeros(kept, np.bool_), np.empty((kept, size * dense)), codes)

    def at(self, coefficients: Floats, curved: int = SLOPE_ONLY) -> Sums:
        """Added up in an order that no thread count changes."""
        source, (outputs, width), count = self.source, coefficients.shape, self.count
        grams = (outputs if self.targets.logistic else 1) * bool(curved)
        lines, cells = width if curved == WHOLE else 1, source.dense + 4 * source.categories
        work = self.blocks.size * (cells + 8) * (outputs + 2 + grams * min(lines, cells) / 4)
        room = source.columns.rows * cells / ((outputs + grams * lines) * width)  # in tables' worth
        tasks = int(min(count * work / _LEAST_WORK, max(room / 4, 2), _MOST_TASKS)) // 2 * 2 or 1

        def add_up(task: slice) -> Sums:
            sums = Sums(np.zeros(1), np.zeros((outputs, width)), np.zeros((grams, lines, width)))
            for start in range(task.start, task.stop, stride := int(_MOST_WORK / work) + 1):
                span = start, min(start + stride, task.stop)
                _add_blocks(source, self.targets, self.blocks, span, coefficients, curved, sums)
                self.run.report(0)
            return sums

        total, *rest = in_pieces(add_up, count, -(-count // tasks), self.run)
        for sums in rest:
            for whole, part in zip(total, sums, strict=True):
                whole += part
        return total


@kernel
def _add_blocks(
    source: Source,
    targets: Targets,
    blocks: _Blocks,
    span: tuple[int, int],
    at: Floats,
    curved: int,
    sums: Sums,
) -> None:
    outputs, columns, categories, size = len(at), source.dense, source.categories, blocks.size
    room = min(size, source.columns.rows)
    numbers, codes = np.empty(columns * room), np.empty(categories * room, np.uint32)
    scratch, lines = np.empty(columns * room * bool(curved)), np.empty(2 * outputs * room)
    for index in range(*span):
        first, kept = index * size, blocks.made.size > 0
        rows = min(size, source.columns.rows - first)
        if kept:
            numbers, codes = blocks.dense[index], blocks.codes[index]
        coded = codes[: categories * rows].reshape(categories, rows)
        block = Block(_matrix(numbers, columns, rows), coded)
        answers, bends = (
            _matrix(lines, outputs, rows),
            _matrix(lines[outputs * room :], outputs, rows),
        )
        y, weights = targets.y[first : first + rows], targets.weights[first : first + rows]
        if not (kept and blocks.made[index]):
            fill(source, first, block)
        if kept:
            blocks.made[index] = True
        times(block, at, answers)
        if targets.logistic:
            sums.loss[0] += _log_loss(answers, y, targets.classes, weights)
        for output in range(len(sums.curvature)):
            for row in range(rows):
                share = answers[output, row]
                bend = share * (1 - share) + 1e-10 if targets.logistic else 1.0
                bends[output, row] = bend * weights[row]
        _weigh_errors(answers, y, targets.classes, weights)
        add_sums(block, answers, sums.slope)
        if curved == WHOLE:
            for output in range(len(sums.curvature)):
                add_gram(
                    block, bends[output], sums.curvature[output], _matrix(scratch, columns, rows)
                )
        elif curved == DIAGONAL:
            for cell in range(columns * rows):
                scratch[cell] = numbers[cell] * numbers[cell]
            squares, count = Block(_matrix(scratch, columns, rows), coded), len(sums.curvature)
            add_sums(squares, bends[:count], sums.curvature.reshape(count, at.shape[1]))


@kernel
def _matrix(cells: Floats, lines: int, rows: int) -> Floats:
    return cells[: lines * rows].reshape(lines, rows)


@step
def _weigh_errors(answers: Floats, y: Floats, classes: Floats, weights: Floats) -> None:
    for output in range(len(answers)):
        line, own = answers[output], classes[output] if classes.size else 0.0
        for row in range(y.size):
            line[row] -= y[row] == own if classes.size else y[row]
        for row in range(line.size):
            line[row] *= weights[row]


@reduction
def _log_loss(scores: Floats, y: Floats, classes: Floats, weights: Floats) -> float:
    """Also turns the scores into probabilities."""
    loss, lone = 0.0, len(scores) == 1
    for output in range(len(scores)):
        line, own = scores[output], classes[output]
        for row in range(y.size):
            loss -= weights[row] * line[row] * (y[row] == own)
    tops, totals = softmax(scores, 0.0 if lone else -np.inf)
    for row in range(y.size):
        loss += weights[row] * (tops[row] + log(totals[row]))
    return loss


@kernel
def softmax(scores: Floats, other: float) -> tuple[Floats, Floats]:
    """Of `[output, row]`, in place, beside one `other` score, which may be minus infinity.

    Returns each row's top score, and its total of e^(score - top).
    """
    rows = scores.shape[1]
    tops, totals, shares = np.empty(rows), np.empty(rows), np.empty(rows)
    for row in range(rows):
        tops[row] = other
    for output in range(len(scores)):
        line = scores[output]
        for row in range(rows):
            score, top = line[row], tops[row]
            tops[row] = score if score > top else top
    for row in range(rows):
        totals[row] = exp(other - tops[row])
    for output in range(len(scores)):
        line = scores[output]
        for row in range(rows):
            gap = line[row] - tops[row]
            line[row] = exp(gap if gap < 0 else 0.0)  # so even between infinities
            totals[row] += line[row]
    for row in range(rows):
        shares[row] = 1 / totals[row]
    for output in range(len(scores)):
        line = scores[output]
        for row in range(rows):
            line[row] *= shares[row]
    return tops, totals
