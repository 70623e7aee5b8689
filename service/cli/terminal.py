"""Lines, tables and bars for people."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from service.cli.quoting import plain

Show = Callable[[float | None, str], None]
"""Takes the fraction that is done, if that is known, and the stage."""

_WIDEST, _UNBOUNDED = 100, 1_000_000


def _fitted(text: str, width: int) -> str:
    """Padded, or cut in the middle, since long names often differ only at their ends."""
    if cell_len(text) > width:
        tail = set_cell_size(text[::-1], width // 3).rstrip()[::-1]
        text = f"{set_cell_size(text, width - cell_len(tail) - 1).rstrip()}…{tail}"
    return set_cell_size(text, width)


class Terminal:
    """One stream. When it is piped there is no colour and no bar, and nothing is cut or wrapped."""

    def __init__(self, stream: TextIO) -> None:
        self.is_live = stream.isatty()
        self._console = Console(file=stream, force_terminal=self.is_live)
        self._console.width = min(self._console.width, _WIDEST) if self.is_live else _UNBOUNDED

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(plain(text), style))

    def verbatim(self, text: str, style: str = "") -> None:
        """Never broken by us, so that it can be copied."""
        self._console.print(Text(plain(text), style), soft_wrap=True)

    def heading(self, text: str) -> None:
        self.say()
        self.say(text, "bold")

    def item(self, text: str, style: str = "") -> None:
        lines = Text(plain(text)).wrap(self._console, max(self._console.width - 4, 1))
        for number, line in enumerate(lines):
            self.verbatim(("    " if number else "  - ") + line.plain.rstrip(), style)

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], elastic: int, indent: int = 2
    ) -> None:
        """Only the column `elastic` is cut to fit, so that ids and figures stay whole."""
        lines = [[plain(cell) for cell in row] for row in (header, *rows) if row]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        excess = indent + sum(widths) + 2 * (len(widths) - 1) - self._console.width
        widths[elastic] = max(widths[elastic] - max(excess, 0), min(widths[elastic], 8))
        for number, line in enumerate(lines):
            text = " " * indent + "  ".join(map(_fitted, line, widths)).rstrip()
            self.verbatim(text, "dim" if header and not number else "")

    def bar(self, share: float) -> str:
        return ("█" if self._console.encoding.startswith("utf") else "#") * round(20 * share)

    @contextmanager
    def progress(self, stage: str) -> Iterator[Show]:
        """A bar, which is wiped at the end."""
        name = Column(width=28, no_wrap=True, overflow="ellipsis")
        with Progress(
            TextColumn("{task.description}", markup=False, table_column=name),
            BarColumn(bar_width=30),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self.is_live,
        ) as bar:
            task = bar.add_task(stage, total=1.0)

            def show(fraction: float | None, stage: str) -> None:
                bar.tasks[0].total = None if fraction is None else 1.0
                bar.update(task, completed=fraction, description=plain(stage))

            yield show
