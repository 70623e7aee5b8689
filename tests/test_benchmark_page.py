"""The page that `scripts/bench --write` keeps, and the README's copy of its figures."""

import re
from pathlib import Path

import pytest

from benchmarks import page
from benchmarks.page import Verdict

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "benchmarks.md").read_text()
EMPTY = "".join(
    f"Before {name}.\n<!-- {name} -->\n<!-- end -->\n" for name in ("summary", "a", "b")
)


def test_a_run_replaces_its_own_part_and_rows_and_no_others():
    second = page.with_suite(EMPTY, "b", "b's table", [Verdict("B", "peer", [1, 9], 4, 1)])
    first = page.with_suite(second, "a", "old", [Verdict("Old", "peer", [2], 2, 1)] * 2)
    again = page.with_suite(first, "a", r"new \1", [Verdict("A", "peer", [0.5, 50], 4, 1)])

    assert page.part(again, "summary").splitlines()[2:] == [
        "| A | peer | 5.0x | 4x | **0.50x** | 1x |  |  | `a` |",
        "| B | peer | **3.0x** | 4x | 1.00x | 1x |  |  | `b` |",
    ]
    assert (page.part(again, "a"), page.part(again, "b")) == (r"new \1", "b's table")
    assert re.findall(r"^Before (\w+)", again, re.MULTILINE) == ["summary", "a", "b"]


def test_a_part_that_the_page_lacks_is_an_error():
    with pytest.raises(LookupError, match="no part named c"):
        page.with_suite(EMPTY, "c", "", [])


def test_every_suite_has_one_part():
    modules = [each.stem for each in ROOT.glob("benchmarks/suites/[a-z]*.py")]
    assert sorted(page.suites_on(PAGE)) == sorted(modules)


def test_the_readmes_ratios_are_the_summarys_means():
    means = {row.split("|")[3].strip(" *") for row in page.part(PAGE, "summary").splitlines()}
    repeated = set(re.findall(r"\b\d[\d.]*x\b", (ROOT / "README.md").read_text()))
    assert repeated
    assert repeated - means == set()
