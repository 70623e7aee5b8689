import os
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from core.cache import use_cache

CACHE = Path(os.environ.get("FITYARD_CACHE_DIR") or user_cache_path("fityard"))
use_cache(CACHE)  # before any test imports Numba

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is meant to be installed, as in CI, a skipped test fails."""
    report = yield
    if report.skipped and os.environ.get("FITYARD_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables and of the peers' results on them."""
    folder = os.environ.get("FITYARD_TEST_SHARED")
    if not folder:
        pytest.skip("needs outside data: set FITYARD_TEST_SHARED to its folder")
    return Path(folder)
