"""A folder as the rules see it: as it is on disk, or with an overlay. It is read on demand."""

import errno
import os
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from selfmod.check.git_history import GitHistory
from selfmod.check.markdown.document import Document
from selfmod.check.overlay import EntryKind, Overlay
from selfmod.check.paths import TODAY, dated, join

MAX_BYTES = 2_000_000
_NO_FOLDER = errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG
MARKDOWN = (".md", ".markdown", ".mdc", ".mdx")
ARCHIVE = "archive"
BASELINE_FILE = ".selfmod-baseline.json"
_SKIPPED = {".git", ".hg", ".selfmod", "node_modules", "site-packages", "__pycache__"}
_SKIPPED |= {".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
_WORKSPACE_FILES = "SOUL.md", "IDENTITY.md", "USER.md", "HEARTBEAT.md", "operations/MEMORY.md"
_ROUTES_TO_OPERATIONS = re.compile(r"(?<![\w/-])(?:\./)?operations/README\.md")
T = TypeVar("T")


def is_markdown(path: str) -> bool:
    return path.lower().endswith(MARKDOWN)


def is_checked(path: str) -> bool:
    """Whether the rules read this file: it is Markdown, and not in the archive."""
    return is_markdown(path) and not path.startswith(f"{ARCHIVE}/")


@dataclass(frozen=True)
class Repair:
    """A change to a tree, worked out and not yet made: first `moves`, then `contents`."""

    moves: Mapping[str, str] = field(default_factory=dict)
    contents: Mapping[str, bytes] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # such as what could not be mended

    def overlay(self) -> Overlay:
        overlay = Overlay()
        for source, target in self.moves.items():
            overlay.move(source, target)
        for path, content in self.contents.items():
            overlay.write(path, content)
        return overlay


class Tree:
    """A snapshot of a folder, with `overlay` laid over it. `layout` takes it for a workspace.

    Paths are relative to the root, with forward slashes. Only `read` raises for a bad file.
    """

    def __init__(self, root: Path, overlay: Overlay | None = None, layout: bool = False) -> None:
        self.root, self._layout = root, layout
        self.disk = Disk(root)
        self.overlay = overlay or Overlay()
        self.gone, self.moves = self.overlay.gone(), self.overlay.moves()
        self._entries: dict[str, dict[str, EntryKind]] = {}
        self._documents: dict[str, Document | None] = {}
        self._derived: dict[object, Any] = {}

    @cached_property
    def unchanged(self) -> "Tree":
        """The same snapshot without the overlay."""
        tree = Tree(self.root, layout=self._layout)
        tree.disk = self.disk
        return tree

    def derived(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """What `make(tree, *arguments)` gives, worked out once."""
        key = make, arguments
        if key not in self._derived:
            self._derived[key] = make(self, *arguments)
        return cast(T, self._derived[key])

    @cached_property
    def is_workspace(self) -> bool:
        """Whether it is an agent's own folder, as against a project with some instructions."""
        marks = sum(map(self.exists, _WORKSPACE_FILES))
        return self._layout or self.exists("SOUL.md") or marks > 1 or self._routes_to_operations()

    @cached_property
    def has_layout(self) -> bool:
        """Whether it keeps the three stores, so that the rules about them apply."""
        if self._layout or self.exists("operations/MEMORY.md"):
            return True
        has_specs = any(name != "crontab" and name[0] != "." for name in self.entries("operations"))
        return has_specs and self.is_workspace and not self._has_flat_memory()

    def _has_flat_memory(self) -> bool:
        """Whether it keeps its memory as OpenClaw does: in MEMORY.md, and a file for each day."""
        agents = self.document("AGENTS.md")
        text = dated(agents.text) if agents else ""
        names_a_store = f"memory/{TODAY}/" in text or _ROUTES_TO_OPERATIONS.search(text)
        return f"memory/{TODAY}.md" in text or (self.exists("MEMORY.md") and not names_a_store)

    def _routes_to_operations(self) -> bool:
        if not self.is_dir("operations"):
            return False
        if self.exists("operations/MEMORY.md"):
            return True
        files = (
            name for name, kind in self.entries("operations").items() if kind is EntryKind.FILE
        )
        if not all(is_markdown(name) or name.startswith(".") for name in files):
            return False
        agents = self.document("AGENTS.md")
        return self.is_dir("memory") or bool(agents and _ROUTES_TO_OPERATIONS.search(agents.text))

    def entries(self, folder: str) -> dict[str, EntryKind]:
        """The names in a folder. As in git, a folder goes with its last file."""
        if folder not in self._entries:
            entries = self.disk.entries(folder)
            if self.overlay.touches(folder):
                changed = self.overlay.entries(folder, entries).items()
                entries = {
                    name: kind for name, kind in changed if not self._is_emptied(join(folder, name))
                }
            self._entries[folder] = entries
        return self._entries[folder]

    def _is_emptied(self, path: str) -> bool:
        is_folder = self.overlay.touches(path) and not self.overlay.get(path)
        return is_folder and not self.entries(path)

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
        """The files below a folder, sorted. A symbolic link to a folder is not entered."""
        walked = self.walk(folder.rstrip("/"))
        return sorted(
            path for path, kind in walked if kind is not EntryKind.LINK or not self.is_dir(path)
        )

    def walk(self, top: str, with_folders: bool = False) -> Iterator[tuple[str, EntryKind]]:
        """Everything below `top`, but for what tools keep there, such as node_modules."""
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            entries = self.entries(folder)
            if folder != top and "pyvenv.cfg" in entries and entries.keys() & {"bin", "Scripts"}:
                continue
            for name, entry in entries.items():
                if name in _SKIPPED:
                    continue
                if entry is EntryKind.FOLDER:
                    waiting.append(join(folder, name))
                if entry is not EntryKind.FOLDER or with_folders:
                    yield join(folder, name), entry

    @cached_property
    def documents(self) -> list[str]:
        """Each Markdown file once: not again under the name of a symbolic link to it."""
        files = (path for path, entry in self.walk("") if entry is not EntryKind.LINK)
        return sorted(path for path in files if is_checked(path))

    def read(self, path: str) -> bytes:
        """A file's bytes. Raises UnreadableFile."""
        file = self.overlay.file(path)
        if file is None or not self.exists(path):
            raise UnreadableFile("This file does not exist.", "Restore it.")
        content = file.content
        if self.overlay and path not in self.overlay:  # it may be a link to a file that changes
            target = self.overlay.get(self.disk.real(path) or path)
            content = target.content if target else None
        if content is None:
            return self.disk.read(file.origin)
        _require_modest(len(content))
        return content

    def content(self, path: str) -> bytes | None:
        """A file's bytes, or None if it cannot be read."""
        with suppress(UnreadableFile):
            return self.read(path)
        return None

    def contents(self) -> dict[str, bytes]:
        """The bytes of all the documents. It is quicker than asking for each."""
        return {
            path: (self.content(path) or b"") if path in self.overlay else self.disk.peek(path)
            for path in self.documents
        }

    def document(self, path: str) -> Document | None:
        """A file as text, or None if it cannot be read as that."""
        if path not in self._documents:
            content = self.content(path)
            self._documents[path] = None if content is None else Document.of(path, content)
        return self._documents[path]


class UnreadableFile(Exception):
    """Why a file cannot be read, worded as a finding."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause)
        self.cause, self.cure = cause, cure


class Disk:
    """A folder as it is on disk. Each listing is read once, and nothing in it is trusted."""

    def __init__(self, root: Path) -> None:
        self.root = os.path.realpath(root)
        self.history = GitHistory(self.root)
        self.closed: set[str] = set()  # folders that could not be listed
        self._entries: dict[str, dict[str, EntryKind]] = {}
        self._peeked: dict[str, bytes] = {}
        self._real_folders: dict[str, str | None] = {"": ""}

    def entries(self, folder: str) -> dict[str, EntryKind]:
        """The names in a folder. All lookups use these, so that case counts on every system."""
        if folder not in self._entries:
            self._entries[folder] = self._list(folder)
        return self._entries[folder]

    def _list(self, folder: str) -> dict[str, EntryKind]:
        try:
            with os.scandir(f"{self.root}/{folder}") as listing:
                return {entry.name: _kind_of(entry) for entry in listing}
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
        """Like `entry`, but of what a symbolic link leads to."""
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
        """Raises UnreadableFile unless the link leads to something else in the folder."""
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
                _require_modest(size)
                return os.read(descriptor, size)
            finally:
                os.close(descriptor)
        except OSError as error:
            cause = f"This file cannot be read: {error.strerror}."
            raise UnreadableFile(cause, "Check its permissions.") from error

    def peek(self, path: str) -> bytes:
        """The bytes of a file that a walk found, or none if it cannot be read."""
        if path not in self._peeked:
            self._peeked[path] = b""
            if self.entry(path) is EntryKind.FILE:
                with suppress(UnreadableFile):
                    self._peeked[path] = self._bytes(path)
        return self._peeked[path]


def _require_modest(size: int) -> None:
    if size > MAX_BYTES:
        cause = f"This file is over {MAX_BYTES // 10**6} MB, so it was not checked."
        raise UnreadableFile(cause, "Split it, or give it a suffix other than Markdown's.")


def _kind_of(found: os.DirEntry[str]) -> EntryKind:
    if found.is_file(follow_symlinks=False):
        return EntryKind.FILE
    if found.is_dir(follow_symlinks=False):
        return EntryKind.FOLDER
    return EntryKind.LINK if found.is_symlink() else EntryKind.SPECIAL
