"""The values that `tune` may give a learner's parameters."""

import math
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from core.options import Options


class Range(Options, frozen=True):
    """The numbers from `low` to `high`: whole ones, if the parameter takes no others."""

    low: float = Field(ge=-1e15, le=1e15, description="The least value.")
    high: float = Field(ge=-1e15, le=1e15, description="The greatest value.")
    log: bool | None = Field(
        default=None,
        description="Draw evenly on a logarithmic scale. By default, if `low` is above 0 and "
        "`high` is at least ten times it.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) is above high ({self.high:g})")
        if self.log and self.low <= 0:
            raise ValueError("A logarithmic range needs low above 0")
        return self

    def at(self, share: float) -> float:
        """The value so far along the range, to three significant digits of its width."""
        if 0 < 10 * self.low <= self.high if self.log is None else self.log:
            value = self.low ** (1 - share) * self.high**share
        else:
            value = self.low + share * (self.high - self.low)
        size = min(abs(value), self.high - self.low) or 1.0
        return min(max(round(value, 2 - math.floor(math.log10(size))), self.low), self.high)


Choices = Annotated[list[Any], Field(min_length=1, max_length=100)]
Space = dict[
    str,
    Annotated[
        Annotated[Range, Tag("range")] | Annotated[Choices, Tag("choices")],
        Discriminator(lambda given: "range" if isinstance(given, dict | Range) else "choices"),
    ],
]


def between(low: float, high: float) -> Range:
    return Range(low=low, high=high)
