"""The manual's commands, read from its files and run as a reader would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.support import Process, environment
from tests.service.terminal import on_sqlite

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The shell's. A block of any other kind must say that it is not a command."""
    found = _FENCE.findall((ROOT / page).read_text())
    assert {kind for kind, _ in found} <= {"sh", "text", "json"}
    return [text for kind, text in found if kind == "sh"]


@pytest.fixture
def checkout(tmp_path):
    """A checkout in which Fityard is already installed: `.venv` is the tests' own environment."""
    for part in ("scripts", "examples", "service/example"):
        shutil.copytree(ROOT / part, tmp_path / part)
    (tmp_path / "scripts" / "install").write_text("#!/bin/sh\n")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    return tmp_path


def shell(script, folder, url=""):
    variables = environment(folder, url=url) | {"BROWSER": "true", "no_proxy": "*"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    script = script.replace("localhost:8000", url.removeprefix("http://"))
    script = script.replace("curl ", "curl --fail-with-body ")
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readme_and_the_quick_start(checkout, compiled):
    first, *readme = blocks("README.md")
    start, *quick = blocks("docs/quickstart.md")
    serving, testing = (line.partition("#")[0].split() for line in first.splitlines())
    assert start.split() == serving

    (checkout / "test_one.py").write_text("def test_one():\n    pass\n")
    assert "1 passed" in shell(" ".join(testing), checkout)

    server = Process([*serving[1:], "--port", "0"], checkout, checkout / serving[0])
    try:
        server.printed(r"curl .*\n")
        url = server.printed(r"http://[\d.]+:\d+(?=,)")
        assert '"value":"Chinstrap"' in shell("".join(readme), checkout, url)
        assert "<svg" in (checkout / "penguins.html").read_text()
        assert len((checkout / "penguins.predictions.csv").read_text().splitlines()) == 345
        assert '"contributions"' in shell("".join(quick), checkout, url)
    finally:
        server.stop()


@on_sqlite
def test_the_examples(server, checkout):
    assert sorted(each.name for each in ROOT.glob("examples/*.*")) == ["curl.sh", "demand.py"]
    assert '{"value":"Chinstrap"' in shell("examples/curl.sh", checkout, server.url)
    assert "<svg" in next(checkout.glob("mdl_*.html")).read_text()

    said = shell("python examples/demand.py", checkout, server.url)
    rise = {name: float(value) for name, value in re.findall(r"^  (\w+) +(\S+)$", said, re.M)}
    causes = [rise.pop(name) for name in ("temperature", "price", "shop", "day")]
    assert set(rise) == {"poster", "staff"}
    assert min(causes) > 10 * max(map(abs, rise.values()))
    cheap, dear = map(float, re.findall(r"^At \S+ (\d+)", said, re.M))
    assert cheap / dear == pytest.approx(3.5 / 2, rel=0.2)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", _FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", _FENCE.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_resolves():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > len(PAGES)
    assert [
        (source, target.name, anchor)
        for source, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs" / "README.md"
    assert set(ROOT.glob("docs/*.md")) - {target for target, _ in links(index)} == {index}
