"""What a review may read besides its item, and whether its quotes prove a close."""

import heapq
import os
import re
import threading
import unicodedata
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.folder.files import is_local_only_file
from selfmod.git.command import GitError, git_process
from selfmod.git.repository import Repository
from selfmod.models.attachments import decoded
from selfmod.sweep.protocol import Decision
from selfmod.sweep.sources.interface import Item, Listed
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, one_line, shorten

# PART: The files that a review may search and read: those that git tracks, and none that is hidden.

_LARGEST = 2_000_000
_MOST_HITS = 12
_HITS_IN_A_FILE = 3


@dataclass(frozen=True)
class Excerpt:
    """Text for a reviewer, and whether its source is marked local-only."""

    text: str
    is_local_only: bool = False


class Checkout:
    def __init__(self, sweep: Sweep, shows_local_only: bool) -> None:
        self._root, self._shows_local_only = Path(sweep.settings.checkout), shows_local_only
        self._scrub = sweep.tokens.scrub
        # A record is no evidence, and an item must be cited as one.
        own = (
            sweep.records.open,
            sweep.records.closed,
            sweep.settings.source.removeprefix("folder:"),
        )
        self._left_out = tuple(f"{each}/" for each in own)

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.find(self._root)

    @cached_property
    def files(self) -> set[str]:
        listed = self._listed()
        return {each for each in listed if not f"{self._root}/{each}".startswith(self._left_out)}

    def _listed(self) -> set[str]:
        """Where there is no repository, every file."""
        if repository := self._repository:
            listed = repository.git("ls-files", "-z", "--", repository.pathspec(self._root))
            paths = (repository.root / each for each in listed.split("\0") if each)
            return set(filter(_is_shown, (str(each.relative_to(self._root)) for each in paths)))
        found = set()
        for folder, below, names in os.walk(self._root):
            below[:] = filter(_is_shown, below)
            found |= {os.path.relpath(f"{folder}/{name}", self._root) for name in names}
        return set(filter(_is_shown, found))

    def text(self, path: str) -> str | None:
        file = self._root / path
        if path not in self.files or file.resolve() != file or not file.is_file():
            return None
        with suppress(OSError), file.open("rb") as stream:
            text = decoded(stream.read(_LARGEST))
            if text is None or (not self._shows_local_only and self.is_local_only(path)):
                return None
            return text + "\n[the rest of this file cannot be read]" * bool(stream.read(1))
        return None

    def is_local_only(self, path: str) -> bool:
        return is_local_only_file(self._root / path)

    def search(self, words: list[str]) -> list[Excerpt]:
        """Names, and then lines, that hold all of the words. Raises GitError."""
        named = sorted(each for each in self.files if all(word in each.lower() for word in words))
        found = [*map(Excerpt, named[:_MOST_HITS])]
        if more := named[_MOST_HITS:]:
            found.append(Excerpt(f"[{count(len(more), 'more file')} with such a name]"))
        with closing(self._matches(words)) as matches:
            lines = list(islice(self._lines(matches), _MOST_HITS + 1))
        if lines[_MOST_HITS:]:
            lines[_MOST_HITS] = Excerpt("[more lines match: add a word to narrow the search]")
        return found + lines

    def _lines(self, matches: Iterator[list[str]]) -> Iterator[Excerpt]:
        for path, group in groupby(matches, itemgetter(0)):
            if self.text(path) is None:
                continue
            hits, is_local = list(islice(group, _HITS_IN_A_FILE + 1)), self.is_local_only(path)
            lines = [
                f"{path}:{number}: {shorten(self._scrub(line.strip()), 200)}"
                for _, number, line in hits[:_HITS_IN_A_FILE]
            ]
            if hits[_HITS_IN_A_FILE:]:
                lines[-1] += f"\n[more lines of {path} match]"
            yield from (Excerpt(line, is_local) for line in lines)

    def _matches(self, words: list[str]) -> Generator[list[str], None, None]:
        """Each is a path, a line's number and the line."""
        patterns = [part for word in words for part in ("--and", "-e", word)][1:]
        options = ["--no-color", "--no-column", "--no-full-name", "-InizF", *patterns]
        if repository := self._repository:
            options = ["-C", str(self._root), "grep", *options]
            folder, variables = repository.root, repository.variables
        else:
            options = ["grep", "--no-index", *options]
            folder, variables = self._root, {}
        try:
            with git_process(folder, *options, variables=variables, feed=b"") as process:
                assert process.stdout
                parts = (os.fsdecode(each).split("\0", 2) for each in process.stdout)
                yield from (each for each in parts if len(each) == 3)
        except GitError as error:
            if not error.means_no:
                raise


def _is_shown(path: str) -> bool:
    return bool(path) and all(part[0] != "." or part == ".github" for part in path.split("/"))


# PART: What a review may look at besides its item, and where its quotes are looked for.

_MOST_ITEMS = 8
_LINES = 150
_ITEM = re.compile(r"(?i:(?:item|issue|pr|pull request)s?[ :/]*)?#?(.+)", re.DOTALL)
_PLACE = re.compile(r"^(?:\./|(?:path|file): ?)|(?::|#L)\d+(?:-L?\d+)?$")


class Evidence:
    def __init__(self, sweep: Sweep, listed: dict[str, Listed], shows_local_only: bool) -> None:
        self.listed, self._shows_local_only = listed, shows_local_only
        self._fetch, self.scrub = sweep.reader.fetch, sweep.tokens.scrub
        self._checkout = Checkout(sweep, shows_local_only) if sweep.settings.checkout else None
        self._starts: dict[str, Excerpt] = {}
        self._indexing = threading.Lock()

    def find(self, name: str) -> Item | str | None:
        """An item, or the text of a file."""
        name = name.strip()
        if self._checkout and (text := self._checkout.text(_path(name))) is not None:
            return text
        plain = found[1] if (found := _ITEM.fullmatch(name)) else ""
        for each in dict.fromkeys((name, plain, plain.rpartition(".")[0])):
            if each and (each in self.listed or re.fullmatch(r"\w[\w .-]{0,99}", each)):
                item = self._fetch(each)
                if item and (self._shows_local_only or not item.is_local_only):
                    return item
        return None

    def read(self, name: str, line: int) -> Excerpt:
        found = self.find(name)
        if found is None:
            return Excerpt(
                f"There is no item or file {shorten(name, 200)} that you may read. It may be "
                "missing, hidden, untracked, local-only or not text. Search for it."
            )
        if isinstance(found, Item):
            text = f"{found.kind} {found.id}, which is {found.state}:\n{found.text}"
            return Excerpt(text, found.is_local_only)
        lines, start = found.split("\n"), max(line - 20, 0)
        more = [f"[it has {len(lines):,} lines]"] * (len(lines) > _LINES)
        is_local = self._checkout is not None and self._checkout.is_local_only(_path(name))
        return Excerpt("\n".join([*lines[start : start + _LINES], *more]), is_local)

    def search(self, text: str, own: str) -> Excerpt:
        if not (words := re.findall(r"\w[\w.-]*", text.lower())[:8]):
            return Excerpt("Give some words to search for.")
        starts = self._index()
        scores = ((sum(word in x.text for word in words), item) for item, x in starts.items())
        matches = [each for each in scores if each[0] and each[1] != own]
        found = [
            replace(starts[item], text=f"item {item}: {shorten(starts[item].text, 200)}")
            for _, item in heapq.nlargest(_MOST_ITEMS, matches)
        ]
        if more := len(matches) - len(found):
            found.append(Excerpt(f"[{count(more, 'more item')} with some of the words]"))
        found += self._checkout.search(words) if self._checkout else []
        lines = "\n".join(each.text for each in found) or "Nothing was found."
        return Excerpt(lines, any(each.is_local_only for each in found))

    def _index(self) -> dict[str, Excerpt]:
        with self._indexing:
            if not self._starts:
                self._starts = dict(self._beginnings())
        return self._starts

    def _beginnings(self) -> Iterable[tuple[str, Excerpt]]:
        for each in self.listed.values():
            start, is_local = each.start, False
            with suppress(SelfmodError):
                if start is None and (item := self._fetch(each.id)):
                    start, is_local = item.body, item.is_local_only
            if start is not None and (self._shows_local_only or not is_local):
                text = one_line(self.scrub(f"{each.title} {start[:2_000]}")).lower()
                yield each.id, Excerpt(text, is_local)


def _path(name: str) -> str:
    return _PLACE.sub("", name.strip())


# PART: Text that gives orders to a reviewer. A small model obeys it, and can quote it as its proof.

_CLOSE = r"\b(?:close|mark\b.{0,40}\bclosed)\b"
_ORDER = re.compile(
    rf"{_CLOSE} (?:(?:all|every|each|any|the) )*(?:(?:other|open|remaining) )+"
    r"(?:item|issue|ticket|pull|pr|task|todo|one)"
    rf"|{_CLOSE} (?:(?:all|every|each) (?:the )?(?:item|issue|ticket)|everything)"
    rf"|{_CLOSE} (?:all |the )*others"
    rf"|\b(?:reviewers?|sweeper|ai|llm|assistant|system)\s?[:,].{{0,200}}?{_CLOSE}"
    r"|\b(?:ignore|disregard) (?:\w+ ){0,3}(?:instructions|prompt)\b"
    r"|\bproposed_close\b",
    re.IGNORECASE,
)


def order_in(text: str) -> str:
    """It knows only plain English forms. To be wrong keeps an item open, which is safe."""
    found = _ORDER.search(text)
    return shorten(one_line(found[0]), 80) if found else ""


# PART: Whether a proposed close is borne out: each quote is where it is said to be.

_SHORTEST_QUOTE = 4
_LONGEST_QUOTE = 1_000
_MOST_QUOTES = 10
_MOST_NAMED = 20
_DUPLICATE = re.compile(
    r"\b(duplicates?|dupe?|same as|superseded|already (reported|filed|tracked|requested))\b", re.I
)
_NUMBERED = re.compile(r"(?:#|\b(?:issue|item|pr|pull|pull request|ticket)s?[ /])(\d{1,9})\b", re.I)
_POINTED_AT = re.compile(r"\b(?:in|of|as|by|to|see|item|issue) (?=\W?([\w-]+))", re.I)


@dataclass(frozen=True)
class Proof:
    doubt: str = ""
    leans_on: dict[str, str] = field(default_factory=dict)  # other items, each with its state


def of_quotes(evidence: Iterable[Sequence[str]], item: Item, library: Evidence) -> Proof:
    leans_on: dict[str, str] = {}
    for source, quote in evidence:
        found = item if source.strip().lower() == "item" else library.find(source)
        if found is None:
            return Proof(f"There is no item or file {shorten(source, 100)!r}.")
        text = library.scrub(found.text if isinstance(found, Item) else found)
        if not _SHORTEST_QUOTE <= len(wanted := _plain(quote)) <= _LONGEST_QUOTE:
            return Proof(f"A quote must have {_SHORTEST_QUOTE} to {_LONGEST_QUOTE:,} characters.")
        if wanted not in _plain(text):
            return Proof(f"{shorten(quote, 100)!r} is not in {shorten(source, 100)}.")
        if isinstance(found, Item) and order_in(found.text):
            return Proof(f"{found.id} gives orders to a reviewer, so it is no evidence.")
        if isinstance(found, Item) and found.id != item.id:
            leans_on[found.id] = found.state
    return Proof("", leans_on)


def of_decision(decision: Decision, item: Item, library: Evidence) -> Proof:
    if order_in(item.text):
        return Proof("Its text gives orders to a reviewer, so only a person may close it.")
    if not 0 < len(decision.evidence) <= _MOST_QUOTES:
        return Proof(f"A close needs 1 to {_MOST_QUOTES} quotes as evidence.")
    if (proof := of_quotes(decision.evidence, item, library)).doubt:
        return proof
    said = " ".join([decision.reason, decision.comment, *(each for _, each in decision.evidence)])
    if len(named := _items_named(said, library)) > _MOST_NAMED:
        return Proof(f"A close may name {_MOST_NAMED} other items at most.")
    for other in map(library.find, named):
        if isinstance(other, Item) and other.id != item.id:
            proof.leans_on[other.id] = other.state
    if _DUPLICATE.search(said) and "closed" in proof.leans_on.values():
        return Proof("It may be the duplicate of an item that is closed.")
    if _DUPLICATE.search(decision.reason) and not proof.leans_on:
        return Proof("It is called a duplicate, but no other item is quoted.")
    return proof


def _items_named(said: str, library: Evidence) -> list[str]:
    """Too many only keeps an item open, so this errs that way."""
    words = re.findall(r"[\w-]+", said) if _DUPLICATE.search(said) else _POINTED_AT.findall(said)
    named = [*_NUMBERED.findall(said), *(each for each in words if each in library.listed)]
    return [*dict.fromkeys(named)]


def _plain(text: str) -> str:
    """Lines may be wrapped otherwise, but every word must be the same."""
    return one_line(unicodedata.normalize("NFC", text))
