"""Lines of text and their styles, as every screen shows them: changes, output and versions."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from selfmod.git.versions import LogEntry
from selfmod.text import count, inert

Style = Literal["plain", "added", "removed", "changed", "note", "faint", "warning", "error", "bold"]
_STEP_ROWS = 6
_SIGNS: dict[str, Style] = {
    "+": "added",
    "-": "removed",
    "~": "changed",
    "@": "faint",
    "!": "warning",
}


def style_of(line: str) -> Style:
    """The style for a line of a summary or a diff, by its sign."""
    return _SIGNS.get(line[:1], "plain")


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


def entry_lines(
    entry: LogEntry, changes: Iterable[str] | None = None, beside: str = ""
) -> Iterator[tuple[str, Style]]:
    """A version as `log` lists it. Any `changes` take the place of its summary and notes."""
    message = entry.message
    about = entry.number, entry.commit[:7], f"{entry.time:%Y-%m-%d %H:%M}", entry.author, beside
    yield "  ".join(map(str, about)).rstrip(), "faint"
    yield from ((f"> {line}", "bold") for line in message.request.split("\n"))
    yield from (
        (line, style_of(line)) for line in (message.changes if changes is None else changes)
    )
    if changes is None:
        yield from ((f"Note: {note}", "note") for note in message.notes)
