"""A folder as it would be after a change. Nothing is read until it is asked for."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from selfmod.check.disk import Disk, EntryKind, UnreadableFile, require_modest
from selfmod.check.document import Document
from selfmod.check.repair import Repair

MARKDOWN = (".md", ".markdown", ".mdc", ".mdx")
ARCHIVE = "archive"
_SKIPPED = {".git", ".hg", ".selfmod", "node_modules", "site-packages", "__pycache__"}
_SKIPPED |= {".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
_WORKSPACE_FILES = "SOUL.md", "IDENTITY.md", "USER.md", "HEARTBEAT.md", "operations/MEMORY.md"
_ROUTES_TO_OPERATIONS = re.compile(r"(?<![\w/-])(?:\./)?operations/README\.md")
_NO_CHANGE = Repair()
T = TypeVar("T")


def is_markdown(path: str) -> bool:
    return path.lower().endswith(MARKDOWN)


def is_checked(path: str) -> bool:
    return is_markdown(path) and not path.startswith(f"{ARCHIVE}/")


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """The nearest first, and the root, which is "", last."""
    while path:
        path = path.rpartition("/")[0]
        yield path


class Tree:
    """Paths are relative to the root, with forward slashes. No bad file makes a method raise."""

    def __init__(self, root: Path, change: Repair = _NO_CHANGE, layout: bool = False) -> None:
        self.root, self.change, self._layout = root, change, layout
        self.disk = Disk(root)
        self._origins = {target: source for source, target in change.moves.items()}
        written = {path for path, content in change.contents.items() if content is not None}
        removed = change.contents.keys() - written
        self._added = (written | self._origins.keys()) - removed
        self.gone = (removed | change.moves.keys()) - self._added
        self._new_entries: dict[str, dict[str, EntryKind]] = {}
        for path in self._added:
            entry = EntryKind.FILE
            for folder in folders_above(path):
                self._new_entries.setdefault(folder, {})[path.rpartition("/")[2]] = entry
                path, entry = folder, EntryKind.FOLDER
        self._thinned = {folder for path in self.gone for folder in folders_above(path)}
        self._entries: dict[str, dict[str, EntryKind]] = {}
        self._documents: dict[str, Document | None] = {}
        self._derived: dict[object, Any] = {}

    def unchanged(self) -> "Tree":
        tree = Tree(self.root, layout=self._layout)
        tree.disk = self.disk
        return tree

    def derived(self, make: Callable[..., T], *arguments: str) -> T:
        """What `make(tree, *arguments)` gives, worked out once."""
        key = make, arguments
        if key not in self._derived:
            self._derived[key] = make(self, *arguments)
        return cast(T, self._derived[key])

    @cached_property
    def is_workspace(self) -> bool:
        """An agent's own folder, as against a project that has some instructions in it."""
        marks = sum(map(self.exists, _WORKSPACE_FILES))
        return self._layout or self.exists("SOUL.md") or marks > 1 or self._routes_to_operations()

    @cached_property
    def has_layout(self) -> bool:
        return self._layout or (self.is_dir("operations") and self.is_workspace)

    def _routes_to_operations(self) -> bool:
        if not self.is_dir("operations"):
            return False
        if self.exists("operations/MEMORY.md"):
            return True
        if not all(is_markdown(path) or "/." in path for path in self._names("operations")):
            return False
        agents = self.document("AGENTS.md")
        return self.is_dir("memory") or bool(agents and _ROUTES_TO_OPERATIONS.search(agents.text))

    def _names(self, folder: str) -> list[str]:
        return [
            join(folder, n) for n, entry in self.entries(folder).items() if entry is EntryKind.FILE
        ]

    def entries(self, folder: str) -> dict[str, EntryKind]:
        if folder not in self._thinned and folder not in self._new_entries:
            return self.disk.entries(folder)
        if folder not in self._entries:
            on_disk = self.disk.entries(folder).items()
            kept = {name: entry for name, entry in on_disk if self._stays(join(folder, name))}
            self._entries[folder] = self._new_entries.get(folder, {}) | kept
        return self._entries[folder]

    def _stays(self, path: str) -> bool:
        """As in git, a folder goes with its last file."""
        return path not in self.gone and (path not in self._thinned or bool(self.entries(path)))

    def _followed(self, path: str) -> EntryKind | None:
        folder, _, name = path.rpartition("/")
        if not name:
            return self._followed(folder) if folder else EntryKind.FOLDER
        if path.startswith(("/", "../")):
            return None
        entry = self.entries(folder).get(name)
        if entry is EntryKind.LINK:
            return None if self.disk.real(path) in self.gone else self.disk.followed(path)
        return entry

    def exists(self, path: str) -> bool:
        return self._followed(path) is not None

    def is_dir(self, path: str) -> bool:
        return self._followed(path) is EntryKind.FOLDER

    @cached_property
    def files(self) -> list[str]:
        return self.files_under("")

    def files_under(self, folder: str) -> list[str]:
        """A symbolic link to a folder is not entered: if that is inside, it is listed in place."""
        walked = self.walk(folder.rstrip("/"))
        return sorted(p for p, entry in walked if entry is not EntryKind.LINK or not self.is_dir(p))

    def walk(self, top: str) -> Iterator[tuple[str, EntryKind]]:
        """Everything but folders."""
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            entries = self.entries(folder)
            if folder != top and "pyvenv.cfg" in entries:
                continue
            for name, entry in entries.items():
                if name in _SKIPPED:
                    continue
                if entry is EntryKind.FOLDER:
                    waiting.append(join(folder, name))
                else:
                    yield join(folder, name), entry

    @cached_property
    def documents(self) -> list[str]:
        """Each Markdown file once: not again under the name of a symbolic link to it."""
        files = (path for path, entry in self.walk("") if entry is not EntryKind.LINK)
        return sorted(path for path in files if is_checked(path))

    def read(self, path: str) -> bytes:
        """Raises Unreadable."""
        if not self.exists(path):
            raise UnreadableFile("This file does not exist.", "Restore it.")
        content = self.change.contents.get(path)
        if content is None and path not in self._origins and self.change.contents:
            content = self.change.contents.get(self.disk.real(path) or path)
        if content is None:
            return self.disk.read(self._origins.get(path, path))
        require_modest(len(content))
        return content

    def content(self, path: str) -> bytes | None:
        with suppress(UnreadableFile):
            return self.read(path)
        return None

    def contents(self) -> dict[str, bytes]:
        """Of all the documents, and quicker than asking for each."""
        changed = self._added
        return {
            p: (self.content(p) or b"") if p in changed else self.disk.peek(p)
            for p in self.documents
        }

    def document(self, path: str) -> Document | None:
        if path not in self._documents:
            content = self.content(path)
            self._documents[path] = None if content is None else Document.of(path, content)
        return self._documents[path]
