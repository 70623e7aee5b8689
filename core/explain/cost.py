"""What a model's answers cost, judged by its size, so that no result depends on a clock."""

import math

from core.learner import Model
from core.saved import Saved

_PER_INPUT = 1e-9
_PER_LEVEL = 2e-9
_PER_NUMBER = 0.06e-9
_PER_NODE = 30e-9


def answer_seconds(model: Model, inputs: int) -> float:
    """Roughly what one row of a large batch takes on one core."""
    return _seconds(model.save(), inputs, every_node=False)


def share_out_seconds(model: Model, inputs: int) -> float:
    """The same for the exact contributions of an `Additive` model."""
    return _seconds(model.save(), inputs, every_node=True)


def _seconds(saved: Saved, inputs: int, every_node: bool) -> float:
    """A tree is walked to one leaf, or to all; any other model reads each of its numbers."""
    if "roots" in saved.arrays:
        trees, nodes = saved.arrays["roots"].size, saved.arrays["column"].size
        own = _PER_NODE * nodes if every_node else _PER_LEVEL * trees * math.log2(2 * nodes / trees)
    else:
        numbers = sum(array.size for array in saved.arrays.values())
        own = _PER_INPUT * inputs + (4 * _PER_INPUT if every_node else _PER_NUMBER) * numbers
    return own + sum(_seconds(part, inputs, every_node) for part in saved.parts)
