"""API keys. Only a digest is stored: a key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from sqlalchemy import select

from service.errors import NotFound
from service.process.access import Scope, key_file, read_key, write_key
from service.store.database import Database
from service.store.tables import KeyRow, new_id, now

REFRESH_SECONDS = 0.25
"""How often an API process reads the keys again."""


def digest_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def new_key() -> str:
    return f"fy_{secrets.token_hex(32)}"


def add_key(
    db: Database, key: str, name: str, scopes: Iterable[str], automatic: bool = False
) -> KeyRow:
    row = KeyRow(
        id=new_id("key"),
        name=name,
        digest=digest_of(key.encode()),
        scopes=" ".join(sorted(set(scopes))),
        automatic=automatic,
    )
    with db.write() as session:
        session.add(row)
    return row


def all_keys(db: Database) -> list[KeyRow]:
    with db.read() as session:
        return list(session.scalars(select(KeyRow).order_by(KeyRow.id)))


def revoke_key(db: Database, id_or_key: str) -> KeyRow:
    """The row stays, so that revoking the last key leaves the door shut."""
    digest = digest_of(id_or_key.encode())
    for row in all_keys(db):
        if id_or_key == row.id or digest == row.digest:
            with db.write() as session:
                session.add(row)
                row.revoked_at = row.revoked_at or now()
            return row
    raise NotFound("key_not_found", "There is no such key. `fityard keys list` gives their ids.")


def ensure_key(db: Database, home: Path) -> str | None:
    """The key in `home`'s file, made now if need be; or None if the operator's own keys serve."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{key_file(home)}.lock"):
        saved, rows = read_key(home), all_keys(db)
        own = next((row for row in rows if saved and row.digest == digest_of(saved.encode())), None)
        if own and not own.revoked_at:
            key_file(home).chmod(0o600)
            return saved
        if any(not row.automatic and not row.revoked_at for row in rows):
            return None
        key = saved if saved and not own else new_key()  # a new database takes the file's key
        write_key(home, key)
        add_key(db, key, "made by serve", Scope, automatic=True)
        return key
