"""The cores and the memory that this process may use, within its container's limits."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_ROOT = Path("/")


def cores(root: Path = _ROOT) -> int:
    """A quota is rounded down: threads that outrun it are all paused together."""
    counts = [len(psutil.Process().cpu_affinity()) if psutil.LINUX else psutil.cpu_count() or 1]
    for folder in _groups(root, "cpu"):
        found = _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(found) == 2:
            counts.append(max(found[0] // found[1], 1))
    return min(counts)


def memory(root: Path = _ROOT) -> int:
    limits = [psutil.virtual_memory().total]
    for folder in _groups(root, "memory"):
        limits += _numbers(folder, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def memory_for_work() -> int:
    """The rest is left to the API, the database and the system."""
    return memory() * 3 // 4


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup, of version 1 or 2, and all above it, whose limits bind it too.

    In a container, the mount's top is the container's own group, whatever the path says.
    """
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount = root / "sys/fs/cgroup" / (controllers and controller)
                own = PurePosixPath(path.lstrip("/"))
                yield from (mount / each for each in (own, *own.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """Those in the files that exist. No limit is written as `max` or -1, and is left out."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
