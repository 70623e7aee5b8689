"""What `auto` tries, in waves. Learners that err differently make the best blend."""

from dataclasses import dataclass

from core.data.data import Shape
from core.learner import Learner
from core.learners.linear.regression import Linear
from core.learners.mars import Mars
from core.learners.mlp import Mlp
from core.learners.recode import Recode
from core.learners.svm import Svm
from core.learners.tree.cart import Cart
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt

LAST_RESORT = Cart(max_depth=4)
"""For when nothing else has finished in time."""

_LARGE = 150_000  # rows, from which a fit that runs until it converges may never see them all
_MOST_PIECES = 2000  # inputs of a recoded table
_FOREST_LEAVES = 3000  # roughly, in a tree of a regression, which keeps the model small


@dataclass(frozen=True)
class Entry:
    name: str
    learner: Learner
    after: str | None = None
    """Tried only if this earlier entry did well."""


def portfolio(
    shape: Shape, rows: int, never_negative: bool = True, metric: str = ""
) -> list[list[Entry]]:
    """The first wave has one of each family, the safest first; later ones vary what did well."""
    numbers, classes, large = shape.categories.count(0), shape.classes, rows > _LARGE
    pace = 1 + (classes > 4) + (classes > 15)  # a round of boosting grows a tree for each class

    def boosting(name: str, rate: float, after: str | None = "gbdt", **rest: object) -> Entry:
        rate = round(rate * pace * (3 if large else 1), 3)
        patience = min(max(round(2.5 / rate), 15), 100)
        given = {"learning_rate": rate, "patience": patience, "members": 3000} | rest
        return Entry(name, Gbdt.model_validate(given), after)

    def network(name: str, pieces: int, after: str | None, **given: object) -> Entry:
        quick = {"max_epochs": 12, "patience": 4} if large else {}
        base = Mlp.model_validate(given | quick)
        pieces = min(pieces, _MOST_PIECES // max(numbers, 1))
        if not (pieces and numbers):
            return Entry(name, base, after)
        if pieces == 1 or large:
            return Entry(name, Recode(base=base), after)
        return Entry(name, Recode(base=base, numbers="pieces", pieces=pieces), after)

    def machine(cost: float, narrowness: float) -> Svm:
        return Svm(C=cost, gamma=float(f"{narrowness / shape.inputs:.3g}"), tolerance=0.01)

    leaf = 1 + rows // (20_000 if classes else _FOREST_LEAVES)
    steady = Gbdt(members=250, learning_rate=0.15, max_leaves=63, early_stopping=False)
    narrow = Forest(members=150, min_leaf=leaf, inputs_per_split=max(shape.inputs // 16, 2))
    hinges = Mars(degree=3, max_terms=min(max(rows // 30, 11), 61))
    boosts, pairs = classes <= 100, classes <= 40
    waves = [
        [
            (True, Entry("linear", Linear())),
            (boosts and large, Entry("gbdt, fixed rounds", steady)),
            (boosts, boosting("gbdt", 0.07, None, l2=2)),
            (True, network("mlp", 0, None, hidden=(128,) * 3, weight_decay=0.1, patience=15)),
            (pairs and not large, Entry("svm", machine(10, 3))),
            (True, Entry("forest", Forest(min_leaf=leaf))),
            (numbers, network("mlp on pieces", 6, None)),
            (numbers and classes <= 10 and not large, Entry("mars", hinges)),
        ],
        [
            (metric == "mae", boosting("gbdt, absolute", 0.07, loss="absolute")),
            (True, network("mlp, wide", 0, "mlp", hidden=(256, 256), learning_rate=0.003)),
            (True, boosting("gbdt, slow", 0.025, max_leaves=24, input_share=0.6, min_leaf=3, l2=1)),
            (
                numbers and not large,
                network(
                    "mlp on fine pieces",
                    24,
                    "mlp on pieces",
                    hidden=(128, 128),
                    weight_decay=0.5,
                    learning_rate=0.004,
                ),
            ),
            (True, boosting("gbdt, shallow", 0.08, max_leaves=6, input_share=0.5, l2=1)),
            (True, boosting("gbdt, deep", 0.04, max_leaves=128, input_share=0.25, min_leaf=4)),
            (
                numbers and not large,
                network(
                    "mlp on finest pieces",
                    64,
                    "mlp on pieces",
                    hidden=(128,) * 3,
                    weight_decay=0.3,
                    learning_rate=0.002,
                ),
            ),
            (classes, Entry("forest, narrow", narrow, "forest")),
            (rows < 5000, Entry("svm, smooth", machine(10, 0.25), "linear" if pairs else "svm")),
            (numbers and not large, network("mlp on ranks", 1, "mlp on pieces")),
            (not classes and never_negative, boosting("gbdt, poisson", 0.05, loss="poisson")),
        ],
        [
            (True, boosting("gbdt, thin", 0.05, max_leaves=16, input_share=0.1, min_leaf=3, l2=1)),
            (True, boosting("gbdt, greedy", 0.05, max_leaves=16, input_share=0.9, row_share=0.6)),
            (classes, Entry("svm, narrow", machine(10, 6), "svm")),
            (numbers, Entry("svm on ranks", Recode(base=machine(2, 1)), "svm")),
        ],
    ]
    return [[entry for suits, entry in wave if suits] for wave in waves]
