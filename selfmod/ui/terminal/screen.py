"""Where output goes: a pipe, a terminal or a pager. All of it passes through `inert` first."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Protocol, TextIO

from selfmod.git.lock import uninterrupted
from selfmod.models.interface import Progress
from selfmod.storage import user_umask
from selfmod.subprocesses import environment_without_keys
from selfmod.text import inert, one_line
from selfmod.ui.terminal.lines import Style, output_rows, shortened, style_of

if TYPE_CHECKING:
    from selfmod.turn.changes import ChangeSet

_WIDEST = 40  # a longer cell pushes the rest of its row along
_PLAIN_WIDTH = 76
_ANSI_CODES = {
    "added": 32,
    "removed": 31,
    "changed": 33,
    "note": 36,
    "faint": 2,
    "warning": 33,
    "bold": 1,
}


class Screen(Protocol):
    """Something that selfmod can show things on."""

    def say(self, text: str, style: Style = "plain") -> None: ...

    def words(self, text: str) -> None:
        """Show what a model said, which is Markdown."""

    def step(self, title: str, output: str, more: str = "") -> None:
        """Show a step. Long output is shortened only if `more` says how to see all of it."""

    def changes(self, changes: "ChangeSet") -> None:
        """Show what a proposal would do, apart from its new code."""

    def code(self, source: str) -> None: ...

    def table(self, rows: list[list[str]]) -> None:
        """Show rows in columns. The first row is the header."""

    def busy(self, progress: Progress, reply: str = "") -> None:
        """Show what is going on, and the words so far, until the next thing is said."""

    def rest(self) -> None:
        """Clear what `busy` shows."""


class PlainScreen:
    """A screen with no colour or movement, for pipes and files."""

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


class _ColouredScreen(PlainScreen):
    """Plain text with colours, for a pager."""

    def say(self, text: str, style: Style = "plain") -> None:
        code = 0 if os.getenv("NO_COLOR") else _ANSI_CODES.get(style, 0)
        for line in inert(text).split("\n"):
            print(f"\x1b[{code}m{line}\x1b[m" if code else line, file=self._stream, flush=True)


def screen_for(stream: TextIO) -> Screen:
    if not stream.isatty():
        return PlainScreen(stream)
    from selfmod.ui.terminal.rich_screen import TerminalScreen

    return TerminalScreen(stream)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def show_lines(screen: Screen, lines: Iterable[str]) -> None:
    """Show the lines of a summary or a diff, each in the style of its sign."""
    for line in lines:
        screen.say(line, style_of(line))


@contextmanager
def paged() -> Iterator[Screen]:
    """A screen in `$PAGER` or less, if a person is reading. Leaving the pager ends the block."""
    if not is_interactive():
        yield PlainScreen(sys.stdout)
        return
    pager = _start_pager()
    if pager is None:
        yield _ColouredScreen(sys.stdout)
        return
    stream: IO[str] | None = pager.stdin
    assert stream
    try:
        with suppress(BrokenPipeError):
            yield _ColouredScreen(stream)
    finally:
        with uninterrupted():
            with suppress(BrokenPipeError):
                stream.close()
            pager.wait()


def _start_pager() -> "subprocess.Popen[str] | None":
    with suppress(OSError, ValueError):
        if command := shlex.split(os.environ.get("PAGER", "less")):
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                errors="backslashreplace",
                env={**environment_without_keys(), "LESS": f"FX{os.environ.get('LESS', '')} -R"},
                umask=user_umask(),
            )
    return None
