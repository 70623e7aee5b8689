"""`fityard keys`, which works on the database itself, so that a lost key locks nobody out."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from service.process.access import Scope, default_home, is_loopback, read_key

if TYPE_CHECKING:
    from service.store.database import Database

keys = typer.Typer(
    help="Make, list and revoke API keys. Run it with the server's FITYARD_HOME and "
    "FITYARD_DATABASE_URL.",
    no_args_is_help=True,
)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what the key is for.")] = "unnamed",
    scope: Annotated[
        list[Scope] | None, typer.Option(help="What it allows; repeatable. By default, all three.")
    ] = None,
) -> None:
    """Print a new key, this once. From then on every server on this database asks for a key."""
    if not name.isprintable():
        raise typer.BadParameter("It holds a character that cannot be shown.", param_hint="NAME")
    with _database() as db:
        from service.store.keys import add_key, new_key

        key = new_key()
        row = add_key(db, key, name, scope or Scope)
    _let_servers_notice()
    made = f"Made {row.id} ({row.scopes}) in the database {db.url.database}."
    print(made, "Keep the key: it is not shown again.", file=sys.stderr)
    print(key)


@keys.command(name="list")
def list_keys() -> None:
    """Show each key's id, scopes and state. The keys themselves are not stored."""
    with _database() as db:
        from service.store.keys import all_keys

        rows = all_keys(db)
    print(f"{'ID':27}  {'CREATED (UTC)':16}  {'STATE':7}  {'SCOPES':18}  NAME")
    for row in rows:
        state = "revoked" if row.revoked_at else "active"
        print(f"{row.id}  {row.created_at:%Y-%m-%d %H:%M}  {state:7}  {row.scopes:18}  {row.name}")


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="Its id, or the key itself.")]) -> None:
    """End a key, at every server, within a second."""
    with _database() as db:
        from service.store.keys import revoke_key

        row = revoke_key(db, key)
    _let_servers_notice()
    print(f"Revoked {row.id} ({row.name}).")


def saved_key(url: str) -> str | None:
    """The key that `serve` made on this machine, which is never sent to another."""
    if is_loopback(urlsplit(url).hostname or ""):
        with suppress(OSError):
            return read_key(Path(os.environ.get("FITYARD_HOME") or default_home()))
    return None


@contextmanager
def _database() -> Iterator["Database"]:
    from service.cli.run import settings_or_exit
    from service.store.migrate import opened

    with settings_or_exit(None, kernels=False) as settings, opened(settings.database) as db:
        yield db


def _let_servers_notice() -> None:
    from service.store.keys import REFRESH_SECONDS

    time.sleep(2 * REFRESH_SECONDS)
