"""Time Fityard beside its peers, in one run, and print Markdown tables."""

import argparse
import importlib
import os
import pkgutil
import platform
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks import suites
from core.cache import use_cache


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--data", type=Path, help="a folder of public tables with an index.json")
    parser.add_argument("--tables", type=lambda text: text.split(","), help="only these tables")
    parser.add_argument("--peers", type=lambda text: text.split(","), help="only these peers")
    parser.add_argument("--learners", type=lambda text: text.split(","), help="only these: shapes")
    parser.add_argument("--postgres", help="a URL that may create databases, to run on it too")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=1.0, help="spent repeating each timing")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no such suite: {', '.join(unknown)}")

    use_cache(Path(os.environ.get("FITYARD_CACHE_DIR") or user_cache_path("fityard")))
    print(machine(options.threads))
    for name in options.suites or names:
        importlib.import_module(f"benchmarks.suites.{name}").run(options)


def machine(threads: int) -> str:
    import scipy.linalg  # noqa: F401 (loads the BLAS that is then asked for its kernel)
    from llvmlite.binding import get_host_cpu_name
    from threadpoolctl import threadpool_info

    blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    return (
        f"{get_host_cpu_name()}, {threads} threads, BLAS kernel {', '.join(blas)}; Python "
        f"{platform.python_version()}, Numba {version('numba')}, "
        f"scikit-learn {version('scikit-learn')}"
    )


if __name__ == "__main__":
    main()
