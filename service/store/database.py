"""Connections and transactions."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import orjson
from sqlalchemy import Executable, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.orm import Session

from service.errors import CannotStart, NotFound
from service.store.tables import ID_PATTERN, Resource

R = TypeVar("R", bound=Resource)
T = TypeVar("T")

PATIENCE = 60
"""Seconds for which a job waits for a database that is away."""

_NETWORK = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
"""Without these, a server that vanishes leaves its connections hanging for many minutes."""

_DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}


class Database:
    def __init__(self, address: str, patience: float = 0) -> None:
        """While the database is away, a new connection waits `patience` seconds for it."""
        try:
            url = make_url(address)
            if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
                raise ValueError  # our processes could not share it
            if re.match(r"[\w+]+://[^:/]*:[^@]*@.*@", address):
                raise ValueError  # the rest of the password would be shown as the host's name
            self.url = url.set(drivername=_DRIVERS[url.get_backend_name()])
        except (ArgumentError, KeyError, ValueError):
            raise CannotStart(
                "invalid_database_url",
                "FITYARD_DATABASE_URL must look like postgresql://user:password@host/name "
                "or sqlite:///file. Write an @ in the password as %40.",
            ) from None
        self.is_sqlite = self.url.drivername == "sqlite"
        self.engine = create_engine(
            self.url,
            connect_args=(
                {"timeout": 30, "isolation_level": "IMMEDIATE"}
                if self.is_sqlite
                else {name: value for name, value in _NETWORK.items() if name not in url.query}
            ),
            max_overflow=-1,  # or a read would queue behind writers; our threads bound the number
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,  # users' data stays out of error messages and logs
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        if not self.is_sqlite:
            event.listen(self.engine, "do_execute", _choose_format)
        event.listen(self.engine, "connect", _set_up_sqlite if self.is_sqlite else _set_up_postgres)

        @event.listens_for(self.engine, "do_connect")
        def connect(dialect: Any, _record: object, arguments: Any, options: Any) -> Any:
            refusal = dialect.loaded_dbapi.OperationalError
            return patiently(lambda: dialect.connect(*arguments, **options), patience, refusal)

    def read(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, durable once the block is left."""
        with self.read() as session, session.begin():
            if self.is_sqlite:  # the whole file's lock stands in for Postgres's row locks
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    def get(self, table: type[R], key: str) -> R:
        with self.read() as session:
            return find(session, table, key)

    def scalar(self, query: Executable, **parameters: object) -> Any:
        with self.engine.connect() as connection:
            return connection.scalar(query, parameters)

    def revision(self) -> str | None:
        """The last migration that was applied."""
        found: str | None = self.scalar(text("SELECT version_num FROM alembic_version"))
        return found

    def script(self, statements: str) -> None:
        """Run SQLite statements that must be outside any transaction."""
        with closing(self.engine.raw_connection()) as connection:
            connection.executescript(statements)


def patiently(
    work: Callable[[], T], seconds: float = PATIENCE, fault: type[Exception] = OperationalError
) -> T:
    """Try again while the database is away or full, rather than throw finished work away."""
    end = time.monotonic() + seconds
    while True:
        try:
            return work()
        except fault:
            if time.monotonic() >= end:
                raise
        time.sleep(0.5)


def find(session: Session, table: type[R], key: str, lock: bool = False) -> R:
    """A row by its id. With `lock`, nothing else can change it until the transaction ends."""
    row = session.get(table, key, with_for_update=lock) if re.match(ID_PATTERN, key) else None
    if row is None:
        raise NotFound(
            f"{table.noun}_not_found",
            f"There is no {table.noun} {key[:100]!r}. GET /v1/{table.noun}s lists them.",
        )
    return row


def _set_up_sqlite(connection: Any, _record: object) -> None:
    connection.executescript(
        "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 33554432;"
        "PRAGMA secure_delete = FAST"  # some builds rewrite every freed page, which `reclaim` drops
    )


def _choose_format(cursor: Any, _statement: str, _parameters: object, context: Any) -> None:
    """With the option `binary`, bytes come as they are, and not spelt out in hexadecimal."""
    if context and context.execution_options.get("binary"):
        cursor.format = 1


def _set_up_postgres(connection: Any, _record: object) -> None:
    """A frozen process must not hold its locks for ever, or its job could not be taken over."""
    connection.execute("SET idle_in_transaction_session_timeout = '30s'")
    # The default, pglz, makes storing a large model several times slower.
    connection.execute(
        "SELECT set_config(name, 'lz4', false) FROM pg_settings "
        "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
    )
    connection.commit()
