"""The keys that one API process accepts, held in memory so that a request asks no database."""

from typing import NamedTuple

from service.process.access import Scope
from service.store.database import Database
from service.store.keys import all_keys, digest_of


class Grant(NamedTuple):
    id: str
    scopes: frozenset[str]


class Keyring:
    """While the database is away, the keys last seen in it go on working."""

    def __init__(self, db: Database, configured: str | None, exposed: bool) -> None:
        self._db = db
        everything = Grant("FITYARD_API_KEY", frozenset(Scope))
        self._fixed = {digest_of(configured.encode()): everything} if configured else {}
        self.required = exposed or bool(configured)
        """Whether requests need a key. Once it is true, it stays so."""
        self.refresh()

    def refresh(self) -> None:
        rows = all_keys(self._db)
        stored = {
            row.digest: None if row.revoked_at else Grant(row.id, frozenset(row.scopes.split()))
            for row in rows
        }
        # Clients use FITYARD_API_KEY too, so a stored key can reach a server's environment. It
        # must gain no scope by that, nor outlive its revocation.
        self._grants = self._fixed | stored
        self.required = self.required or any(not row.automatic for row in rows)

    def known(self, key: bytes) -> Grant | None:
        """Looked up by digest, so the time taken tells nothing about any key."""
        return self._grants.get(digest_of(key))
