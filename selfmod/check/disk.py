"""A folder as it is on disk, read once, and without trusting what is in it."""

import errno
import os
from contextlib import suppress
from enum import Enum
from pathlib import Path

from selfmod.check.history import GitHistory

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
