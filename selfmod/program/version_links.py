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
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, pairwise
from pathlib import Path

import msgspec

from selfmod.errors import BadReply
from selfmod.git.command import GitError
from selfmod.git.objects import PROVENANCE, contents
from selfmod.git.versions import History, LogEntry
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.lineage import CutProgram, Links, trace
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax.encoding import readable
from selfmod.source.syntax.items import ItemCutter, cut_literal
from selfmod.source.values import show
from selfmod.storage import replace_file

_FORMAT = 1
_GIT_SECONDS = 2.0  # for listing the versions, which cannot be done a part at a time
_BATCH = 200  # versions
_MOST_UNREADABLE = 20  # versions in a row that are looked past
_BRINGS_BACK = ("sync", "undo", "repair", "forget")  # kinds of version that tell nothing new
_CONFLICT = b"\n<<<<<<< "
_REVERT = re.compile(r"^This reverts commit ([0-9a-f]{40,64})", re.MULTILINE)


class LinkedVersion(msgspec.Struct, array_like=True):
    """A version, with its links to each commit that it came from. None until it is compared."""

    commit: str
    number: int
    seconds: int
    author: str
    is_merge: bool
    sources: dict[str, Links] | None = None
    is_telling: bool = False  # whether what is new in it is its author's
    blob: str = ""  # its file's hash, once that has been looked up


class _LinkCache(msgspec.Struct):
    format: int
    shallow: str  # where a shallow clone starts. Deepening it changes the versions' numbers
    versions: list[LinkedVersion]


class VersionGraph:
    """A file's versions, newest first, also under its former names, or only those `since` one.

    Raises TimeoutError.
    """

    def __init__(self, history: History, since: LinkedVersion | None = None) -> None:
        self._history, self._since = history, since.commit if since else ""
        self.entries: dict[str, LogEntry] = {}
        self._paths: dict[str, str] = {}
        named: History | None = history
        while named and (listed := named.listed_within(_GIT_SECONDS, self._since)):
            for entry in reversed(listed):
                number = entry.number + (since.number - 1 if since else 0)
                self.entries[entry.commit] = replace(
                    entry, number=number if named is history else 1
                )
                self._paths[entry.commit] = named.relative
            named = None if since else named.before_renaming(listed[0], _GIT_SECONDS)

    @property
    def is_plain_sequel(self) -> bool:
        """Whether it is one line of versions from `since` on, of which none is an undo."""
        return list(self.entries)[-1:] == [self._since] and all(
            len(entry.parents) == 1
            and self.parents(entry) == [before.commit]
            and not (entry.message.restores or _undone_by(entry))
            for entry, before in pairwise(self.entries.values())
        )

    def blobs(self, commits: Iterable[str]) -> list[str]:
        """The hash of the file in each of these versions, or "" where it is missing."""
        feed = os.fsencode("".join(f"{commit}:{self._paths[commit]}\n" for commit in commits))
        listed = self._history.repository.git("cat-file", "--batch-check=%(objectname)", feed=feed)
        return [line if line.isalnum() else "" for line in listed.splitlines()]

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
        return self._history.first_parents(_GIT_SECONDS, self._since)


class VersionLinks:
    """A program's `versions`, newest first, as of `update`, and their files' items."""

    def __init__(self, program: StoredProgram) -> None:
        self._program, self._repository = program, program.file.repository
        self._cutter = ItemCutter()
        self._recent: dict[str, CutProgram | None] = {}  # by blob
        self._loaded: tuple[LoadedVersion, str] | None = None  # the last to be hashed
        name = hashlib.sha256(os.fsencode(self._repository.relative(program.path))).hexdigest()
        self._file = self._repository.git_folder / f"{PROVENANCE}-{name[:16]}.json"
        starts = self._repository.shared_folder / "shallow"
        self._shallow = starts.read_text() if starts.exists() else ""
        self.versions = _load(self._file, self._shallow)
        # The commit that was checked out when they were listed, as far as that is known.
        self._head = next((version.commit for version in self.versions[:1] if version.blob), "")

    def update(self, saved: LoadedVersion, seconds: float) -> tuple[CutProgram, CutProgram]:
        """Take in new versions, and spend about this long on those that are not compared yet.

        Returns the items of `saved`, and those of the latest version. git is not asked for a file
        that is the same as `saved`.
        """
        history = self._program.history()
        if not (self._loaded and self._loaded[0] is saved):
            self._loaded = saved, _blob_of(saved.content, like=history.head)
        blob = self._loaded[1]
        if blob not in self._recent:
            self._remember(blob, self._cut(saved.content, saved))
        written = self._remember(blob, self._recent[blob])
        self._take_in(history, seconds)
        [latest] = self._cuts([self.versions[0].blob if self.versions else ""])
        return written or {}, latest or {}

    def _take_in(self, history: History, seconds: float) -> None:
        is_complete = all(version.sources is not None for version in self.versions)
        if is_complete and history.head == self._head:
            return
        graph, older = self._listed(history, is_complete)
        known = {version.commit: version for version in self.versions}
        listed = [_listed_as(entry, known.get(entry.commit)) for entry in graph.entries.values()]
        if listed and listed[-1].sources is None:
            listed[-1].sources = {}
        missing = [version for version in listed if version.sources is None]
        deadline = time.monotonic() + seconds
        with closing(self._compare_all(graph, missing)) as steps:
            for _ in steps:
                if time.monotonic() >= deadline:
                    break
        if listed and not listed[0].blob:
            [listed[0].blob] = graph.blobs([listed[0].commit])
        self.versions, self._head = [*listed, *older], history.head
        if missing:
            self._save()

    def _cuts(self, blobs: list[str]) -> Generator[CutProgram | None, None, None]:
        """The items of each of these files in turn. Only those that are not at hand are read."""
        held = self._recent | {"": None}
        unread = [blob for blob in blobs if blob not in held]
        with closing(contents(self._repository, unread)) as files:
            for blob in blobs:
                yield held[blob] if blob in held else self._remember(blob, self._cut(next(files)))

    def _remember(self, blob: str, cut: CutProgram | None) -> CutProgram | None:
        self._recent.pop(blob, None)
        self._recent = dict(list(self._recent.items())[-2:]) | {blob: cut}
        return cut

    def _cut(self, content: bytes, loaded: LoadedVersion | None = None) -> CutProgram | None:
        """A file's items, or None if it is unreadable. If it is `loaded`, that spares work."""
        searched = loaded.outline.skeleton.encode() if loaded and loaded.large else content
        if not 0 < len(content) <= MAX_PROGRAM_BYTES or _CONFLICT in searched:
            return None
        try:
            if self._program.path.suffix in SUFFIXES:
                data = (loaded or self._program.runner.sketch(content)).data
                return {name: cut_literal(show(value))[0] for name, value in data.items()}
            if loaded:
                return self._cutter.chunked(loaded.text, loaded.outline.literals)
            return self._cutter.chunked(readable(content))
        except (SyntaxError, BadReply, ValueError):
            return None

    def _listed(
        self, history: History, is_complete: bool
    ) -> tuple[VersionGraph, list[LinkedVersion]]:
        """The versions that have to be listed, and the known ones that come before those."""
        latest = self.versions[0] if is_complete and self.versions else None
        if latest and latest.sources:
            with suppress(GitError):  # a `forget` may have dropped that commit
                if (graph := VersionGraph(history, since=latest)).is_plain_sequel:
                    return graph, self.versions[1:]
        return VersionGraph(history), []

    def _compare_all(
        self, graph: VersionGraph, versions: list[LinkedVersion]
    ) -> Generator[None, None, None]:
        """Compares one version for each step. In a line of versions, each file is read once."""
        for start in range(0, len(versions), _BATCH):
            batch = versions[start : start + _BATCH]
            needs = [[one.commit, *graph.sources(graph.entries[one.commit])] for one in batch]
            latest, cut = "", None
            order = [commit for commit, _ in groupby(chain(*needs))]
            blobs = graph.blobs(order)
            batch[0].blob = blobs[0]
            with closing(self._cuts(blobs)) as files:
                for version, commits in zip(batch, needs, strict=True):
                    cuts = {}
                    for commit in commits:
                        if commit != latest:
                            latest, cut = commit, next(files)
                        cuts[commit] = cut
                    self._compare(graph, version, cuts.pop(version.commit), cuts)
                    yield

    def _compare(
        self,
        graph: VersionGraph,
        version: LinkedVersion,
        new: CutProgram | None,
        sources: dict[str, CutProgram | None],
    ) -> None:
        links: dict[str, Links] = {}
        for source, cut in sources.items():
            commit, old = self._readable_before(graph, source) if cut is None else (source, cut)
            if old is not None and new is not None:
                links[commit] = trace(old, new, list(links.values()))
        entry = graph.entries[version.commit]
        is_plain = len(entry.parents) == len(sources) == 1 and None not in sources.values()
        brings_back = entry.message.kind in _BRINGS_BACK or _undone_by(entry)
        version.sources, version.is_telling = links, is_plain and not brings_back

    def _readable_before(self, graph: VersionGraph, commit: str) -> tuple[str, CutProgram | None]:
        for _ in range(_MOST_UNREADABLE):
            if not (parents := graph.parents(graph.entries[commit])):
                break
            commit = parents[0]
            [cut] = self._cuts(graph.blobs([commit]))
            if cut is not None:
                return commit, cut
        return commit, None

    def _save(self) -> None:
        content = msgspec.json.encode(_LinkCache(_FORMAT, self._shallow, self.versions))
        with suppress(OSError):
            replace_file(self._file, content, self._file.with_suffix(f".{os.getpid()}.tmp"))
            if not self._repository.is_ancestor(self._head, "HEAD"):  # a `forget` meanwhile
                self._file.unlink()


def _listed_as(entry: LogEntry, known: LinkedVersion | None) -> LinkedVersion:
    """The version with its present number, and the links that are known of it."""
    is_merge = len(entry.parents) > 1
    version = LinkedVersion(entry.commit, entry.number, entry.seconds, entry.author, is_merge)
    if known:
        version.sources, version.is_telling = known.sources, known.is_telling
    return version


def _blob_of(content: bytes, like: str) -> str:
    """The hash that git gives a file, in a repository whose hashes are as long as `like`."""
    digest = hashlib.new("sha256" if len(like) == 64 else "sha1", usedforsecurity=False)
    digest.update(b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest()


def _undone_by(entry: LogEntry) -> str:
    reverted = _REVERT.search(entry.text)
    return entry.message.undoes or (reverted[1] if reverted and not entry.message.id else "")


def _load(file: Path, shallow: str) -> list[LinkedVersion]:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        cache = msgspec.json.decode(file.read_bytes(), type=_LinkCache)
        if (cache.format, cache.shallow) == (_FORMAT, shallow):
            return cache.versions
    return []
