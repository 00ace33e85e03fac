"""Searching the history: when a fact came and went, and what a version did to a folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing

from selfmod.git.versions import History, LogEntry, batches
from selfmod.source.edit.erase import Mention
from selfmod.source.edit.patch import LiteralCells
from selfmod.text import count, shorten

# PART: When a fact came, changed and went. No code runs here.
#
# A version's summary usually has the answer. Comparing every pair of files would take minutes, so
# git is asked only about versions whose trailers do not call it complete.

_BINDING = re.compile(r"(\w+)\s*(?::[^=]*)?=\s*(.*?)\s*(#[^\"']*)?$")
_MOST_LINES = 30


def mentions(history: History, text: str) -> Generator[tuple[LogEntry, list[str]], None, None]:
    """Newest first, each version with those of its changes that mention the text."""
    mention = Mention(text, whole_words=False)
    with closing(history.entries()) as entries:
        for batch in batches(entries):
            compared = _compare(
                history, mention, [each for each in batch if _needs_comparing(each)]
            )
            for entry in batch:
                if lines := _told(entry, mention, compared.get(entry.commit, [])):
                    yield entry, lines


def _needs_comparing(entry: LogEntry) -> bool:
    return len(entry.parents) < 2 and not entry.message.is_complete


def _told(entry: LogEntry, mention: Mention, compared: list[str]) -> list[str]:
    """A merge repeats what its sides did, so only its own decisions count."""
    if len(entry.parents) > 1:
        return [f"Note: {note}" for note in entry.message.notes if mention.is_in(note)]
    summarised = [line for line in entry.message.changes if mention.is_in(line)]
    lines = (
        compared
        if len(compared) > len(summarised) and not _pairs(summarised, compared)
        else summarised
    )
    more = len(lines) - _MOST_LINES
    return lines if more <= 0 else [*lines[:_MOST_LINES], f"~ and {count(more, 'more change')}"]


def _pairs(summarised: list[str], compared: list[str]) -> bool:
    """Whether the summary has it all, saying in one line what the file shows as two."""
    return len(compared) <= sum(2 if line[0] == "~" else 1 for line in summarised)


def _compare(history: History, mention: Mention, entries: list[LogEntry]) -> dict[str, list[str]]:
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
    feed = "".join(f"{each.commit}\n" for each in entries).encode()
    commits = {each.commit for each in entries}
    commit, holder, in_hunk = "", "", False
    for raw in history.repository.records("diff-tree", *options, "--", history.pathspec, feed=feed):
        line = _decoded(raw)
        if line in commits:
            commit, in_hunk = line, False
        elif line.startswith("@@"):
            holder, in_hunk = _opened(line.partition(" @@ ")[2]), True
        elif in_hunk and line[:1] in ("+", "-"):
            holder = _opened(line[1:]) if line[1:2].isidentifier() else holder
            if mention.is_in(line) or mention.is_in(holder):
                facts = _facts_on(line[1:], holder)
                yield from ((commit, line[0], fact) for fact in facts if mention.is_in(fact))


def _decoded(raw: bytes) -> str:
    try:
        return raw.decode().rstrip()
    except UnicodeError:
        return raw.decode("latin-1").rstrip()


def _opened(line: str) -> str:
    """The name whose literal goes on below this line."""
    binding = _BINDING.match(line)
    return binding[1] if binding and binding[2][-1:] in ("[", "{", "(") else ""


def _facts_on(line: str, holder: str) -> list[str]:
    binding = _BINDING.match(line)
    if binding and (display := LiteralCells.read(binding[2])):
        items = [f"{binding[1]}: {cell.label}{cell.value}" for cell in display.cells]
        return [*items, *filter(None, [binding[3]])]
    if _opened(line):
        return []
    item = line.strip().removesuffix(",")
    return [f"{holder}: {item}" if holder and line[:1].isspace() else item]


# PART: Reading a folder's history: what a version changed, and which versions mention something.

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
