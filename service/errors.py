"""The errors that only the service raises, and the status that each kind of error gets."""

from core.errors import CorruptModel, FityardError, InvalidInput, OutOfTime, TooLarge


class NotFound(FityardError):
    """No such thing is stored."""


class Conflict(FityardError):
    """The request is sound, but not while things stand as they do."""


class Unauthorized(FityardError):
    """The API key is missing or wrong."""


class Forbidden(FityardError):
    """The request may have been sent by a foreign web page."""


class Busy(FityardError):
    """The queue is full. The same request may be accepted later."""


class Crashed(FityardError):
    """A child process died or met a fault of ours. Trying again may work."""


class Unavailable(Crashed):
    """The database does not answer, or cannot write."""


def unavailable() -> Unavailable:
    return Unavailable(
        "database_unavailable", "The database does not answer, or is full. Try again shortly."
    )


class CannotStart(FityardError):
    """The operator must change something before the service can run."""


STATUS: dict[type[FityardError], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    InvalidInput: 422,
    CorruptModel: 422,
    OutOfTime: 422,
    Busy: 429,
    Crashed: 500,
    Unavailable: 503,
}
