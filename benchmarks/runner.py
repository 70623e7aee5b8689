"""Running one suite: a module of `benchmarks.suites`, whose `run` prints and yields verdicts."""

import importlib
import io
import platform
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from importlib.metadata import version

import psutil

from benchmarks.page import Verdict


class _Echo(io.StringIO):
    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


def run_suite(name: str, options: Namespace) -> tuple[str, list[Verdict]]:
    with redirect_stdout(_Echo()) as printed:
        verdicts = list(importlib.import_module(f"benchmarks.suites.{name}").run(options) or [])
    return printed.getvalue(), verdicts


def machine(threads: int) -> str:
    import scipy.linalg  # noqa: F401 (loads the BLAS that is then asked for its kernel)
    from llvmlite.binding import get_host_cpu_name
    from threadpoolctl import threadpool_info

    blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    return (
        f"Hardware: {threads} threads of a `{get_host_cpu_name()}` processor and "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; BLAS kernel {', '.join(sorted(blas))}. "
        f"Python {platform.python_version()}, Numba {version('numba')}, "
        f"scikit-learn {version('scikit-learn')}."
    )
