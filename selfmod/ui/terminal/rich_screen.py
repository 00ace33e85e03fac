"""The screen of a real terminal, on rich. Only `Text` is printed, so nothing is read as markup."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, TextIO

from rich.cells import chop_cells
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segments
from rich.spinner import Spinner
from rich.text import Text

from selfmod.models.interface import Progress
from selfmod.text import inert, one_line
from selfmod.ui.terminal import markdown
from selfmod.ui.terminal.lines import Style, output_rows, shortened, style_of

if TYPE_CHECKING:
    from selfmod.turn.changes import ChangeSet

_STYLES: dict[Style, str] = {
    "plain": "",
    "added": "green",
    "removed": "red",
    "changed": "yellow",
    "note": "cyan",
    "faint": "dim",
    "warning": "yellow",
    "error": "bold red",
    "bold": "bold",
}
_UNBROKEN = "plain", "bold"  # they may be copied; the rest is broken between words


class TerminalScreen:
    """A `Screen` with colour, wrapping, tables and a spinner."""

    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=stream, color_system=None if os.getenv("NO_COLOR") else "auto")
        self._spinner = Spinner("dots")
        self._live: Live | None = None
        self._state = Progress(""), ""
        self._since = 0.0

    def say(self, text: str, style: Style = "plain") -> None:
        self.rest()
        self._console.print(Text(inert(text), _STYLES[style]), soft_wrap=style in _UNBROKEN)

    def words(self, text: str) -> None:
        self._print(markdown.render(text, self._console.width, bool(self._console.color_system)))

    def step(self, title: str, output: str, more: str = "") -> None:
        heading = Text(f"• {one_line(inert(title))}", "dim")
        heading.truncate(self._console.width, overflow="ellipsis")
        width = max(self._console.width - 4, 10)
        rows = [
            part for row in output_rows(output, width) for part in chop_cells(row, width) or [""]
        ]
        rows, rest = shortened(rows, more)
        lines = [Text(row) for row in rows] + [Text(f"… {rest}", "dim")] * bool(rest)
        gutter = Text("  │ ", "dim")
        self._print([heading, *(markdown.hang(lines, gutter, gutter) if lines else ())])

    def changes(self, changes: "ChangeSet") -> None:
        from selfmod.ui.terminal.changes import render

        self._print(render(changes.facts, max(self._console.width, 20)))
        for line in replace(changes, facts=()).summary():
            self.say(line, style_of(line))

    def _print(self, lines: Iterable[Text]) -> None:
        """Print lines uncut: one that the terminal wraps itself can be copied as one."""
        self.rest()
        styled = (Text.assemble(line).render(self._console, end="\n") for line in lines)
        self._console.print(Segments(part for line in styled for part in line), crop=False)

    def code(self, source: str) -> None:
        from rich.syntax import Syntax

        self.rest()
        indented = "\n".join(f"    {line}" for line in inert(source).expandtabs(4).split("\n"))
        coloured = Syntax("", "python", theme="ansi_dark").highlight(indented)
        coloured.rstrip()
        self._console.print(coloured, soft_wrap=True)

    def table(self, rows: list[list[str]]) -> None:
        from rich.table import Table

        self.rest()
        table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(rows[0]))
        for heading in rows[0]:
            table.add_column(Text(inert(heading)), overflow="fold")
        for row in rows[1:]:
            table.add_row(*(Text(inert(cell)) for cell in row))
        self._console.print(table)

    def busy(self, progress: Progress, reply: str = "") -> None:
        self._state = progress, reply
        if self._live is None:
            self._since = time.monotonic()
            self._live = Live(
                console=self._console,
                get_renderable=self._render,
                transient=True,
                refresh_per_second=8,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def rest(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _render(self) -> RenderableType:
        progress, reply = self._state
        amount = ""
        if progress.total and progress.in_bytes:
            amount = f" {progress.done / 1e9:.2f} of {progress.total / 1e9:.2f} GB"
        seconds = int(time.monotonic() - self._since)
        label = f"{inert(progress.activity)}{amount} ({seconds} s, Ctrl-C stops)"
        self._spinner.update(text=Text(label, "dim"))
        width, height = self._console.size
        styled = bool(self._console.color_system)
        # Rows that scroll off the top cannot be erased, so there is room left for the spinner.
        lines = _last_rows(reply, width, max(height - 4, 1), styled) if reply else []
        parts: list[RenderableType] = [*lines]
        parts.append(self._spinner)
        if progress.total:
            parts.append(ProgressBar(progress.total, progress.done, width=40))
        return Group(*parts)


@lru_cache(maxsize=1)
def _last_rows(reply: str, width: int, height: int, styled: bool) -> list[Text]:
    lines = markdown.render(markdown.tail(reply, width * height), width, styled)[-height:]
    return [row for line in lines for row in markdown.wrap(line, width, fold=True)][-height:]
