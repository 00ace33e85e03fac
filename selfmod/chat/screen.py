"""Where words go. Whatever is shown passes through `inert` first."""

import sys
from collections.abc import Iterable
from typing import IO, Literal, Protocol, TextIO

from selfmod.models.interface import Progress
from selfmod.text import inert, one_line

Style = Literal["plain", "added", "removed", "changed", "note", "faint", "warning", "error", "bold"]
_WIDEST = 40  # a longer cell pushes the rest of its row along
_SIGNS: dict[str, Style] = {
    "+": "added",
    "-": "removed",
    "~": "changed",
    "@": "faint",
    "!": "warning",
}


class Screen(Protocol):
    def say(self, text: str, style: Style = "plain") -> None: ...

    def code(self, source: str) -> None: ...

    def table(self, rows: list[list[str]]) -> None:
        """The first row is the header."""

    def busy(self, progress: Progress, reply: str = "") -> None:
        """Show what is going on, and the reply so far, until the next thing is said."""

    def rest(self) -> None: ...


class PlainScreen:
    """For pipes and files."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._reported = ("", 0)

    def say(self, text: str, style: Style = "plain") -> None:
        print(inert(text), file=self._stream, flush=True)

    def code(self, source: str) -> None:
        self.say("\n".join(f"    {line}".rstrip() for line in source.split("\n")))

    def table(self, rows: list[list[str]]) -> None:
        cells = [[one_line(inert(cell)) for cell in row] for row in rows]
        widths = [min(max(map(len, column)), _WIDEST) for column in zip(*cells, strict=True)]
        for row in filter(any, cells):
            self.say("  ".join(map(str.ljust, row, widths)).rstrip())

    def busy(self, progress: Progress, reply: str = "") -> None:
        if progress.in_bytes and progress.total:
            tenth = progress.activity, 10 * progress.done // progress.total
            if tenth != self._reported:
                self._reported = tenth
                self.say(f"{progress.activity}: {10 * tenth[1]}%")

    def rest(self) -> None:
        pass


def style_of(line: str) -> Style:
    """For a line of a summary or a diff."""
    return _SIGNS.get(line[:1], "plain")


def show_lines(screen: Screen, lines: Iterable[str]) -> None:
    for line in lines:
        screen.say(line, style_of(line))


def screen_for(stream: TextIO) -> Screen:
    if not stream.isatty():
        return PlainScreen(stream)
    from selfmod.chat.terminal import TerminalScreen

    return TerminalScreen(stream)


def person_is_present() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
