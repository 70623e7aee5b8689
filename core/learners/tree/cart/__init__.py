"""A binary tree for classes or numbers: Breiman, Friedman, Olshen and Stone (1984), unpruned."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from core.data.binned import binned_view
from core.data.data import Data, Shape
from core.learner import Learner, Model
from core.learners.tree.cart.grow import Rules, grow
from core.learners.tree.model import Tree
from core.learners.tree.nodes import Joiner, Lookups
from core.run import Run
from core.saved import Saved
from core.space import Space, between

NO_DEPTH_LIMIT = 2**30
MaxDepth = Annotated[
    int | None,
    Field(
        ge=1,
        le=10_000,
        description="The most tests on the way to a leaf; 1 gives a stump. Left out: no limit.",
    ),
]


class Cart(Learner, frozen=True, title="tree"):
    """One decision tree of two-way tests, chosen by Gini impurity or by squared error."""

    algorithm: Literal["tree"] = "tree"
    max_depth: MaxDepth = None
    min_leaf: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000_000,
        description="The fewest rows in a leaf. Left out: 1 for classes, 5 for regression.",
    )

    def fit(self, data: Data, run: Run) -> Tree:
        view = binned_view(data, run)
        rules = Rules(
            min_leaf=float(self._min_leaf(data.shape.outputs)),
            max_depth=self.max_depth or NO_DEPTH_LIMIT,
            tried=data.shape.inputs,
            seed=0,
            shuffled=False,
        )
        joiner = Joiner(1)
        joiner.add(grow(view, data, data.weights[np.newaxis], rules, run.report))
        return Tree(joiner.nodes(), Lookups(view.groups, view.first_group))

    def space(self) -> Space:
        return {"max_depth": between(2, 30), "min_leaf": between(1, 100)}

    def load(self, saved: Saved, shape: Shape) -> Tree:
        return Tree.load(saved, shape)

    def resolved(self, model: Model) -> Self:
        assert isinstance(model, Tree)
        return self.model_copy(update={"min_leaf": self._min_leaf(model.nodes.values.shape[1])})

    def _min_leaf(self, outputs: int) -> int:
        return self.min_leaf or (1 if outputs > 1 else 5)
