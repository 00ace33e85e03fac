"""Where words go. Whatever is shown passes through `inert` first."""

import re
import sys
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Literal, Protocol, TextIO

from selfmod.models.interface import Progress
from selfmod.text import count, inert, one_line

if TYPE_CHECKING:
    from selfmod.turn.changes import ChangeSet

Style = Literal["plain", "added", "removed", "changed", "note", "faint", "warning", "error", "bold"]
_WIDEST = 40  # a longer cell pushes the rest of its row along
_STEP_ROWS = 6
_PLAIN_WIDTH = 76
_SIGNS: dict[str, Style] = {
    "+": "added",
    "-": "removed",
    "~": "changed",
    "@": "faint",
    "!": "warning",
}


class Screen(Protocol):
    def say(self, text: str, style: Style = "plain") -> None: ...

    def words(self, text: str) -> None:
        """What a model said, which is Markdown."""

    def step(self, title: str, output: str, more: str = "") -> None:
        """Long output is shortened only if `more` says how to see all of it."""

    def changes(self, changes: "ChangeSet") -> None:
        """What a proposal would do, apart from its new code."""

    def code(self, source: str) -> None: ...

    def table(self, rows: list[list[str]]) -> None:
        """The first row is the header."""

    def busy(self, progress: Progress, reply: str = "") -> None:
        """Show what is going on, and the words so far, until the next thing is said."""

    def rest(self) -> None: ...


class PlainScreen:
    """For pipes and files."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._reported = ("", 0)

    def say(self, text: str, style: Style = "plain") -> None:
        print(inert(text), file=self._stream, flush=True)

    def words(self, text: str) -> None:
        if text.strip():
            self.say(text)

    def step(self, title: str, output: str, more: str = "") -> None:
        title = one_line(inert(title))
        cut = title if len(title) <= _PLAIN_WIDTH else f"{title[: _PLAIN_WIDTH - 3]}..."
        self.say(f"* {cut}", "faint")
        rows, rest = shortened(output_rows(output, _PLAIN_WIDTH if more else 0), more)
        for row in rows:
            self.say(f"  | {row}".rstrip())
        if rest:
            self.say(f"  | ... {rest}", "faint")

    def changes(self, changes: "ChangeSet") -> None:
        show_lines(self, changes.summary())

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


def output_rows(output: str, width: int) -> list[str]:
    """The lines of a step's output, broken between words unless `width` is 0."""
    text = inert(output.replace("\r\n", "\n")).rstrip().lstrip("\n")
    if not (text and width):
        return text.splitlines()
    row = re.compile(f"(.{{1,{width}}})(?: +|$)|(.{{{width}}})")
    lines = text.expandtabs().split("\n")
    return [part for line in lines for part in [*map("".join, row.findall(line))] or [""]]


def shortened(rows: list[str], more: str) -> tuple[list[str], str]:
    """The rows to show, and what to say of the others."""
    if not more or len(rows) <= _STEP_ROWS + 1:
        return rows, ""
    return rows[:_STEP_ROWS], f"{count(len(rows) - _STEP_ROWS, 'more line')} ({inert(more)})"


def style_of(line: str) -> Style:
    """For a line of a summary or a diff."""
    return _SIGNS.get(line[:1], "plain")


def show_lines(screen: Screen, lines: Iterable[str]) -> None:
    for line in lines:
        screen.say(line, style_of(line))


def screen_for(stream: TextIO) -> Screen:
    if not stream.isatty():
        return PlainScreen(stream)
    from selfmod.ui.terminal.rich_screen import TerminalScreen

    return TerminalScreen(stream)


def person_is_present() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
