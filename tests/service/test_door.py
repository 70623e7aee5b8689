"""What is said to an operator, and the docs."""

import subprocess

import pytest

from service.settings import Settings
from tests.service.support import FITYARD, Server, environment, until


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_upload_bytes": "lots"}, "FITYARD_MAX_UPLOAD_BYTES"),
        ({"database_url": "sqlite://"}, "sqlite:///file"),
        ({"database_url": "mysql://me:secret@127.0.0.1/x"}, "postgresql://"),
        ({"database_url": "postgresql://me:top@secret@127.0.0.1/x"}, "%40"),
    ],
)
def test_a_start_that_cannot_work_says_why_in_a_line(tmp_path, settings, words):
    command = [FITYARD, "serve", "--port", "0"]
    env = environment(tmp_path, **settings)
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert words in ended.stderr
    assert len(ended.stderr.splitlines()) == 1
    assert "secret@" not in ended.stderr


def test_a_taken_port_is_named(start):
    port = str(start("--workers", "0").http.base_url.port)
    assert start("--port", port).printed(f"Cannot listen on 127.0.0.1, port {port}")


def test_ready_says_that_the_kernels_are_compiled(server):
    assert server.http.get("/health/ready").json() == {"ready": True, "compiled": True}


def test_a_first_start_is_ready_while_it_compiles(tmp_path):
    cold = Server(tmp_path, "--workers", "0", cache_dir=tmp_path / "cache")
    try:
        assert cold.http.get("/health/ready").json() == {"ready": True, "compiled": False}
        until(lambda: list(tmp_path.glob("cache/**/*.nbi")))  # and they are on their way
    finally:
        cold.stop()


def test_every_setting_is_in_the_manual(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "running.md").read_text()
    assert [
        name for name in Settings.model_fields if f"FITYARD_{name.upper()}`" not in manual
    ] == []
