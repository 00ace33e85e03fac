"""Reading a folder's history: what a version changed, and which versions mention something."""

from collections.abc import Generator, Iterator
from contextlib import closing

from selfmod.history.versions import History, LogEntry

_PATCH = "--format= --no-ext-diff --no-textconv --no-color --no-show-signature"
_PREFIXES = "--src-prefix=a/", "--dst-prefix=b/"


def patch(history: History, entry: LogEntry, *options: str) -> Iterator[str]:
    arguments = "show", *_PATCH.split(), *_PREFIXES, *options, entry.commit, "--", history.pathspec
    with closing(history.repository.records(*arguments)) as lines:
        for line in lines:
            if not line.startswith((b"diff --git", b"index ")):
                yield line.decode(errors="replace").removesuffix("\r")


def mentioning(history: History, text: str) -> Generator[tuple[LogEntry, list[str]], None, None]:
    """A long summary is cut short, so git is asked as well."""
    if not history.head:
        return
    search = "-i", f"-S{text}"
    listing = "log", "--format=%H", "--no-show-signature", "--no-textconv", *search, history.head
    found = set(history.repository.git(*listing, "--", history.pathspec).split())
    wanted = text.casefold()
    for entry in history.entries():
        lines: Iterator[str] = iter(entry.message.changes)
        if entry.commit in found:
            lines = _changed_lines(patch(history, entry, "-U0", *search))
        if told := [line for line in lines if wanted in line.casefold()]:
            yield entry, told


def _changed_lines(lines: Iterator[str]) -> Iterator[str]:
    path = ""
    for line in lines:
        if line.startswith(("--- a/", "+++ b/")):
            path = line[6:].rstrip("\t")
        elif line[:1] in ("+", "-") and line[4:] != "/dev/null":
            yield f"{line[0]} {path}: {line[1:]}"
