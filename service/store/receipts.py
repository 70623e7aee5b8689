"""Idempotency: a receipt, committed with what a request makes, tells a repeat what that was."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import IO, Self

from pydantic import BaseModel
from sqlalchemy import delete, insert
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from core.errors import FityardError, InvalidInput
from service.errors import Conflict
from service.store.database import Database
from service.store.tables import ReceiptRow, now

_KEPT = timedelta(hours=24)


class Once(BaseModel, frozen=True):
    """Digests of an idempotency key and of its request. Without a key it does nothing."""

    key: str | None = None
    request: str = ""

    def with_file(self, file: IO[bytes]) -> Self:
        """For a request whose body is a file, which is then part of what must be the same."""
        if self.key is None:
            return self
        file.seek(0)
        digest = hashlib.sha256(self.request.encode())
        while piece := file.read(1 << 20):
            digest.update(piece)
        file.seek(0)
        return self.model_copy(update={"request": digest.hexdigest()})

    def create(self, db: Database, make: Callable[[], str]) -> str:
        """The id that an earlier request made, or else that of `make`, which must `record` it."""
        if earlier := self._earlier(db):
            return earlier
        try:
            return make()
        except FityardError:
            if earlier := self._earlier(db):  # a twin was quicker, or a child died after its commit
                return earlier
            raise

    def record(self, session: Session, resource: str) -> None:
        """Call in the transaction that stores the resource. Of two twins, only one can commit."""
        if self.key is None:
            return
        receipt = {**self.model_dump(), "resource": resource, "expires_at": now() + _KEPT}
        try:
            session.connection().execute(insert(ReceiptRow).values(receipt))
        except IntegrityError:
            raise Conflict("idempotency_key_in_use", "Another request has this key.") from None

    def _earlier(self, db: Database) -> str | None:
        if self.key is None:
            return None
        with db.write() as session:
            session.execute(delete(ReceiptRow).where(ReceiptRow.expires_at < now()))
            receipt = session.get(ReceiptRow, self.key)
        if receipt and receipt.request != self.request:
            raise InvalidInput(
                "idempotency_key_reused",
                f"This Idempotency-Key was used for a different request, for {receipt.resource}. "
                "Repeat that request exactly, or send a new key.",
            )
        return receipt.resource if receipt else None
