"""Copying a SQLite database while it is in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from service.errors import CannotStart
from service.store.database import Database


def back_up(db: Database, file: Path) -> None:
    """The copy is of one moment, appears only when whole, and is its owner's alone."""
    if not db.is_sqlite:
        raise CannotStart("not_sqlite", "This database is Postgres: back it up with pg_dump.")
    source = Path(db.url.database or "").resolve()
    if not source.exists():
        raise CannotStart("no_database", f"There is no database at {source}. Set FITYARD_HOME.")
    if file.exists():
        raise CannotStart("file_exists", f"{file} exists. Name a new file.")
    try:
        with TemporaryDirectory(dir=file.parent, prefix=".partial-") as folder:
            partial = Path(folder) / file.name
            partial.touch(mode=0o600)
            with closing(sqlite3.connect(source, timeout=30)) as connection:
                connection.execute("VACUUM INTO ?", [str(partial)])
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.rename(file)
    except (sqlite3.Error, OSError) as error:
        raise CannotStart("no_backup", f"{file} was not written: {error}") from None
