"""A disk that can be filled and a Postgres that can be stopped, for the tests' own use."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest


@contextmanager
def small_disk():
    with TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m,mode=777", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("needs the right to mount a small disk")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    filler = disk / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    assert shutil.disk_usage(disk).free == 0
    yield
    filler.unlink()


class Cluster:
    """A new Postgres in `folder`, reached through a socket there."""

    def __init__(self, folder):
        address = os.environ.get("FITYARD_TEST_POSTGRES")
        if not address:
            pytest.skip("needs Postgres on this machine: set FITYARD_TEST_POSTGRES")
        with psycopg.connect(address) as admin:
            query = "SELECT setting FROM pg_config WHERE name = 'BINDIR'"
            self._programs = Path(admin.execute(query).fetchone()[0])
        self._folder = folder
        self.url = f"postgresql://postgres@/postgres?host={folder}"

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, "-D", self._folder / "data", *arguments],
            user="postgres" if os.geteuid() == 0 else None,  # it refuses to run as root
            cwd="/",
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def start(self):
        self._run("pg_ctl", "-w", "-o", f"-k {self._folder} -c listen_addresses=", "start")

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def __enter__(self):
        self._run(
            "initdb", "--no-sync", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
