"""A program's versions, each linked item by item to those that it came from. No code runs.

Each version is compared once (`source/diff/lineage.py`), and the links are cached in `.git`. They
are positions, with no text. `forget` deletes them, with all else that git kept of the old history.
"""

import hashlib
import os
import re
import time
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import msgspec

from selfmod.errors import BadReply
from selfmod.git.objects import PROVENANCE, blobs
from selfmod.git.versions import History, LogEntry
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.subject import StoredProgram
from selfmod.source.diff.lineage import CutProgram, Links, trace
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax.encoding import readable
from selfmod.source.syntax.items import ItemCutter
from selfmod.source.values import Data, show
from selfmod.storage import replace_file

_FORMAT = 1
_GIT_SECONDS = 2.0  # for listing the versions, which cannot be done a part at a time
_BATCH = 200  # versions
_MOST_UNREADABLE = 20  # versions in a row that are looked past
_BRINGS_BACK = ("sync", "undo", "repair", "forget")  # kinds of version that tell nothing new
_REVERT = re.compile(r"^This reverts commit ([0-9a-f]{40,64})", re.MULTILINE)


class LinkedVersion(msgspec.Struct, array_like=True):
    """The links to each commit that a version came from: its parents, and what it restores."""

    sources: dict[str, Links]
    is_telling: bool  # whether what is new in it is its author's


class _LinkCache(msgspec.Struct):
    format: int
    versions: dict[str, LinkedVersion]


@dataclass
class VersionGraph:
    """The versions of a file, newest first, also under its former names. Raises TimeoutError."""

    history: History

    def __post_init__(self) -> None:
        self.entries: dict[str, LogEntry] = {}
        self._paths: dict[str, str] = {}
        history: History | None = self.history
        while history and (listed := history.listed_within(_GIT_SECONDS)):
            for entry in reversed(listed):
                is_listed = history is self.history
                self.entries[entry.commit] = entry if is_listed else replace(entry, number=1)
                self._paths[entry.commit] = history.relative
            history = history.before_renaming(listed[0], _GIT_SECONDS)

    def contents(self, commits: Iterable[str]) -> Generator[bytes, None, None]:
        names = [f"{commit}:{self._paths[commit]}" for commit in commits]
        return blobs(self.history.repository, names)

    def parents(self, entry: LogEntry) -> list[str]:
        """The versions just before it. In a larger repository, other commits lie between."""
        found = []
        for commit in entry.parents:
            while commit and commit not in self.entries:
                commit = self._first_parents.get(commit, "")
            found.append(commit)
        return list(dict.fromkeys(filter(None, found)))

    def sources(self, entry: LogEntry) -> list[str]:
        """For an undo, the version whose facts it brings back; then its parents."""
        earlier = []
        if target := self._named(entry.message.restores):
            earlier = [target.commit]
        elif target := self._named(_undone_by(entry)):
            earlier = self.parents(target)[:1]
        return list(dict.fromkeys([*earlier, *self.parents(entry)]))

    def _named(self, name: str) -> LogEntry | None:
        if not name:
            return None
        likely = (
            entry
            for entry in self.entries.values()
            if name in entry.text or entry.commit.startswith(name)
        )
        return next((entry for entry in likely if entry.is_named(name)), None)

    @cached_property
    def _first_parents(self) -> dict[str, str]:
        return self.history.first_parents(_GIT_SECONDS)


class VersionLinks:
    """The `graph` of a program's versions, and those of them that are `linked` so far."""

    def __init__(self, program: StoredProgram) -> None:
        self._program = program
        self._cutter = ItemCutter()
        self._recent: dict[bytes, CutProgram | None] = {}
        history = program.history()
        name = hashlib.sha256(os.fsencode(history.relative)).hexdigest()[:16]
        self._file = history.repository.git_folder / f"{PROVENANCE}-{name}.json"
        self.linked = _load(self._file)
        self._list(history)

    def update(self, seconds: float) -> None:
        """Link the versions that are not linked yet, the newest first, for about this long."""
        history = self._program.history()
        if history.head != self.graph.history.head:
            self._list(history)
        entries = list(self.graph.entries.values())[:-1]
        missing = [entry for entry in entries if entry.parents and entry.commit not in self.linked]
        if not missing:
            return
        deadline = time.monotonic() + seconds
        with closing(self._link_all(missing)) as made:
            for commit, version in made:
                self.linked[commit] = version
                if time.monotonic() >= deadline:
                    break
        self._cutter = ItemCutter()  # which has grown with each version
        self._save()

    def cut(self, content: bytes, data: Data | None = None) -> CutProgram | None:
        """A file's items, or None if it is missing or unreadable. Its `data` may spare work."""
        if content not in self._recent:
            self._recent = dict(list(self._recent.items())[-2:])
            self._recent[content] = None
            if 0 < len(content) <= MAX_PROGRAM_BYTES:
                with suppress(SyntaxError, BadReply, ValueError):
                    self._recent[content] = self._cut(content, data)
        return self._recent[content]

    def _cut(self, content: bytes, data: Data | None) -> CutProgram:
        if self._program.path.suffix not in SUFFIXES:
            return self._cutter.program(readable(content))
        data = self._program.runner.sketch(content).data if data is None else data
        return {name: self._cutter.literal(show(value))[0] for name, value in data.items()}

    def _list(self, history: History) -> None:
        graph = VersionGraph(history)
        self.latest_content = b"".join(graph.contents(list(graph.entries)[:1]))
        self.linked = {name: self.linked[name] for name in graph.entries if name in self.linked}
        self.graph = graph

    def _link_all(
        self, entries: list[LogEntry]
    ) -> Generator[tuple[str, LinkedVersion], None, None]:
        for start in range(0, len(entries), _BATCH):
            batch = [(entry, self.graph.sources(entry)) for entry in entries[start:][:_BATCH]]
            wanted = (commit for entry, sources in batch for commit in (entry.commit, *sources))
            latest, cut = "", None
            with closing(self.graph.contents(commit for commit, _ in groupby(wanted))) as contents:
                for entry, sources in batch:
                    cuts = {}
                    for commit in (entry.commit, *sources):
                        if commit != latest:
                            latest, cut = commit, self.cut(next(contents))
                        cuts[commit] = cut
                    yield entry.commit, self._link(entry, cuts.pop(entry.commit), cuts)

    def _link(
        self, entry: LogEntry, new: CutProgram | None, sources: dict[str, CutProgram | None]
    ) -> LinkedVersion:
        if new is None:
            return LinkedVersion({}, False)
        links: dict[str, Links] = {}
        for source, cut in sources.items():
            commit, old = self._readable_before(source) if cut is None else (source, cut)
            if old is not None:
                links[commit] = trace(old, new, list(links.values()))
        is_plain = len(entry.parents) == len(sources) == 1 and None not in sources.values()
        is_telling = is_plain and entry.message.kind not in _BRINGS_BACK and not _undone_by(entry)
        return LinkedVersion(links, is_telling)

    def _readable_before(self, commit: str) -> tuple[str, CutProgram | None]:
        for _ in range(_MOST_UNREADABLE):
            if not (parents := self.graph.parents(self.graph.entries[commit])):
                break
            commit = parents[0]
            if (cut := self.cut(b"".join(self.graph.contents([commit])))) is not None:
                return commit, cut
        return commit, None

    def _save(self) -> None:
        history, content = self.graph.history, msgspec.json.encode(_LinkCache(_FORMAT, self.linked))
        with suppress(OSError):
            replace_file(self._file, content, self._file.with_suffix(f".{os.getpid()}.tmp"))
            if not history.repository.is_ancestor(history.head, "HEAD"):  # a `forget` meanwhile
                self._file.unlink()


def _undone_by(entry: LogEntry) -> str:
    reverted = _REVERT.search(entry.text)
    return entry.message.undoes or (reverted[1] if reverted and not entry.message.id else "")


def _load(file: Path) -> dict[str, LinkedVersion]:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        cache = msgspec.json.decode(file.read_bytes(), type=_LinkCache)
        if cache.format == _FORMAT:
            return cache.versions
    return {}
