"""The one tree of errors that users see. Each has a stable code; the service adds the status."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, Field


class FityardError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class InvalidInput(FityardError):
    """A file, a request or a table cannot be used as it is."""


class TooLarge(FityardError):
    """An input is past a stated limit."""


class CorruptModel(FityardError):
    """A saved model fails the checks that make it safe to hand to a kernel."""


class OutOfTime(FityardError):
    """A run passed its deadline."""


class Notice(BaseModel, frozen=True, title="Warning"):
    """Something the user should know about a result that was still produced."""

    code: str
    message: str
    column: str | None = Field(default=None, exclude_if=lambda column: column is None)


def nearest(name: str, known: Iterable[str], lead: str = "") -> str:
    """A sentence that suggests the known name most like `name`, or nothing if none is alike."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name[:200].casefold(), by_folded, n=1)
    if not matches:
        return ""
    found = by_folded[matches[0]]
    return f" {lead} {found!r}." if lead else f" Did you mean {found!r}?"
