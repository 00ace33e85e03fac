"""Searching the history: when a fact came and went, and what a version did to a folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing

from selfmod.git.versions import History, LogEntry, batches
from selfmod.source.edit.erase import Mention
from selfmod.source.edit.patch import LiteralCells
from selfmod.text import count, shorten

_BINDING = re.compile(r"(\w+)\s*(?::[^=]*)?=\s*(.*?)\s*(#[^\"']*)?$")
_MOST_LINES = 30
_PATCH = "--format= --no-ext-diff --no-textconv --no-color --no-show-signature"
_PREFIXES = "--src-prefix=a/", "--dst-prefix=b/"


def mentions(history: History, text: str) -> Generator[tuple[LogEntry, list[str]], None, None]:
    """A program's versions, newest first, each with its changes that mention the text.

    No code runs for this. A version's summary usually has the answer. Comparing every pair of
    files would take minutes, so git is asked only where the summary is not marked complete.
    """
    mention = Mention(text, whole_words=False)
    with closing(history.entries()) as entries:
        for batch in batches(entries):
            compared = _compare(history, mention, list(filter(_needs_comparing, batch)))
            for entry in batch:
                if lines := _lines_to_show(entry, mention, compared.get(entry.commit, [])):
                    yield entry, lines


def mentioning(history: History, text: str) -> Generator[tuple[LogEntry, list[str]], None, None]:
    """As `mentions`, for a folder. A long summary is cut short, so git is asked as well."""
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
        if found_lines := [line for line in lines if wanted in line.casefold()]:
            yield entry, found_lines


def patch(history: History, entry: LogEntry, *options: str) -> Iterator[str]:
    """The lines of a version's diff."""
    arguments = "show", *_PATCH.split(), *_PREFIXES, *options, entry.commit, "--", history.pathspec
    with closing(history.repository.records(*arguments)) as lines:
        for line in lines:
            if not line.startswith((b"diff --git", b"index ")):
                yield line.decode(errors="replace").removesuffix("\r")


def _needs_comparing(entry: LogEntry) -> bool:
    return len(entry.parents) < 2 and not entry.message.is_complete


def _lines_to_show(entry: LogEntry, mention: Mention, compared: list[str]) -> list[str]:
    """The version's lines that have the mention. Of a merge, only its own decisions count."""
    if len(entry.parents) > 1:
        return [f"Note: {note}" for note in entry.message.notes if mention.is_in(note)]
    summarised = [line for line in entry.message.changes if mention.is_in(line)]
    lines = summarised if _summary_has_all(summarised, compared) else compared
    more = len(lines) - _MOST_LINES
    return lines if more <= 0 else [*lines[:_MOST_LINES], f"~ and {count(more, 'more change')}"]


def _summary_has_all(summarised: list[str], compared: list[str]) -> bool:
    """Whether the summary has it all, saying in one line what the file shows as two."""
    return len(compared) <= sum(2 if line[0] == "~" else 1 for line in summarised)


def _compare(history: History, mention: Mention, entries: list[LogEntry]) -> dict[str, list[str]]:
    """For each commit, the facts with the mention that its file lost and gained."""
    net: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for commit, sign, fact in _changed_facts(history, mention, entries) if entries else ():
        net[commit][fact] += 1 if sign == "+" else -1
        if not net[commit][fact]:
            del net[commit][fact]
    return {
        commit: [
            f"{sign} {shorten(fact, 300)}"
            for sign, side in (("-", -facts), ("+", +facts))
            for fact in side.elements()
        ]
        for commit, facts in net.items()
    }


def _changed_facts(
    history: History, mention: Mention, entries: list[LogEntry]
) -> Iterator[tuple[str, str, str]]:
    options = "--stdin", "--root", "--patch", "--unified=0", "--text", "--no-renames"
    feed = "".join(f"{entry.commit}\n" for entry in entries).encode()
    commits = {entry.commit for entry in entries}
    commit, holder, in_hunk = "", "", False
    for raw in history.repository.records("diff-tree", *options, "--", history.pathspec, feed=feed):
        line = _decoded(raw)
        if line in commits:
            commit, in_hunk = line, False
        elif line.startswith("@@"):
            holder, in_hunk = _name_opened(line.partition(" @@ ")[2]), True
        elif in_hunk and line[:1] in ("+", "-"):
            holder = _name_opened(line[1:]) if line[1:2].isidentifier() else holder
            if mention.is_in(line) or mention.is_in(holder):
                facts = _facts_on(line[1:], holder)
                yield from ((commit, line[0], fact) for fact in facts if mention.is_in(fact))


def _decoded(raw: bytes) -> str:
    try:
        return raw.decode().rstrip()
    except UnicodeError:
        return raw.decode("latin-1").rstrip()


def _name_opened(line: str) -> str:
    """The name whose literal goes on below this line."""
    binding = _BINDING.match(line)
    return binding[1] if binding and binding[2][-1:] in ("[", "{", "(") else ""


def _facts_on(line: str, holder: str) -> list[str]:
    binding = _BINDING.match(line)
    if binding and (display := LiteralCells.read(binding[2])):
        items = [f"{binding[1]}: {cell.label}{cell.value}" for cell in display.cells]
        return [*items, *filter(None, [binding[3]])]
    if _name_opened(line):
        return []
    item = line.strip().removesuffix(",")
    return [f"{holder}: {item}" if holder and line[:1].isspace() else item]


def _changed_lines(lines: Iterator[str]) -> Iterator[str]:
    path = ""
    for line in lines:
        if line.startswith(("--- a/", "+++ b/")):
            path = line[6:].rstrip("\t")
        elif line[:1] in ("+", "-") and line[4:] != "/dev/null":
            yield f"{line[0]} {path}: {line[1:]}"
