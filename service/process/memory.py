"""What a child holds between tasks, and giving it back."""

import ctypes
import gc
from typing import Any

import psutil
import pyarrow as pa

kept: dict[str, Any] = {}
"""What the next task may need again. It may be dropped between any two."""


def held() -> int:
    return psutil.Process().memory_info().rss


def give_back() -> None:
    """Allocators keep freed memory for reuse, which is right only while work goes on."""
    kept.clear()
    gc.collect()
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc's
        trim(0)
