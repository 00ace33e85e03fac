"""A version, as lines to show."""

from collections.abc import Iterable, Iterator

from selfmod.git.versions import LogEntry
from selfmod.ui.chat.screen import Screen, Style, style_of

Line = tuple[str, Style]


def told(entry: LogEntry, changes: Iterable[str] | None = None, beside: str = "") -> Iterator[Line]:
    """`changes` stand for the summary and notes."""
    message = entry.message
    about = entry.number, entry.commit[:7], f"{entry.time:%Y-%m-%d %H:%M}", entry.author, beside
    yield "  ".join(map(str, about)).rstrip(), "faint"
    yield from ((f"> {line}", "bold") for line in message.request.split("\n"))
    yield from (
        (line, style_of(line)) for line in (message.changes if changes is None else changes)
    )
    if changes is None:
        yield from ((f"Note: {note}", "note") for note in message.notes)


def show_entry(
    screen: Screen, entry: LogEntry, changes: Iterable[str] | None = None, beside: str = ""
) -> None:
    for text, style in told(entry, changes, beside):
        screen.say(text, style)
    screen.say("")
