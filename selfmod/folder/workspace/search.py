"""The search behind a workspace's `recall`: over passages of its Markdown and text files."""

import re
import subprocess
import threading
import time
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from selfmod.check.markdown.document import Document
from selfmod.check.overlay import EntryKind
from selfmod.check.tree import MARKDOWN, Tree, is_markdown
from selfmod.folder.verbs import AGENT_FILE
from selfmod.folder.workspace.subject import Workspace
from selfmod.git.command import GitError
from selfmod.git.repository import Repository
from selfmod.git.versions import local_time
from selfmod.models.local_only import is_local_only
from selfmod.program.scenarios import Scratch
from selfmod.program.searchable import passages
from selfmod.recall import model
from selfmod.recall.entry import Batch
from selfmod.recall.index import Index

MOST_FOUND = 12
_SUFFIXES = *MARKDOWN, ".txt", ".text", ".rst", ".org"
_SHARED, _LOCAL_ONLY = "notes", "private notes"  # the groups of the index
_LARGE = 20_000  # bytes, from which the model for search by meaning is worth its download
_BLAME_SECONDS = 3  # for one search
_HEADING, _ITEM = r"[#]{1,6}[ \t]", r"[ \t]*+(?:[-*+]|\d+[.)])[ \t]"
_BLOCK = re.compile(
    rf"""^{_HEADING}.*
    | ^([ \t]*+)\S.*  # a paragraph, list item or table row,
      (?:\n(?![ \t]*+(?:$|\||{_HEADING})|(?!\1[ \t]){_ITEM}).*)*+  # its other lines and sub-items,
      (?:(?<=:)\n?(?:\n{_ITEM}.*)++)?  # and a list that it introduces
    """,
    re.MULTILINE | re.VERBOSE,
)
_BLAMED = re.compile(
    r"^([0-9a-f]{40,}) \d+ (\d+).*\nauthor (.*)\n.*\nauthor-time (\d+)\n((?:[^\t].*\n)*+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Passage:
    """A part of a file. `time` and `author` are None if the history cannot tell them."""

    file: str
    line: int
    heading: str
    text: str
    is_local_only: bool
    time: datetime | None = None
    author: str | None = None

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.text.count("\n") + 1)


@dataclass(frozen=True)
class SearchResult:
    """The passages that a search found, best first, and the files that it could not read."""

    passages: list[Passage]
    unread: list[str]
    notice: str  # for the person


class _IndexedFile:
    """One version of a file, cut into passages."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        document = Document.of(path, content) or Document(path, "")
        self._is_local_only = is_local_only(document.text)
        self._parts = list(_parts(document))
        self.batch = Batch(
            _LOCAL_ONLY if self._is_local_only else _SHARED,
            [text for _, _, text in self._parts],
            [f"{path.rpartition('.')[0]} {heading}" for _, heading, _ in self._parts],
        )

    def passage(self, at: int) -> Passage:
        return Passage(self.path, *self._parts[at], self._is_local_only)


class WorkspaceSearch:
    """Searches one workspace. Keep it between searches, and it indexes only what has changed."""

    def __init__(self, workspace: Workspace) -> None:
        self.may_download = False  # which takes someone to show the notice to
        cache = workspace.records.folder / "vectors-1.bin"
        self._index = Index(cache, may_store=lambda: not isinstance(workspace, Scratch))
        self._files: dict[tuple[str, bytes], _IndexedFile] = {}
        self._lock = threading.Lock()  # subagents search at the same time

    def find(self, tree: Tree, text: str, with_local_only: bool) -> SearchResult:
        contents = {path: tree.content(path) for path in _searched(tree)}
        versions = [(path, content) for path, content in contents.items() if content]
        with self._lock:
            self._files = {key: self._files.get(key) or _IndexedFile(*key) for key in versions}
            files = {file.batch: file for file in self._files.values() if file.batch.texts}
            self._index.update(list(files))
            is_large = sum(len(content) for _, content in versions) >= _LARGE
            if notice := model.download_notice() if self.may_download and is_large else "":
                self._index.download_model()
            groups = [_SHARED, _LOCAL_ONLY] if with_local_only else [_SHARED]
            hits = self._index.search(text, groups, MOST_FOUND)
        found = [files[batch].passage(at) for batch, at in hits]
        unread = [path for path, content in contents.items() if content is None]
        return SearchResult(_attributed(tree, found), unread, notice)


def _searched(tree: Tree) -> list[str]:
    """The files to search, sorted, so that of dated records the latest come last."""
    return sorted(
        path
        for path, kind in tree.walk("")
        if kind is EntryKind.FILE and path.lower().endswith(_SUFFIXES)
        if "/." not in f"/{path}" and not f"/{path}".lower().endswith(f"/{AGENT_FILE.lower()}")
    )


def _parts(document: Document) -> Iterator[tuple[int, str, str]]:
    """The line, heading and text of each passage. A heading is one only if nothing is under it."""
    text = document.text
    headings = document.headings if is_markdown(document.path) else []
    starts = [heading.line for heading in headings]
    blocks, line, position = [], 1, 0
    for block in _BLOCK.finditer(text):
        for start, end in passages(block[0]):
            start, end = block.start() + start, block.start() + end
            line, position = line + text.count("\n", position, start), start
            blocks.append((line, bisect(starts, line), text[start:end].rstrip()))
    filled = {section for line, section, _ in blocks if section and line > starts[section - 1]}
    for line, section, part in blocks:
        if part and not (section in filled and line == starts[section - 1] and part[0] == "#"):
            yield line, headings[section - 1].text if section else "", part


def _attributed(tree: Tree, found: list[Passage]) -> list[Passage]:
    """The passages, with when and by whom each was last written, as far as git tells in time."""
    if not (found and (repository := Repository.find(tree.root))):
        return found
    deadline, blamed = time.monotonic() + _BLAME_SECONDS, {}
    for path in dict.fromkeys(passage.file for passage in found):
        ranges = [passage.lines for passage in found if passage.file == path]
        if time.monotonic() < deadline:
            blamed[path] = _blame(repository, tree, path, ranges, deadline - time.monotonic())
    attributed = []
    for passage in found:
        known = filter(None, map(blamed.get(passage.file, {}).get, passage.lines))
        moment, author = max(known, default=(None, None))
        attributed.append(replace(passage, time=moment, author=author))
    return attributed


def _blame(
    repository: Repository, tree: Tree, path: str, ranges: list[range], seconds: float
) -> dict[int, tuple[datetime, str]]:
    """The time and author of these lines, unless they are unsaved or from the first version."""
    options = "--line-porcelain", "--no-textconv", "-w", "--contents", "-"
    wanted = [f"-L{lines[0]},{lines[-1]}" for lines in ranges]
    arguments = "blame", *options, *wanted, "--", repository.relative(tree.root / path)
    try:
        with repository.process(*arguments, feed=tree.content(path)) as process:
            output = process.communicate(timeout=seconds)[0].decode(errors="replace")
    except (GitError, subprocess.TimeoutExpired):  # as for a file that git does not have
        return {}
    return {
        int(line): (local_time(int(written)), author)
        for commit, line, author, written, rest in _BLAMED.findall(output)
        if commit.strip("0") and "\nboundary\n" not in rest
    }
