"""How a client command ends when it does not succeed."""

from enum import IntEnum


class Status(IntEnum):
    """Exit codes. Scripts rely on them, and docs/cli.md lists them."""

    JOB_FAILED = 1
    USAGE = 2
    REFUSED = 3
    UNREACHABLE = 4
    NO_ACCESS = 5
    INTERRUPTED = 130


class Failure(Exception):
    """`code` is the service's own where the service gave one."""

    def __init__(self, status: Status, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail = status, code, detail


def usage(detail: str) -> Failure:
    return Failure(Status.USAGE, "usage", detail)
