import os
import secrets
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

from service.jobs.kernels import compile_all
from service.store.database import Database
from tests.service.support import Process, Server

DATABASES = ["sqlite", "postgres"]


@contextmanager
def empty_database(kind, folder):
    if kind == "sqlite":
        yield f"sqlite:///{folder}/fityard.db"
        return
    address = os.environ.get("FITYARD_TEST_POSTGRES")
    if not address:
        pytest.skip("needs Postgres: set FITYARD_TEST_POSTGRES to a URL that may create databases")
    name = f"fityard_test_{secrets.token_hex(6)}"
    with psycopg.connect(address, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(address).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def compiled():
    """Or every server that a test starts would begin to compile, and be stopped halfway."""
    compile_all()


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    with empty_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture
def db(database_url):
    database = Database(database_url)
    yield database
    database.engine.dispose()


@pytest.fixture
def start(tmp_path, compiled):
    """Starts a server, or with `worker` a worker, that is stopped when the test ends."""
    with ExitStack() as stack:

        def start(*arguments, **settings):
            is_worker = arguments[:1] == ("worker",)
            started = (
                Process(arguments, tmp_path, **settings)
                if is_worker
                else Server(tmp_path, *arguments, **settings)
            )
            stack.callback(started.stop)
            return started

        yield start


@pytest.fixture(scope="session", params=DATABASES)
def server(request, tmp_path_factory, compiled):
    """One server on each database, for the tests that leave it running."""
    home = tmp_path_factory.mktemp("home")
    with empty_database(request.param, home) as url:
        running = Server(home, database_url=url, worker_timeout=10)
        running.database_url = url
        yield running
        assert running.stop() == 0
        assert "Traceback" not in running.log, running.log


@pytest.fixture(scope="session")
def penguins(server):
    return server.upload()


@pytest.fixture(scope="session")
def model(server, penguins):
    return server.train(penguins)


@pytest.fixture
def nothing_stored(server):
    """Checks that the test leaves the shared server's storage as it found it."""

    def stored():
        database = Database(server.database_url)
        with database.engine.connect() as connection:
            tables = ("blobs", "chunks", "datasets", "jobs", "models")
            counts = [
                connection.exec_driver_sql(f"SELECT count(*) FROM {t}").scalar() for t in tables
            ]
        database.engine.dispose()
        return counts, list((server.home / "uploads").glob("*"))

    server.http.get("/health/live")
    before = stored()
    yield stored
    assert stored() == before
