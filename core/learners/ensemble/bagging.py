"""Bagging: Breiman (1996), Bagging predictors."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.data import Data, Shape, Task
from core.learner import Learner, Model
from core.learners.ensemble.committee import Committee, add_answers
from core.learners.ensemble.in_order import InOrder
from core.learners.ensemble.nesting import OverBase
from core.learners.ensemble.out_of_bag import (
    bootstrap_counts,
    left_out,
    out_of_bag_error,
    saved_error,
    verdicts,
)
from core.learners.tree.cart import Cart
from core.run import Run
from core.saved import Saved
from core.space import Space, between


class Bagging(OverBase, frozen=True, title="bagging"):
    """Fits one learner on many bootstrap samples and joins the answers, which steadies it."""

    algorithm: Literal["bagging"] = "bagging"
    sample_size: float = Field(
        default=1.0, gt=0, le=1, description="The draws in each sample, as a share of the rows."
    )
    combine: Literal["average", "vote"] = Field(
        default="average",
        description="Average the members' values or probabilities, or count their votes for "
        "classes.",
    )

    def learners_for(self, task: Task) -> list[Learner]:
        return [self.base or Cart()]

    def conflict(self, task: Task) -> str | None:
        if task == "regression" and self.combine == "vote":
            return 'bagging votes only on classes: use "combine": "average".'
        return None

    def fit(self, data: Data, run: Run) -> Committee:
        [base] = self.learners_for(data.shape.task)
        runs = run.split([1] * self.members)
        sums, voters = np.zeros((data.rows, data.shape.outputs)), np.zeros(data.rows)

        def count(answers: tuple[Ints, Floats]) -> None:
            rows, outputs = answers
            add_answers(sums, rows, outputs, 1.0, self.combine == "vote")
            voters[rows] += 1

        out_of_bag = InOrder(count)

        def fit_member(index: int) -> Model:
            drawing, fitting = runs[index].split([0, 1])
            if 0 < index < self.members - run.threads:  # the last may use threads that fall idle
                fitting = replace(fitting, threads=1)
            counts = bootstrap_counts(data.weights, self.sample_size, drawing.rng())
            member = base.fit(data.reweighted(counts), fitting)
            rows = left_out(data.weights, counts)
            out_of_bag.put(
                index, (rows, member.predict(data.dense(rows)) if rows.size else sums[:0])
            )
            return member

        # The first builds the views that all share, so it has every thread to itself.
        members = [fit_member(0), *run.map(fit_member, range(1, self.members))]
        facts = {
            "out_of_bag_error": out_of_bag_error(data, verdicts(sums, voters, data.shape.classes))
        }
        weights = np.full(self.members, 1 / self.members)
        return Committee(data.shape, [base] * self.members, members, weights, self.combine, facts)

    def space(self) -> Space:
        return {"sample_size": between(0.2, 1)}

    def load(self, saved: Saved, shape: Shape) -> Committee:
        return self._load(saved, shape, self.combine, {"out_of_bag_error": saved_error(saved)})

    @classmethod
    def variants(cls) -> list[Self]:
        return [cls(members=2)]
