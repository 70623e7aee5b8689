"""What `auto` tries, in waves. Learners that err differently make the best blend."""

from dataclasses import dataclass

from core.data.data import Shape
from core.learner import Learner
from core.learners.linear.lda import Lda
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
_WIDE = 500  # inputs, from which a tree of many leaves costs too much and finds mostly noise
_MOST_PIECES = 2000  # inputs of a recoded table
_TREE_BYTES = 400_000  # roughly the most that one tree of a forest may take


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
    recodable = 0 < numbers <= _MOST_PIECES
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
        if not pieces:
            return Entry(name, base, after)
        if pieces == 1 or large:
            return Entry(name, Recode(base=base), after)
        return Entry(name, Recode(base=base, numbers="pieces", pieces=pieces), after)

    def machine(cost: float, narrowness: float) -> Svm:
        return Svm(C=cost, gamma=float(f"{narrowness / shape.inputs:.3g}"), tolerance=0.01)

    pure = classes > 2 and rows <= 20_000  # a leaf of one class takes no room for probabilities
    leaf = 1 if pure else 1 + rows * (80 + 8 * shape.outputs) // _TREE_BYTES
    steady = Gbdt(members=250, learning_rate=0.15, max_leaves=63, early_stopping=False)
    stumpy = Gbdt(members=100, learning_rate=0.15, max_leaves=4, early_stopping=False)
    narrow = Forest(min_leaf=leaf, inputs_per_split=max(shape.inputs // 16, 2))
    hinges = Mars(degree=3, max_terms=min(max(rows // 30, 11), 61))
    boosts, kernels = classes <= 100, classes <= 40 and rows <= (25_000 if classes else 10_000)
    bends = recodable and not large
    fine = {"hidden": (128, 128), "weight_decay": 0.5, "learning_rate": 0.004}
    finest = {"hidden": (128,) * 3, "weight_decay": 0.3, "learning_rate": 0.002}
    waves: list[list[tuple[object, Entry]]] = [
        [
            (classes <= 40, Entry("linear", Linear())),
            (classes > 40, Entry("lda", Lda())),
            (boosts and shape.inputs >= _WIDE, Entry("gbdt, few leaves", stumpy)),
            (boosts and large, Entry("gbdt, fixed rounds", steady)),
            (boosts, boosting("gbdt", 0.07, None, l2=2)),
            (True, network("mlp", 0, None, hidden=(128,) * 3, weight_decay=0.1, patience=15)),
            (kernels, Entry("svm", machine(10, 3))),
            (True, Entry("forest", Forest(min_leaf=leaf))),
            (recodable, network("mlp on pieces", 6, None)),
            (numbers and classes <= 10 and not large, Entry("mars", hinges)),
        ],
        [
            (metric == "mae", boosting("gbdt, absolute", 0.07, loss="absolute")),
            (True, boosting("gbdt, slow", 0.025, max_leaves=24, input_share=0.6, min_leaf=3, l2=1)),
            (bends, network("mlp on fine pieces", 24, "mlp on pieces", **fine)),
            (True, boosting("gbdt, shallow", 0.08, max_leaves=6, input_share=0.5, l2=1)),
            (True, boosting("gbdt, deep", 0.04, max_leaves=128, input_share=0.25, min_leaf=4)),
            (not classes and never_negative, boosting("gbdt, poisson", 0.05, loss="poisson")),
            (True, network("mlp, wide", 0, "mlp", hidden=(256, 256), learning_rate=0.003)),
            (bends, network("mlp on finest pieces", 64, "mlp on pieces", **finest)),
            (bends, network("mlp on ranks", 1, "mlp on pieces")),
            (classes, Entry("forest, narrow", narrow, "forest")),
            (kernels and rows < 5000, Entry("svm, smooth", machine(10, 0.25), "linear")),
        ],
        [
            (True, boosting("gbdt, thin", 0.05, max_leaves=16, input_share=0.1, min_leaf=3, l2=1)),
            (True, boosting("gbdt, greedy", 0.05, max_leaves=16, input_share=0.9, row_share=0.6)),
            (classes, Entry("svm, narrow", machine(10, 6), "svm")),
            (numbers, Entry("svm on ranks", Recode(base=machine(2, 1)), "svm")),
        ],
    ]
    return [[entry for suits, entry in wave if suits] for wave in waves]
