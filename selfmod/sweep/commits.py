"""The checkout's commits since a review that touch what it or its item names, or name the item."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from selfmod.git.command import GitError
from selfmod.sweep.checkout import Checkout, is_private
from selfmod.sweep.records import Head, Record
from selfmod.sweep.sources.interface import digest
from selfmod.text import inert, one_line, shorten

_MOST_COMMITS = 2_000  # since one review
_MOST_TOLD = 10
_MOST_NAMES, _MOST_UNKNOWN_NAMES = 200, 20
_WORD = re.compile(r"[\w.@+~/-]+")
_PATH = re.compile(r"\.[A-Za-z]|.*(?:/|\w\.[A-Za-z]\w{0,9}$)")
# An id that is a plain word or number counts only where the words before it point to an item.
_MENTION = re.compile(
    r"(?:(?<![\w/])#|\bgh-|\b(?:issue|item|ticket|pr|pull|pull request)s?[ /#]+"
    r"|\b(?:fix(?:e[sd])?|(?:close|resolve)[sd]?):? +(?!\d))(?=(\w[\w-]*))",
    re.IGNORECASE,
)
_COMPOUND = re.compile(r"\w+(?:[-_]\w+)+|\b[0-9a-f]{10}\b")


@dataclass(frozen=True)
class CheckoutCommit:
    """A commit, with those of its paths that are in the checkout."""

    message: str
    paths: tuple[str, ...]


class _PathIndex:
    """Paths by the ways in which people name them: whole, by their end, or by their folder."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths, self._by_name = set(paths), defaultdict[str, set[str]](set)
        for path in self._paths:
            folders = (path[:at] for at, letter in enumerate(path) if letter == "/")
            for name in (*_ends(path), *folders):
                self._by_name[name].add(path)

    def named(self, name: str) -> set[str]:
        """The paths that the name may mean. That in a traceback or a link ends with its path."""
        if name in self._paths:
            return {name} if "/" in name else self._by_name[name]
        if name in self._by_name:
            return self._by_name[name]
        return set([end for end in _ends(name) if end in self._paths][:1])


class CommitLog:
    """The checkout's history up to its HEAD. Its methods raise GitError and SetupError.

    A record keeps a digest of the committed files that it names, which tells of a change even
    where a rebase or a shallow clone has lost the commit that was reviewed.
    """

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self.head = checkout, checkout.head
        self._since: dict[str | int, dict[str, int] | None] = {}  # by a base, or by how many
        self._commits: dict[str, CheckoutCommit] = {}
        self._touching, self._naming = (defaultdict[str, set[str]](set) for _ in range(2))
        self._subjects: dict[str, str] = {}

    def names_in(self, text: str, certain: Iterable[str] = ()) -> list[str]:
        """The `certain` paths, and the files and folders that the text names, there yet or not."""
        if not self._checkout.repository:
            return []
        known = dict.fromkeys([*certain, *(name for name in self._odd_names if name in text)])
        unknown: dict[str, None] = {}
        for word in dict.fromkeys(_WORD.findall(text.replace("\\", "/"))):
            word = word.rstrip(".")[-300:]
            name = word.removeprefix("./").strip("/")
            # A word such as "Makefile" is a name, but one such as "test" is only a word.
            if name and (_PATH.match(word) or not name.islower()) and self._index.named(name):
                known[name] = None
            elif name and _PATH.match(word):
                unknown[name] = None
        return [*known][:_MOST_NAMES] + [*unknown][:_MOST_UNKNOWN_NAMES]

    def mark_of(self, names: Iterable[str]) -> str:
        """A digest of the named files, as they are committed. Empty with no repository."""
        if not self._checkout.repository:
            return ""
        return digest([(path, self._tree[path]) for path in sorted(self._named(names))])

    def news_for(self, item: str, record: Record, start: str = "") -> list[str]:
        """A line for each commit that bears on the item since its review, newest first.

        The item's `start` stands in where a record has no names, as one of version 1 has not.
        """
        head = record.head
        if not (head.reviewed and self.head) or head.commit == self.head:
            return []
        order = self._commits_since(head)
        causes = dict.fromkeys(self._naming.get(item.lower(), set()) & order.keys(), "names it")
        if head.files:
            names = head.names if head.files != self.mark_of(head.names) else []
        else:
            names = self.names_in(" ".join([start, *record.reviews[:1]])) if order else []
        for path in sorted(self._named(names) | self._removed_among(names), reverse=True):
            commits = self._touching.get(path, set()) & order.keys()
            causes |= dict.fromkeys(commits, f"touches {shorten(inert(one_line(path)), 200)}")
        if names and head.files and not causes:
            return [f"{self.head[:10]} has other versions of the files that it names"]
        newest = sorted(causes, key=order.__getitem__)[:_MOST_TOLD]
        return [f"{name[:10]} {causes[name]}{self._subject(name)}" for name in newest]

    def _named(self, names: Iterable[str]) -> set[str]:
        return {path for name in names for path in self._index.named(name)}

    def _removed_among(self, names: list[str]) -> set[str]:
        return {path for name in names for path in self._removed.named(name)}

    @cached_property
    def _removed(self) -> _PathIndex:
        return _PathIndex(self._touching.keys() - self._tree.keys())

    @cached_property
    def _tree(self) -> dict[str, str]:
        """The mode and hash of each committed file."""
        listing = self._ask("ls-tree", "-rz", self.head) if self.head else ""
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return {path: blob for blob, name in entries if (path := self._checkout.path_of(name))}

    @cached_property
    def _index(self) -> _PathIndex:
        return _PathIndex(self._tree)

    @cached_property
    def _odd_names(self) -> list[str]:
        """The files' names that are not one word, as those with a space are not."""
        names = {os.path.basename(path) for path in self._tree}
        return sorted(name for name in names if not _WORD.fullmatch(name))

    def _commits_since(self, head: Head) -> dict[str, int]:
        """The commits that the review did not see, each with its place, newest first."""
        if re.fullmatch("[0-9a-f]{40,64}", head.commit):
            if head.commit not in self._since:
                self._since[head.commit] = None
                with suppress(GitError):  # the commit is gone
                    span = "--cherry-pick", "--right-only", f"{head.commit}...{self.head}"
                    self._since[head.commit] = self._load(self._list(*span))
            if (found := self._since[head.commit]) is not None:
                return found
        later = bisect_left(self._by_age, -head.seen_at, key=itemgetter(0))
        if later not in self._since:
            self._since[later] = self._load([name for _, name in self._by_age[:later]])
        return self._since[later] or {}

    @cached_property
    def _by_age(self) -> list[tuple[int, str]]:
        """The latest commits, newest first, each after its time with a minus."""
        lines = map(str.split, self._list("--timestamp", self.head))
        return sorted(((-int(time), name) for time, name in lines), key=itemgetter(0))

    def _list(self, *arguments: str) -> list[str]:
        return self._ask("rev-list", f"--max-count={_MOST_COMMITS}", *arguments).splitlines()

    def _load(self, names: list[str]) -> dict[str, int]:
        """Read and index the commits that are new here, and return the place of each."""
        if unread := [name for name in names if name not in self._commits]:
            form = "--format=%x00%x00%x00%H %B%x00", "--name-only", "--no-renames", "-z", "--root"
            log = self._ask("log", "--no-walk", "--no-relative", *form, *unread, "--")
            for entry in re.split("\0{3}(?=[0-9a-f]{40})", log)[1:]:
                self._add(entry)
            self.__dict__.pop("_removed", None)
        return {name: place for place, name in enumerate(names)}

    def _add(self, entry: str) -> None:
        header, _, listed = entry.partition("\0")
        name, _, message = header.partition(" ")
        files = [file for file in listed.lstrip("\0").removeprefix("\n").split("\0") if file]
        paths = tuple(filter(None, map(self._checkout.path_of, files)))
        self._commits[name] = CheckoutCommit(message, paths)
        for path in paths:
            self._touching[path].add(name)
        if not files or not all(map(self._checkout.is_the_sweeps, files)):
            for item in (*_MENTION.findall(message), *_COMPOUND.findall(message)):
                self._naming[item.lower()].add(name)

    def _subject(self, name: str) -> str:
        """The commit's subject after a colon, unless it may tell of local-only text."""
        if name not in self._subjects:
            commit, checkout = self._commits[name], self._checkout
            subject = shorten(inert(checkout.scrub(commit.message.partition("\n")[0])), 120)
            is_marked = is_private(os.fsencode(commit.message), str) or any(
                checkout.local_only(path) for path in commit.paths
            )
            self._subjects[name] = "" if is_marked else f": {subject}"
        return self._subjects[name]

    def _ask(self, *arguments: str) -> str:
        return self._checkout.query(*arguments)


def _ends(path: str) -> Iterator[str]:
    """The path, and then that without each of its folders in turn."""
    parts = path.split("/")
    return ("/".join(parts[at:]) for at in range(len(parts)))
