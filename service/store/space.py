"""Giving back the space that deleted datasets and models took."""

import time

from sqlalchemy import Connection

from service.store.database import Database

_PAGES_AT_ONCE = 256


def reclaim(db: Database) -> None:
    """SQLite's file shrinks. Postgres's does if its end is free, and else reuses the room."""
    with db.engine.connect() as connection:
        ask = connection.exec_driver_sql
        if not db.is_sqlite:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if ask("SELECT pg_stat_get_dead_tuples('chunks'::regclass)").scalar():
                ask("VACUUM (SKIP_LOCKED) chunks")
        elif free := ask("PRAGMA freelist_count").scalar():
            for _ in range(0, free, _PAGES_AT_ONCE):
                db.script(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
                time.sleep(0.02)  # other writers' turn
            _empty_journal(connection)


def _empty_journal(connection: Connection) -> None:
    """It gives up soon: writers would wait with it for a long reader, such as a backup."""
    connection.detach()  # so that no one else is given this impatient connection
    connection.exec_driver_sql("PRAGMA busy_timeout = 100")
    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
