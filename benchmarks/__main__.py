"""Time Fityard beside its peers, in one run, and print Markdown tables."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks import page
from benchmarks.runner import machine, run_suite
from core.cache import use_cache

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def main() -> None:
    options = _options(page.suites_on(PAGE.read_text()))
    use_cache(Path(os.environ.get("FITYARD_CACHE_DIR") or user_cache_path("fityard")))
    print(here := machine(options.threads))
    if options.write and options.is_whole:
        PAGE.write_text(page.with_part(PAGE.read_text(), "machine", here))
    if options.write and page.part(PAGE.read_text(), "machine") != here:
        raise SystemExit("The page's figures are from another machine: write every suite, or none.")
    rows = []
    for suite in options.suites:
        # A process each, or one suite's peers would leave their threads and memory to the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            printed, verdicts = process.submit(run_suite, suite, options).result()
        rows += [verdict.row(suite) for verdict in verdicts]
        if options.write:
            PAGE.write_text(page.with_suite(PAGE.read_text(), suite, printed, verdicts))
    if rows:
        print(f"\n{page.summary(rows)}")


def _options(suites: list[str]) -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(suites)}")
    parser.add_argument("--data", type=Path, help="a folder of public tables with an index.json")
    parser.add_argument("--postgres", help="a URL that may create databases, to run on it too")
    parser.add_argument("--write", action="store_true", help=f"put the figures in {PAGE.name}")
    parser.add_argument("--tables", type=names, help="only these tables, or shapes")
    parser.add_argument("--learners", type=names, help="only these, where a suite has several")
    parser.add_argument("--peers", type=names, help="only these peers of a fit")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=1.0, help="spent repeating each timing")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(suites):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if options.write and (options.tables or options.learners or options.peers):
        parser.error("--write takes whole suites")
    if options.write and not (options.data and options.postgres):
        parser.error("--write needs --data and --postgres")
    options.is_whole, options.suites = not options.suites, options.suites or suites
    return options


if __name__ == "__main__":
    main()
