"""The one list of algorithms. Adding one takes its folder and a line here."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field

from core.learner import Learner
from core.learners.tree.c45 import C45, Id3

LEARNERS: tuple[type[Learner], ...] = (
    C45,
    Id3,
)
"""A job that names no learner gets the first one here that can do its task."""

if TYPE_CHECKING:
    AnyLearner = Learner
else:
    AnyLearner = Annotated[Union[LEARNERS], Field(discriminator="algorithm")]  # noqa: UP007
