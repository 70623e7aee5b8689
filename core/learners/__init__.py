"""The one list of algorithms. Adding one takes its folder and a line here."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field

from core.learner import Learner
from core.learners.ensemble.adaboost import AdaBoost
from core.learners.ensemble.bagging import Bagging
from core.learners.ensemble.vote import Vote
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear
from core.learners.mars import Mars
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.learners.tree.c45 import C45, Id3
from core.learners.tree.cart import Cart
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt

LEARNERS: tuple[type[Learner], ...] = (
    C45,
    Gbdt,
    Forest,
    Cart,
    Id3,
    Mlp,
    Svm,
    Mars,
    Lda,
    Linear,
    Bagging,
    AdaBoost,
    Vote,
)
"""A job that names no learner gets the first one here that can do its task."""

if TYPE_CHECKING:
    AnyLearner = Learner
else:
    AnyLearner = Annotated[Union[LEARNERS], Field(discriminator="algorithm")]  # noqa: UP007

for _kind in LEARNERS:
    _kind.model_rebuild()  # an ensemble's members are of the type that is complete only here
