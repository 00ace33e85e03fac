"""What a program's history says of its imports: which stand, and which rows each brought.

An import's commit has a fingerprint for each row that it added. So whatever happens to a version
happens to them: they go with an undo, come with a sync, and are erased by `forget`.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from itertools import chain
from operator import or_

import msgspec

from selfmod.git import objects
from selfmod.git.message import CommitMessage
from selfmod.git.versions import History, commit_of
from selfmod.tables.fingerprints import Fingerprint, pair
from selfmod.tables.reading import Reading

RowId = tuple[str, int]  # the commit of the first import that brought a row, and its position there
_CONCERNS_IMPORTS = r"--grep=^Selfmod-\(Import\|Undoes\|Restores\): "


@dataclass(frozen=True)
class ImportRecord:
    """An import, as its commit's trailer has it. See docs/formats.md."""

    into: str
    layout: str  # the digest of the file's header
    reading: Reading
    rows: str  # the fingerprints of the collection's last items, with spaces between them
    is_statement: bool = False
    is_set: bool = False  # so its rows are not last, but in their sorted order

    @classmethod
    def parse(cls, text: str) -> "ImportRecord | None":
        """The record, or None if it is damaged. It may have come from anywhere, by `sync`."""
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            record = msgspec.convert(json.loads(text), cls)
            return record if record.reading.is_valid else replace(record, reading=Reading())
        return None

    def __str__(self) -> str:
        """In ASCII, and with no two spaces in a row, since a trailer would not keep the rest."""
        return json.dumps(asdict(self), separators=(",", ":")).replace("  ", r" \u0020")

    @property
    def names(self) -> list[str]:
        """The user's own words in its reading."""
        return [self.reading.sheet, *chain(*self.reading.columns)]

    def fingerprints(self) -> list[Fingerprint]:
        layout = self.layout if self.is_statement else ""
        return [Fingerprint.parse(text, layout) for text in self.rows.split()]

    def with_rows(self, rows: Sequence[Fingerprint]) -> "ImportRecord":
        return replace(self, rows=" ".join(map(str, rows)))


@dataclass(eq=False)
class LoggedImport:
    """One import in the history. A row that another import brought too has one id in both."""

    commit: str
    id: str
    record: ImportRecord
    rows: dict[RowId, Fingerprint] = field(default_factory=dict)


Standing = frozenset[LoggedImport]


def with_copies(imports: Standing, among: Standing) -> Standing:
    """The imports, and others that brought exactly the rows of one, which are undone with it.

    Undoing either alone would leave the file as it is, so no version could record that.
    """
    rows = [one.rows.keys() for one in imports & among if one.rows]
    return imports | {other for other in among if other.rows.keys() in rows}


class ImportLog:
    """The imports behind these commits, or by default behind the history's head."""

    def __init__(self, history: History, *tips: str) -> None:
        self._history, self._tips = history, tips or (history.head,)
        self.by_commit: dict[str, LoggedImport] = {}  # oldest first
        self._events: list[tuple[Standing, Standing]] = []  # the imports that each adds and ends
        self._messages = self._read_messages() if history.head else {}
        if any(message.imported for message in self._messages.values()):
            self._replay()

    def standing(self, *commits: str) -> Standing:
        """The imports that a version, or the merge of several, has and has not undone."""
        if not self.by_commit:
            return frozenset()
        return self._after(self._behind_all(commits or self._tips))

    def is_followed(self, commit: str) -> bool:
        """Whether this is an import, and one that knew of it went into the same collection."""
        first = self.by_commit.get(commit)
        return first is not None and any(
            one is not first
            and one.record.into == first.record.into
            and first in self.standing(one.commit)
            for one in self.standing()
        )

    def rows(self, standing: Standing, into: str) -> dict[RowId, Fingerprint]:
        """The rows that these imports brought into a collection, each once."""
        found = (one for one in self.by_commit.values() if one in standing)
        return {
            key: row for one in found if one.record.into == into for key, row in one.rows.items()
        }

    def readings(self, into: str) -> dict[str, Reading]:
        """For each header, how it was last read for this collection."""
        standing = self.standing()
        records = (one.record for one in self.by_commit.values() if one in standing)
        return {record.layout: record.reading for record in records if record.into == into}

    def _read_messages(self) -> dict[str, CommitMessage]:
        """The messages of the file's imports and undos."""
        repository = self._history.repository
        only = "--full-history", "--", self._history.pathspec
        listed = repository.git("rev-list", "--basic-regexp", _CONCERNS_IMPORTS, *self._tips, *only)
        with closing(objects.contents(repository, listed.split())) as raw:
            texts = (body.partition(b"\n\n")[2].decode(errors="replace") for body in raw)
            return dict(zip(listed.split(), map(CommitMessage.parse, texts), strict=True))

    def _replay(self) -> None:
        self._behind: dict[str, int] = {}  # for each commit, a bit for each event behind it
        # By the version's id, since a sync after a `forget` meets a version and its rewritten copy.
        self._event_at: dict[str, int] = {}
        for commit, *parents in self._families():
            behind = self._behind_all(parents)
            if commit in self._messages and any(event := self._event(commit, behind)):
                version = self._messages[commit].id or commit
                behind |= 1 << self._event_at.setdefault(version, len(self._events))
                self._events.append(event)
            self._behind[commit] = behind

    def _behind_all(self, commits: Sequence[str]) -> int:
        return reduce(or_, (self._behind.get(commit, 0) for commit in commits), 0)

    def _families(self) -> Iterator[list[str]]:
        """Each commit followed by its parents, which come first."""
        order = "--parents", "--date-order", "--reverse"
        listed = self._history.repository.git("rev-list", *order, *self._tips, "--")
        return map(str.split, listed.splitlines())

    def _event(self, commit: str, behind: int) -> tuple[Standing, Standing]:
        """The imports that come to stand with this commit, and those that cease to."""
        message, none = self._messages[commit], frozenset[LoggedImport]()
        if record := ImportRecord.parse(message.imported):
            one = LoggedImport(commit, message.id, record)
            one.rows = self._identified(one, self._after(behind))
            self.by_commit[commit] = one
            return frozenset([one]), none
        if message.restores and self.by_commit:
            target = commit_of(self._history.repository, message.restores, commit)
            then, now = self._after(self._behind.get(target, behind)), self._after(behind)
            return then - now, now - then
        if message.undoes not in self._event_at:
            return none, none
        added, ended = self._events[self._event_at[message.undoes]]
        return ended, with_copies(added, self._after(behind))

    def _after(self, events: int) -> Standing:
        standing: set[LoggedImport] = set()
        for at, (added, ended) in enumerate(self._events):
            if events >> at & 1:
                standing.difference_update(ended)
                standing.update(added)
        return frozenset(standing)

    def _identified(self, one: LoggedImport, knew: Standing) -> dict[RowId, Fingerprint]:
        """Its rows. One that an import which it did not know of brought too gets the id of that."""
        rows, into = one.record.fingerprints(), one.record.into
        others = self.unknown_rows(frozenset(self.by_commit.values()), knew, into)
        ids, pairs = list(others), pair(rows, list(others.values()))
        return {
            ids[pairs[at]] if at in pairs else (one.commit, at): row for at, row in enumerate(rows)
        }

    def unknown_rows(self, among: Standing, known: Standing, into: str) -> dict[RowId, Fingerprint]:
        """The rows that the first imports brought, and none of the `known`."""
        rows = self.rows(among - known, into)
        seen = self.rows(known, into) if rows else {}
        return {key: row for key, row in rows.items() if key not in seen}
