"""The one list of algorithms. Adding one takes its folder and a line here."""

from typing import TYPE_CHECKING, Annotated, Any, Union

from pydantic import BeforeValidator, Field

from core.learner import Learner
from core.learners.blend import Blend
from core.learners.ensemble.adaboost import AdaBoost
from core.learners.ensemble.bagging import Bagging
from core.learners.ensemble.vote import Vote
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear
from core.learners.mars import Mars
from core.learners.mlp import Mlp
from core.learners.recode import Recode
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
    Blend,
    Recode,
)
"""The first is the quickest to compile."""


def _refuse_auto(given: Any) -> Any:
    if isinstance(given, dict) and given.get("algorithm") == "auto":
        raise ValueError(
            "auto is a search, not a learner, so it can only be a train job's own learner. The "
            "`learner` of a model that it made can be used anywhere"
        )
    return given


if TYPE_CHECKING:
    AnyLearner = Learner
else:
    _Tagged = Annotated[Union[LEARNERS], Field(discriminator="algorithm")]  # noqa: UP007
    AnyLearner = Annotated[_Tagged, BeforeValidator(_refuse_auto)]

for _kind in LEARNERS:
    _kind.model_rebuild()  # an ensemble's members are of the type that is complete only here
