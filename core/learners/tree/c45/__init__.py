"""C4.5 and ID3: multiway trees chosen by entropy.

Quinlan (1986), Induction of decision trees; Quinlan (1993), C4.5: Programs for Machine
Learning. Where the book leaves room, `c45` does as Weka's J48 does, tolerances included.
"""

from typing import ClassVar, Literal

from pydantic import Field

from core.data.binned import as_categories, binned_view
from core.data.data import Data, Shape, Task
from core.data.sorted import sorted_view
from core.learner import Learner
from core.learners.tree.c45.choose import rules_for
from core.learners.tree.c45.grow import grow
from core.learners.tree.c45.prune import collapse, finish
from core.learners.tree.model import Tree
from core.run import Run
from core.saved import Saved
from core.space import Space, between


class _EntropyTree(Learner, frozen=True):
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)

    def load(self, saved: Saved, shape: Shape) -> Tree:
        return Tree.load(saved, shape)


class C45(_EntropyTree, frozen=True, title="c45"):
    """C4.5: a decision tree that a person can read, chosen by gain ratio and then pruned."""

    algorithm: Literal["c45"] = "c45"
    confidence: float = Field(
        default=0.25, ge=1e-6, le=0.5, description="Pruning's confidence level: lower prunes more."
    )
    min_leaf: int = Field(
        default=2,
        ge=1,
        le=1_000_000_000,
        description="A test must send at least this many rows down each of two branches.",
    )
    prune: bool = Field(default=True, description="Whether to prune the grown tree.")

    def space(self) -> Space:
        return {"confidence": between(0.001, 0.5), "min_leaf": between(1, 50)}

    def fit(self, data: Data, run: Run) -> Tree:
        growing, pruning = run.split([4, 1])
        view = sorted_view(data, run)
        rules = rules_for(data, view, self.min_leaf, by_ratio=True)
        tests = collapse(grow(view, rules, data, growing))
        nodes = finish(tests, view, data, self.confidence if self.prune else None)
        pruning.report(1.0)
        return nodes.tree()


class Id3(_EntropyTree, frozen=True, title="id3"):
    """ID3: a decision tree chosen by information gain and not pruned. Numbers are binned."""

    algorithm: Literal["id3"] = "id3"
    bins: int = Field(
        default=5, ge=2, le=255, description="How many intervals a number column is cut into."
    )

    def space(self) -> Space:
        return {"bins": between(2, 32)}

    def fit(self, data: Data, run: Run) -> Tree:
        binned = as_categories(data, run, self.bins)
        view = sorted_view(binned, run)
        rules = rules_for(binned, view, min_leaf=1, by_ratio=False)
        nodes = finish(grow(view, rules, binned, run), view, binned, confidence=None)
        nodes.unbin(binned_view(data, run, self.bins))
        return nodes.tree()
