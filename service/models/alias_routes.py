"""The routes under /v1/aliases."""

from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import Notice
from core.options import Options
from service.models.routes import Models
from service.models.schemas import AliasName
from service.models.signature import Signature, require_alike
from service.store import aliases
from service.store.aliases import NAME_PATTERN
from service.store.tables import ID_PATTERN, AliasRow, ModelRow, MoveRow
from service.web.idempotency import Idempotent
from service.web.paging import Page
from service.web.requests import Db, JsonRoute

router = APIRouter(prefix="/v1/aliases", tags=["aliases"], route_class=JsonRoute)


class Forcible(Options, frozen=True):
    force: bool = Field(
        default=False,
        description="Move it even to a model with another target, or other features or classes.",
    )


class Pointing(Forcible, frozen=True):
    model: str = Field(description="A model's id, or another alias, whose model is then taken.")


class AliasListing(Options, frozen=True):
    limit: int = Field(default=50, ge=1, le=500, description="The most aliases to give.")
    cursor: str | None = Field(
        default=None, pattern=NAME_PATTERN, description="The last page's `next_cursor`."
    )
    model: str | None = Field(
        default=None, pattern=ID_PATTERN, description="Only those that point at this model."
    )


class HistoryListing(Options, frozen=True):
    limit: int = Field(default=50, ge=1, le=500, description="The most moves to give.")
    before: int = Field(
        default=2**31, ge=1, le=2**31, description="Only moves with a lower `number` than this."
    )


class Move(BaseModel):
    number: int = Field(description="The alias's first move is 1.")
    model: str
    at: datetime
    action: Literal["set", "rollback"]
    job: str | None = Field(description="The job that moved it, if one did.")
    undone: bool = Field(description="A rollback went back past it, and none returns to it.")
    deleted: bool = Field(description="The model has been deleted since.")


class AliasSummary(BaseModel, from_attributes=True):
    name: str
    model: str
    moved_at: datetime


class Alias(AliasSummary):
    history: list[Move] = Field(description="Newest first.")
    warnings: list[Notice] = []

    @classmethod
    def of(cls, session: Session, row: AliasRow, listing: HistoryListing | None = None) -> Self:
        listing = listing or HistoryListing()
        moves = (
            select(MoveRow, ModelRow.id)
            .outerjoin(ModelRow, ModelRow.id == MoveRow.model)
            .where(MoveRow.alias == row.name, MoveRow.number < min(listing.before, row.moves + 1))
            .order_by(MoveRow.number.desc())
            .limit(listing.limit)
        )
        history = [
            Move(
                number=move.number,
                model=move.model,
                at=move.at,
                action="rollback" if move.rollback else "set",
                job=move.job,
                undone=move.undone,
                deleted=stored is None,
            )
            for move, stored in session.execute(moves)
        ]
        return cls(name=row.name, model=row.model, moved_at=row.moved_at, history=history)


@router.get("")
def list_aliases(listing: Annotated[AliasListing, Query()], db: Db) -> Page[AliasSummary]:
    """Every alias with its model, by name."""
    query = select(AliasRow).order_by(AliasRow.name).limit(listing.limit + 1)
    if listing.cursor:
        query = query.where(AliasRow.name > listing.cursor)
    if listing.model:
        query = query.filter_by(model=listing.model)
    with db.read() as session:
        items = [AliasSummary.model_validate(row) for row in session.scalars(query)]
    shown = items[: listing.limit]
    return Page(items=shown, next_cursor=shown[-1].name if len(items) > len(shown) else None)


@router.get("/{name}")
def get_alias(name: str, listing: Annotated[HistoryListing, Query()], db: Db) -> Alias:
    """The model that it points at, and its history."""
    with db.read() as session:
        return Alias.of(session, aliases.find_alias(session, name), listing)


@router.put("/{name}")
def put_alias(name: AliasName, body: Pointing, db: Db, models: Models) -> Alias:
    """Make or move an alias, which then works wherever a model's id does. No request fails."""
    with db.write() as session:
        before = aliases.lock_alias(session, name)
        model = aliases.resolve(session, body.model, lock=True)
        if before and not body.force:
            current = aliases.resolve(session, before.model)
            require_alike(name, current, Signature.of(model), "force")
        answer = Alias.of(session, aliases.point(session, name, model.id))
    models.drop(name)
    return answer


@router.post("/{name}/rollback")
def roll_back_alias(
    name: str,
    db: Db,
    models: Models,
    once: Idempotent,
    body: Annotated[Forcible | None, Body()] = None,
) -> Alias:
    """Undo the last move; again, to undo the one before. Deleted models are passed over.

    `force` is needed only if that leads to a model with another target, features or classes.
    """
    passed: list[str] = []

    def step_back() -> str:
        with db.write() as session:
            once.record(session, name)
            alias = aliases.find_alias(session, name, lock=True)
            current = aliases.resolve(session, alias.model)
            model, passed[:] = aliases.step_back(session, alias)
            if passed and not (body and body.force):
                require_alike(name, current, Signature.of(model), "force")
        return name

    answer = get_alias(once.create(db, step_back), HistoryListing(), db)
    models.drop(name)
    if passed:
        message = f"Deleted models were passed over: {', '.join(passed[:20])}."
        answer.warnings = [Notice(code="deleted_model", message=message)]
    return answer


@router.delete("/{name}", status_code=204)
def delete_alias(name: str, db: Db, models: Models) -> None:
    """Forget the name and its history. Its models stay."""
    with db.write() as session:
        session.delete(aliases.find_alias(session, name, lock=True))
    models.drop(name)
