"""The screen of a real terminal, on rich. Only `Text` is printed, so nothing is read as markup."""

import os
import time
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from selfmod.chat.screen import Style
from selfmod.models.interface import Progress
from selfmod.text import inert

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
_STREAMED_LINES = 8


class TerminalScreen:
    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=stream, color_system=None if os.getenv("NO_COLOR") else "auto")
        self._spinner = Spinner("dots")
        self._live: Live | None = None
        self._state = Progress(""), ""
        self._since = 0.0

    def say(self, text: str, style: Style = "plain") -> None:
        self.rest()
        self._console.print(Text(inert(text), _STYLES[style]), soft_wrap=style in _UNBROKEN)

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
        lines = inert(reply[-2_000:]).strip().split("\n")[-_STREAMED_LINES:] if reply else []
        parts: list[RenderableType] = [
            Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in lines
        ]
        parts.append(self._spinner)
        if progress.total:
            parts.append(ProgressBar(progress.total, progress.done, width=40))
        return Group(*parts)
