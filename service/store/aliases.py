"""Names that point at models, and every move that they have made.

A change locks the name and then the model that it will point at. Deleting a model locks only the
model. So nothing deadlocks, and no alias ever points at nothing.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from core.errors import nearest
from service.errors import Conflict, NotFound
from service.store.tables import AliasRow, ModelRow, MoveRow, now

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
_MODEL_ID = "mdl_"


def resolve(session: Session, ref: str, lock: bool = False) -> ModelRow:
    """The model that an id or an alias names. With `lock`, it cannot be deleted meanwhile."""
    query = select(ModelRow).where(_is_named(ref))  # one statement, so no move comes between
    row = session.scalar(query.with_for_update(of=ModelRow) if lock else query)
    if row is None:
        raise _no_model(session, ref)
    return row


def model_id(session: Session, ref: str) -> str:
    """`resolve(session, ref).id`, without reading the model's card."""
    key = session.scalar(select(ModelRow.id).where(_is_named(ref)))
    if key is None:
        raise _no_model(session, ref)
    return key


def _is_named(ref: str) -> ColumnElement[bool]:
    ref = ref if re.fullmatch(NAME_PATTERN, ref) else ""  # Postgres refuses some characters
    if ref.startswith(_MODEL_ID):
        return ModelRow.id == ref
    return ModelRow.id == select(AliasRow.model).filter_by(name=ref).scalar_subquery()


def _no_model(session: Session, ref: str) -> NotFound:
    if ref.startswith(_MODEL_ID):
        detail = f"There is no model {ref[:100]!r}. GET /v1/models lists them."
    else:
        detail = f"There is no model or alias {ref[:100]!r}.{_hint(session, ref)}"
    return NotFound("model_not_found", detail)


def _hint(session: Session, name: str) -> str:
    known = session.scalars(select(AliasRow.name).limit(1000))
    return nearest(name, known) or " GET /v1/aliases lists the aliases."


def find_alias(session: Session, name: str, lock: bool = False) -> AliasRow:
    row = None
    if re.fullmatch(NAME_PATTERN, name):
        row = lock_alias(session, name) if lock else session.get(AliasRow, name)
    if row is None:
        raise NotFound(
            "alias_not_found", f"There is no alias {name[:100]!r}.{_hint(session, name)}"
        )
    return row


def lock_alias(session: Session, name: str) -> AliasRow | None:
    """The alias, if there is one. Nothing else can move or make it until the transaction ends."""
    if session.get_bind().dialect.name == "postgresql":  # a row that is not there has no lock
        session.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))
    return session.get(AliasRow, name, populate_existing=True)


def point(
    session: Session, name: str, model: str, job: str | None = None, rollback: bool = False
) -> AliasRow:
    """Make or move an alias. Pointing it where it already points is no move."""
    alias = lock_alias(session, name) or AliasRow(name=name, moves=0)
    if alias.model != model:
        alias.model, alias.moves, alias.moved_at = model, alias.moves + 1, now()
        session.add(alias)
        session.flush()
        session.add(
            MoveRow(
                alias=name,
                number=alias.moves,
                model=model,
                at=alias.moved_at,
                job=job,
                rollback=rollback,
            )
        )
    return alias


def step_back(session: Session, alias: AliasRow) -> tuple[ModelRow, list[str]]:
    """Undo a locked alias's last standing move, so that repeated rollbacks walk back.

    Gives the model that it returns to, and the deleted ones that it had to pass over.
    """
    standing = select(MoveRow.number, MoveRow.model).filter_by(
        alias=alias.name, rollback=False, undone=False
    )
    passed: list[str] = []
    for number, key in session.execute(standing.order_by(MoveRow.number.desc())).all():
        if key == alias.model:
            continue
        if model := session.get(ModelRow, key, with_for_update=True):
            later = update(MoveRow).where(MoveRow.number > number)
            session.execute(later.filter_by(alias=alias.name, rollback=False).values(undone=True))
            point(session, alias.name, key, rollback=True)
            return model, passed
        passed.append(key)
    why = "Its earlier models were deleted" if passed else "It has no earlier model"
    raise Conflict(
        "nothing_to_roll_back",
        f"The alias {alias.name!r} cannot be rolled back. {why}. PUT points it at any model.",
    )


def names_of(session: Session, models: Collection[str]) -> defaultdict[str, list[str]]:
    """The aliases that point at each of these models."""
    query = select(AliasRow.model, AliasRow.name).where(AliasRow.model.in_(models))
    names = defaultdict(list)
    for model, name in session.execute(query.order_by(AliasRow.name)):
        names[model].append(name)
    return names


def require_unnamed(session: Session, model: ModelRow) -> None:
    """Refuse to delete a locked model while an alias points at it."""
    if name := session.scalar(select(AliasRow.name).filter_by(model=model.id).limit(1)):
        raise Conflict(
            "model_in_use",
            f"The alias {name!r} points at {model.id}. Move the alias, or delete it, first.",
        )
