"""What the server and the command agree on about access. Light, since clients import it."""

import ipaddress
from enum import StrEnum, auto
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_data_path


class Scope(StrEnum):
    predict = auto()
    read = auto()
    write = auto()


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def default_home() -> Path:
    return user_data_path("fityard")


def key_file(home: Path) -> Path:
    """Holds the key that `serve` makes when it has to."""
    return home.absolute() / "api-key"


def read_key(home: Path) -> str | None:
    try:
        return key_file(home).read_text().strip() or None
    except FileNotFoundError:
        return None


def write_key(home: Path, key: str) -> None:
    """The file appears whole, and is its owner's alone from the start."""
    with NamedTemporaryFile("w", dir=home, delete=False) as file:
        file.write(f"{key}\n")
    Path(file.name).replace(key_file(home))
