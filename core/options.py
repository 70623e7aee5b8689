"""The base of everything that a user writes as JSON."""

from typing import Any

from pydantic import BaseModel, model_validator
from pydantic_core import PydanticCustomError

from core.errors import nearest


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A misspelt field is refused with the nearest known name, never silently ignored."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given if isinstance(given, dict) else ():
            if name not in known and name not in cls.model_fields:
                hint = nearest(name, known) or f" The fields are {', '.join(known)}."
                raise PydanticCustomError(
                    "unknown_field", "{text}", {"text": f"{name[:100]!r} is not a field.{hint}"}
                )
        return given
