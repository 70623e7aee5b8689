"""The parameters of `svm`, and the rules that tie them together."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from core.learner import Learner
from core.learners.svm.kernels import Kernel

MAX_DEGREE = 10
MAX_GAMMA = 1e9

_MOST_EXACT_WORK = 1e13  # rows² · (inputs + 10): minutes for an exact fit with its calibration


class Settings(Learner, frozen=True, serialize_by_alias=True):
    algorithm: Literal["svm"] = "svm"
    kernel: Literal["rbf", "linear", "poly"] = Field(
        default="rbf",
        description="`rbf` is exp(-gamma·|x - z|²), and `poly` is (gamma·<x, z> + coef0)^degree. "
        "Left out, it is `linear` with a `basis`, and `poly` with a `degree` or `coef0`.",
    )
    C: float | None = Field(
        default=None,
        ge=1e-6,
        le=1e6,
        description="The cost of a unit of error: higher fits the rows more closely. Default: 1.",
    )
    lambda_: float | None = Field(
        default=None,
        alias="lambda",
        ge=5e-7,
        le=5e5,
        description="Instead of `C`: minimise the summed loss plus lambda·|w|². C = 1/(2·lambda).",
    )
    hard_margin: bool = Field(
        default=False, description="Allow no error; the job fails if the rows are not separable."
    )
    gamma: float | None = Field(
        default=None,
        gt=0,
        le=MAX_GAMMA,
        description="The scale of `rbf` and `poly`. Default: 1/inputs, a category counting once; "
        "1 where `degree` is `auto`.",
    )
    sigma: Annotated[float, Field(ge=1e-4, le=1e6)] | Literal["auto"] | None = Field(
        default=None,
        description="Instead of `gamma`: the width of `rbf`, in deviations. gamma = 1/(2·sigma²). "
        "`auto` picks it on held-out rows.",
    )
    degree: Annotated[int, Field(ge=1, le=MAX_DEGREE)] | Literal["auto"] | None = Field(
        default=None,
        description="Of `poly` or of a `basis`. Default: 3. For `poly`, `auto` raises it from 1 "
        "until the margin stops growing.",
    )
    coef0: float | None = Field(
        default=None, ge=0, le=1000, description="Of `poly`; 0 makes it homogeneous. Default: 1."
    )
    basis: Literal["polynomial", "spline"] | None = Field(
        default=None, description="Expand the numbers into these terms, under a linear machine."
    )
    knots: int = Field(
        default=5, ge=2, le=100, description="Of a spline basis, at quantiles, the ends included."
    )
    epsilon: float = Field(
        default=0.1,
        ge=0,
        le=10,
        description="Regression: errors within this share of the target's deviation cost nothing.",
    )
    probability: bool = Field(
        default=True,
        description="Calibrate probabilities on held-out rows. Without, up to five "
        "further fits are saved, and the chosen class gets probability 1.",
    )
    approximation: Literal["auto", "none", "nystrom"] = Field(
        default="auto",
        description="`nystrom` replaces the kernel by a low-rank one. `auto` does so only where an "
        "exact fit would take minutes: from about half a million rows.",
    )
    landmarks: int = Field(
        default=1024, ge=1, le=2048, description="How many rows span the low-rank kernel."
    )
    tolerance: float = Field(
        default=1e-3,
        ge=1e-6,
        le=0.1,
        description="SMO stops when no pair of rows violates optimality by more; coordinate "
        "descent must bring its objective within this share of the optimum.",
    )
    max_passes: int = Field(
        default=1000,
        ge=1,
        le=1_000_000,
        description="A machine stops, with a warning, after this many steps for each row. A small "
        "table counts as 10,000 rows.",
    )

    @field_validator("sigma", "degree", mode="wrap")
    @classmethod
    def _number_or_auto(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """One message, rather than one for each side of the union."""
        try:
            return validate(given)
        except ValidationError as error:
            wanted = error.errors()[0]["msg"]
            raise ValueError(f"{wanted} (or 'auto'), but is {given!r:.50}") from None

    @model_validator(mode="before")
    @classmethod
    def _imply_kernel(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for name, kernel in (("basis", "linear"), ("degree", "poly"), ("coef0", "poly")):
                if given.get(name) is not None:
                    return {"kernel": kernel} | given
        return given

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        linear, poly = self.kernel == "linear", self.kernel == "poly"
        conflicts = {
            "hard_margin allows no error, so it takes neither C nor lambda": self.hard_margin
            and (self.C or self.lambda_),
            "C and lambda disagree: give one": _differ(self.C, self._implied_cost),
            "gamma and sigma disagree: give one": _differ(self.gamma, self._implied_gamma)
            or (self.gamma and self.sigma == "auto"),
            "gamma needs the kernel 'rbf' or 'poly'": self.gamma and linear,
            "sigma needs the kernel 'rbf'": self.sigma and self.kernel != "rbf",
            "coef0 needs the kernel 'poly'": self.coef0 is not None and not poly,
            "degree 'auto' needs the kernel 'poly' and no basis": self.degree == "auto"
            and not poly,
            "degree needs the kernel 'poly', or a basis": self.degree and not (poly or self.basis),
            "basis needs the kernel 'linear'": self.basis and not linear,
            "approximation 'nystrom' needs the kernel 'rbf' or 'poly', and a soft margin": (
                self.approximation == "nystrom" and (linear or self.hard_margin)
            ),
        }
        for text, found in conflicts.items():
            if found:
                raise ValueError(text)
        return self

    @property
    def _implied_cost(self) -> float | None:
        return self.lambda_ and 1 / (2 * self.lambda_)

    @property
    def _implied_gamma(self) -> float | None:
        return 1 / (2 * self.sigma**2) if isinstance(self.sigma, float) else None

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def filled(self, rows: int, inputs: int) -> Self:
        """With every default that applies written in, for a table of this size."""
        linear, poly = self.kernel == "linear", self.kernel == "poly"
        large = rows**2 * (inputs + 10) > _MOST_EXACT_WORK and not (linear or self.hard_margin)
        by_size = "nystrom" if large else "none"
        # With a small gamma, a higher degree adds terms almost for free, and would always win.
        gamma = 1.0 if self.degree == "auto" else 1 / inputs
        return self.changed(
            C=None if self.hard_margin else self.C or self._implied_cost or 1.0,
            gamma=None if linear else self.gamma or self._implied_gamma or gamma,
            degree=self.degree or (3 if poly or self.basis else None),
            coef0=1.0 if poly and self.coef0 is None else self.coef0,
            approximation=by_size if self.approximation == "auto" else self.approximation,
        )

    @property
    def power(self) -> int:
        """The degree of filled settings; zero where none applies."""
        return self.degree if isinstance(self.degree, int) else 0

    @property
    def knots_in_use(self) -> int:
        return self.knots if self.basis == "spline" else 0

    @property
    def function(self) -> Kernel:
        """The `rbf` or `poly` kernel of filled settings."""
        return Kernel(self.power, self.gamma or 0.0, self.coef0 or 0.0)


def _differ(given: float | None, implied: float | None) -> bool:
    return bool(given and implied and not math.isclose(given, implied))
