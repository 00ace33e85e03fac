"""A folder as it is on disk, or as it would be after a repair. Files are read on demand."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from selfmod.check.git_history import GitHistory
from selfmod.check.markdown.document import Document
from selfmod.check.paths import folders_above, join

# PART: A change to a tree, worked out and not yet made.


@dataclass(frozen=True)
class Repair:
    """Paths are of files, relative to the root. `contents` goes by where a file is after `moves`.

    A content of None removes the file.
    """

    moves: Mapping[str, str] = field(default_factory=dict)
    contents: Mapping[str, bytes | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # such as what could not be mended


# PART: A folder as it is on disk, read once, and without trusting what is in it.

MAX_BYTES = 2_000_000
_NO_FOLDER = errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG


class EntryKind(Enum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    SPECIAL = "special"  # a pipe, socket or device, which opening could block on


class UnreadableFile(Exception):
    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause)
        self.cause, self.cure = cause, cure


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = os.path.realpath(root)
        self.history = GitHistory(self.root)
        self.closed: set[str] = set()  # folders that could not be listed
        self._entries: dict[str, dict[str, EntryKind]] = {}
        self._peeked: dict[str, bytes] = {}
        self._real_folders: dict[str, str | None] = {"": ""}

    def entries(self, folder: str) -> dict[str, EntryKind]:
        """Names come from listings, so that their case counts on every system."""
        if folder not in self._entries:
            self._entries[folder] = self._list(folder)
        return self._entries[folder]

    def _list(self, folder: str) -> dict[str, EntryKind]:
        try:
            with os.scandir(f"{self.root}/{folder}") as listing:
                return {each.name: _entry(each) for each in listing}
        except OSError as error:
            if error.errno not in _NO_FOLDER:
                self.closed.add(folder)
        except ValueError:
            pass
        return {}

    def entry(self, path: str) -> EntryKind | None:
        folder, _, name = path.rpartition("/")
        return self.entries(folder).get(name)

    def followed(self, path: str) -> EntryKind | None:
        entry = self.entry(path)
        if entry is not EntryKind.LINK:
            return entry
        whole = f"{self.root}/{path}"
        if os.path.isdir(whole):
            return EntryKind.FOLDER
        if os.path.isfile(whole):
            return EntryKind.FILE
        return EntryKind.SPECIAL if os.path.exists(whole) else None

    def real(self, path: str) -> str | None:
        """Where the path is once links are followed. None if that is outside."""
        folder, _, name = path.rpartition("/")
        if self.entry(path) is EntryKind.LINK:
            return self._inside(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = self._inside(folder)
        real = self._real_folders[folder]
        return f"{real}/{name}" if real else None if real is None else name

    def _inside(self, path: str) -> str | None:
        try:
            real = Path(os.path.realpath(f"{self.root}/{path}")).relative_to(self.root).as_posix()
        except (OSError, ValueError, RecursionError):
            return None
        return "" if real == "." else real

    def require_sound_link(self, path: str) -> None:
        try:
            os.stat(f"{self.root}/{path}")
        except OSError as error:
            fault = "loops" if error.errno == errno.ELOOP else "leads nowhere"
            raise UnreadableFile(f"This symbolic link {fault}.", "Mend it or remove it.") from error
        real = self.real(path)
        if real is None:
            raise UnreadableFile(
                "This symbolic link leads outside the folder, so it was not followed.",
                "Check its target separately, or copy that in.",
            )
        if not real or path.startswith(f"{real}/"):
            raise UnreadableFile(
                "This symbolic link loops to a folder that holds it.", "Remove it."
            )

    def read(self, path: str) -> bytes:
        if self.real(path) is None or self.entry(path) is EntryKind.LINK:
            self.require_sound_link(path)
        if self.followed(path) is not EntryKind.FILE:
            raise UnreadableFile("This is not an ordinary file.", "Remove it, or rename it.")
        return self._bytes(path)

    def _bytes(self, path: str) -> bytes:
        try:
            descriptor = os.open(f"{self.root}/{path}", os.O_RDONLY | os.O_NONBLOCK)
            try:
                size = os.fstat(descriptor).st_size
                require_modest(size)
                return os.read(descriptor, size)
            finally:
                os.close(descriptor)
        except OSError as error:
            cause = f"This file cannot be read: {error.strerror}."
            raise UnreadableFile(cause, "Check its permissions.") from error

    def peek(self, path: str) -> bytes:
        """For a path that a walk found. Empty if it cannot be read."""
        if path not in self._peeked:
            self._peeked[path] = b""
            if self.entry(path) is EntryKind.FILE:
                with suppress(UnreadableFile):
                    self._peeked[path] = self._bytes(path)
        return self._peeked[path]


def require_modest(size: int) -> None:
    if size > MAX_BYTES:
        cause = f"This file is over {MAX_BYTES // 10**6} MB, so it was not checked."
        raise UnreadableFile(cause, "Split it, or give it a suffix other than Markdown's.")


def _entry(found: os.DirEntry[str]) -> EntryKind:
    if found.is_file(follow_symlinks=False):
        return EntryKind.FILE
    if found.is_dir(follow_symlinks=False):
        return EntryKind.FOLDER
    return EntryKind.LINK if found.is_symlink() else EntryKind.SPECIAL


# PART: A folder as it would be after a change. Nothing is read until it is asked for.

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
