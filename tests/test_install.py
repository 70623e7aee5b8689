"""The package as users get it: installed outside the checkout, with only its own dependencies."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.service.support import Process

pytestmark = pytest.mark.install


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path, pytestconfig):
    root, uv = pytestconfig.rootpath, [sys.executable, "-m", "uv", "--quiet"]
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", tmp_path, root)
        package = next(tmp_path.glob("*.whl"))
    elif (root / ".git").exists() and shutil.which("git"):
        package = f"git+{root.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    run(*uv, "venv", "--python", sys.executable, tmp_path / "env")
    pins = root / "requirements" / "run.txt"
    run(*uv, "pip", "install", "--python", tmp_path / "env", "--constraints", pins, package)

    arguments = ["serve", "--port", "0", "--demo"]
    server = Process(
        arguments, tmp_path, tmp_path / "env/bin/fityard", cache_dir=tmp_path / "cache"
    )
    try:
        line = server.printed(r"curl .*\n|not trained")
        answer = subprocess.run(line, shell=True, capture_output=True, check=True)
        assert json.loads(answer.stdout)["predictions"][0]["value"] in ("Adelie", "Gentoo")
    finally:
        assert server.stop() == 0
