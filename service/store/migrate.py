"""Bringing a database up to date at start, safely when several processes start at once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import iter_modules

from dbos import DBOS
from filelock import FileLock
from sqlalchemy import func, inspect, select
from sqlalchemy.exc import DBAPIError

from migrations import versions
from service.errors import CannotStart
from service.store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"fityard")
_SQLITE_SET_UP = """
    PRAGMA page_size = 32768;  -- stores a blob in half the time that the default takes
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
"""


@contextmanager
def opened(address: str) -> Iterator[Database]:
    """The database at `address`, up to date."""
    db = Database(address)
    try:
        migrate(db)
        yield db
    finally:
        db.engine.dispose()


def migrate(db: Database) -> None:
    """Migrate our tables in one transaction, and then let DBOS migrate its own."""
    known = sorted(each.name[1:5] for each in iter_modules(versions.__path__))
    try:
        with _alone(db):
            found = db.revision() if inspect(db.engine).has_table("alembic_version") else None
            if found and found not in known:
                raise CannotStart(
                    "newer_database",
                    f"A newer release of Fityard wrote this database: its revision is {found}, and "
                    f"this release knows up to {known[-1]}. It was left untouched. Run the newer "
                    "release, or restore a backup from before the upgrade.",
                )
            if db.is_sqlite:
                db.script(_SQLITE_SET_UP)
            if found != known[-1]:
                _upgrade(db)
            DBOS.migrate(db.url.render_as_string(hide_password=False))
    except DBAPIError as error:
        raise CannotStart("no_database", f"The database cannot be opened: {error.orig}") from None


def _upgrade(db: Database) -> None:
    from alembic import command  # most starts can spare its memory
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "migrations:")
    with db.write() as session:
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "head")


@contextmanager
def _alone(db: Database) -> Iterator[None]:
    if db.is_sqlite:
        file = Path(db.url.database or "")
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):
            if not file.exists():
                file.touch(mode=0o600)
            yield
        return
    # Polled for, since DBOS builds indexes that wait for every statement that is under way.
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        while not connection.scalar(select(func.pg_try_advisory_lock(_ADVISORY_LOCK))):
            time.sleep(0.05)
        try:
            yield
        finally:
            connection.execute(select(func.pg_advisory_unlock(_ADVISORY_LOCK)))
