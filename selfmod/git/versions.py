"""Reading the versions of a file or a folder, and which of them stand after undos."""

import itertools
import os
import re
import subprocess
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.git.command import GitError, git_bytes
from selfmod.git.message import CommitMessage
from selfmod.git.objects import blobs
from selfmod.git.repository import Repository, author_if_shared, shallowness
from selfmod.text import count

_BATCH = 1_000
_LOG = (
    *("log", "-z", "--date-order", "--no-show-signature", "--no-follow"),
    *("--encoding=UTF-8", "--format=%H%n%P%n%at%n%an%n%B"),
)
_LONGEST_NUMBER = 6  # more digits than these are a hash


@dataclass(frozen=True)
class LogEntry:
    """One version, as the log lists it. The oldest is number 1."""

    number: int
    commit: str
    parents: tuple[str, ...]
    seconds: int
    author: str
    text: str

    @cached_property
    def message(self) -> CommitMessage:
        return CommitMessage.parse(self.text)

    @property
    def id(self) -> str:
        """Its lasting name. It outlasts a `forget`, unless the commit was made with plain git."""
        return self.message.id or self.commit

    def is_named(self, name: str) -> bool:
        """Whether this is its id, or the start of its hash."""
        return bool(name) and (name == self.message.id or self.commit.startswith(name))

    @property
    def time(self) -> datetime:
        return local_time(self.seconds)

    def __str__(self) -> str:
        return f"version {self.number} ({self.commit[:7]}, {self.message.quoted})"


class History:
    """The versions of a file or a folder, as they stood when this was made.

    It has both sides of a merge, in the order of their times.
    """

    def __init__(self, repository: Repository, path: Path, head: str = "") -> None:
        self.repository = repository
        self.relative = repository.relative(path)
        self.pathspec = repository.pathspec(path)
        # With no pathspec, the list has the commits that only move files that git does not hold.
        self._only = [] if path == repository.root else ["--full-history", "--", self.pathspec]
        self.head = head or repository.commit_named("HEAD")

    @cached_property
    def size(self) -> int:
        arguments = "rev-list", "--count", self.head, *self._only
        return int(self.repository.git(*arguments)) if self.head else 0

    def entries(self, oldest_first: bool = False) -> Generator[LogEntry, None, None]:
        """The versions, newest first by default. They are streamed, so close the generator."""
        if not self.head:
            return
        numbers = itertools.count(1) if oldest_first else itertools.count(self.size, -1)
        arguments = *_LOG, *["--reverse"] * oldest_first, self.head, *self._only
        with closing(self.repository.records(*arguments, end=b"\0")) as records:
            yield from map(_entry, numbers, records)

    def listed_within(self, seconds: float, since: str = "") -> list[LogEntry]:
        """The versions, oldest first, or those from the commit `since` on, numbered from 1.

        Raises TimeoutError if git takes longer than `seconds`.
        """
        if not self.head:
            return []
        arguments = *_LOG, "--reverse", *self._range(since), *self._only
        listed = _output(self.repository, seconds, *arguments).split(b"\0")[:-1]
        return list(map(_entry, itertools.count(1), listed))

    def first_parents(self, seconds: float, since: str = "") -> dict[str, str]:
        """The first parent of every commit that has one, whether or not it is a version."""
        arguments = "rev-list", "--parents", *self._range(since), "--"
        listed = _output(self.repository, seconds, *arguments).decode()
        families = map(str.split, listed.splitlines())
        return {family[0]: family[1] for family in families if len(family) > 1}

    def _range(self, since: str) -> list[str]:
        return [self.head, "--not", f"{since}^@"] if since else [self.head]

    def before_renaming(self, first: LogEntry, seconds: float) -> "History | None":
        """The history of the file that this one was renamed or copied from in its first version."""
        if not first.parents:
            return None
        # As a copy too: after a plain `mv`, selfmod commits the new name and git keeps the old.
        options = "-r", "-z", "--name-status", "--find-copies-harder", "--diff-filter=CR"
        ends = first.parents[0], first.commit, "--", f"*{Path(self.relative).suffix}"
        fields = os.fsdecode(_output(self.repository, seconds, "diff-tree", *options, *ends))
        names = fields.split("\0")
        if former := dict(zip(names[2::3], names[1::3], strict=True)).get(self.relative):
            return History(self.repository, self.repository.root / former, first.parents[0])
        return None

    def find(self, version: str | None) -> LogEntry:
        """The version with this number or hash, or the last by this date. With None, the latest."""
        with closing(self.entries()) as entries:
            found = find_version(entries, version)
        if not found:
            raise SetupError(self._missing(version and version.strip().lower()))
        return found

    def _missing(self, version: str | None) -> str:
        if not self.size or version is None:
            return "The program has no versions yet."
        if len(version) > _LONGEST_NUMBER and self.repository.commit_named(version):
            return (
                f"{version} is a commit, but not a version of this program on this branch. "
                "It may leave the file as it is, or be from before the history was rewritten."
            )
        first = self.find("1").time
        return (
            f"There is no version {version}. There {'is' if self.size == 1 else 'are'} "
            f"{count(self.size, 'version')}, from {first:%Y-%m-%d %H:%M} on, which `log` lists. "
            f"{shallowness(self.repository)}"
        ).strip()

    def commit_of(self, version: str) -> str:
        return commit_of(self.repository, version, self.head) if self.head else ""

    def content(self, commit: str) -> bytes | None:
        """The file in that commit, or None if it is not there."""
        name, repository = f"{commit}:{self.relative}", self.repository
        try:
            return git_bytes(
                repository.root, "cat-file", "--filters", name, variables=repository.variables
            )
        except GitError:
            if repository.git("ls-tree", "--name-only", commit, "--", self.pathspec):
                raise
            return None

    def content_before(self, entry: LogEntry) -> bytes | None:
        return self.content(entry.parents[0]) if entry.parents else None

    def blobs(self, commits: list[str]) -> Generator[bytes, None, None]:
        """The file in each of these commits, as git stores it, or nothing where it is missing."""
        return blobs(self.repository, [f"{commit}:{self.relative}" for commit in commits])

    def with_sizes(self, entries: Iterable[LogEntry]) -> Iterator[tuple[LogEntry, int]]:
        """Each entry with the number of bytes in its file."""
        for batch in batches(entries):
            names = "".join(f"{entry.commit}:{self.relative}\n" for entry in batch)
            sizes = self.repository.git(
                "cat-file", "--batch-check=%(objectsize)", feed=os.fsencode(names)
            )
            for entry, size in zip(batch, sizes.split("\n"), strict=False):
                # git says "missing" of a lost object too, for which `content` raises.
                yield (
                    entry,
                    int(size) if size.isdecimal() else len(self.content(entry.commit) or b""),
                )


def find_version(entries: Iterator[LogEntry], version: str | None) -> LogEntry | None:
    """As `History.find`, among versions that are given newest first."""
    version, most = "head" if version is None else version.strip().lower(), 1
    if version == "head":
        matches = entries
    elif re.fullmatch(rf"[0-9]{{1,{_LONGEST_NUMBER}}}", version):
        matches = (entry for entry in entries if entry.number == int(version))
    elif re.fullmatch(r"[0-9a-f]{4,64}", version):
        matches, most = (entry for entry in entries if entry.commit.startswith(version)), 2
    else:
        moment = _last_moment(version)
        matches = (entry for entry in entries if entry.seconds <= moment)
    found = list(islice(matches, most))
    if len(found) > 1:
        raise SetupError(f"Several versions start with {version}. Give more of the hash.")
    return next(iter(found), None)


def local_time(seconds: int) -> datetime:
    """A commit's time, which may be past what `datetime` can hold."""
    return datetime.fromtimestamp(min(seconds, 2**37)).astimezone()


def _entry(number: int, record: bytes) -> LogEntry:
    commit, parents, seconds, author, text = record.decode(errors="replace").split("\n", 4)
    return LogEntry(number, commit, tuple(parents.split()), int(seconds or 0), author, text)


def _output(repository: Repository, seconds: float, *arguments: str) -> bytes:
    with repository.process(*arguments, feed=b"") as process:
        try:
            return process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"git took over {seconds} seconds") from None


def commit_of(repository: Repository, version: str, *tips: str) -> str:
    """The commit behind these tips with this `LogEntry.id`, if there is one."""
    if not re.fullmatch(r"\w+", version):
        return ""
    found = repository.git("rev-list", "-1", f"--grep=^Selfmod-Id: {version}$", *tips, "--")
    if not found and (commit := repository.commit_named(version)):
        return commit if any(repository.is_ancestor(commit, tip) for tip in tips) else ""
    return found


def batches(entries: Iterable[LogEntry]) -> Iterator[list[LogEntry]]:
    remaining = iter(entries)
    while batch := list(islice(remaining, _BATCH)):
        yield batch


def _last_moment(written: str) -> float:
    """The end of that day or minute, in local time unless it names a zone."""
    days_ago = {"today": 0, "yesterday": 1}
    if written in days_ago:
        written = str(date.today() - timedelta(days_ago[written]))
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", written):
            return datetime.combine(date.fromisoformat(written), time.max).timestamp()
        if re.match(r"\d{4}-\d\d-\d\d[ t]\d\d:\d\d", written):
            rest_of_minute = 0 if written[16:17] == ":" else 59
            return datetime.fromisoformat(written.upper()).timestamp() + rest_of_minute
    raise SetupError(
        f"`{written}` is not a version. Give a number or a hash from `log`, or a date such as "
        "2025-03-31, 2025-03-31T18:00 or yesterday."
    )


def version_to_undo(history: History, version: str | None) -> LogEntry:
    """The version named, or the latest change that stands, so that a second undo goes further."""
    entry = next(_changes(history), None) if version is None else None
    entry = entry or history.find(version)
    if len(entry.parents) > 1:
        raise SetupError(
            f"Two histories meet in {entry}, and it has no change of its own to undo. "
            "Give the number of a version from either side: `log` lists them."
        )
    if not entry.parents:
        raise nothing_before(history, entry)
    if version is None and (user := author_if_shared(history.repository)) not in ("", entry.author):
        own = next((one for one in _changes(history) if one.author == user and one.parents), None)
        advice = f"Your own last is {own}. To undo either" if own else "To undo it"
        raise SetupError(
            f"The last version is {entry.author}'s: {entry}. {advice}, give its number."
        )
    return entry


def nothing_before(history: History, entry: LogEntry) -> SetupError:
    first = f"There is nothing before {entry}, so it cannot be undone."
    return SetupError(f"{first} {shallowness(history.repository)}".strip())


def undoer_of(history: History, entry: LogEntry) -> LogEntry | None:
    """The undo that has taken this version back, if it stands and no `undo --to` came after it."""
    later = takewhile(
        lambda other: other.number > entry.number and not other.message.restores, _standing(history)
    )
    return next((undo for undo in later if entry.is_named(undo.message.undoes)), None)


def _standing(history: History) -> Iterator[LogEntry]:
    """The versions that were not undone, newest first. An undo that was undone does not count."""
    undone: list[str] = []
    with closing(history.entries()) as entries:
        for entry in entries:
            if not any(map(entry.is_named, undone)):
                undone += filter(None, [entry.message.undoes])
                yield entry


def _changes(history: History) -> Iterator[LogEntry]:
    """The versions that a plain undo may take back, newest first."""
    return (
        entry
        for entry in _standing(history)
        if entry.message.kind != "forget"
        and len(entry.parents) < 2  # a chat that syncs by itself may merge just after a save
        and not _takes_back(history, entry)
    )


def _takes_back(history: History, entry: LogEntry) -> bool:
    """Whether it is an undo of a change. An undo of such an undo is a change again."""
    commit = history.commit_of(entry.message.undoes)
    target = history.find(commit) if commit else entry
    return target.number < entry.number and not _takes_back(history, target)
