"""Changes to a folder's files, held in memory and laid over what is on disk.

`check.tree.Tree` reads a folder through an overlay, and `folder.draft.FolderDraft` builds one up.
"""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from selfmod.check.paths import folders_above, join


class EntryKind(Enum):
    """What a name in a folder stands for."""

    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    SPECIAL = "special"  # a pipe, socket or device, which opening could block on


class OverlayFile(NamedTuple):
    """A file as it would be."""

    origin: str  # its path on disk; empty for one that is known to be new
    content: bytes | None = None  # None: as it is on disk


class Overlay(Mapping[str, OverlayFile | None]):
    """Maps each path that a change touches to the file that would be there, or to None.

    Any other path is as it is on disk. An overlay never looks there, so it checks nothing.
    """

    def __init__(self, files: Mapping[str, OverlayFile | None] | None = None) -> None:
        self._files: dict[str, OverlayFile | None] = {}
        self._touched_names: dict[str, dict[str, None]] = {}  # by folder, in order
        for path, file in (files or {}).items():
            self._set(path, file)

    def __getitem__(self, path: str) -> OverlayFile | None:
        return self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def write(self, path: str, content: bytes, is_new: bool = False) -> None:
        file = None if is_new else self.file(path)
        self._set(path, OverlayFile(file.origin if file else "", content))

    def move(self, source: str, target: str) -> None:
        file = self.file(source)
        self.remove(source)
        self._set(target, file)

    def remove(self, path: str) -> None:
        self._set(path, None)

    def _set(self, path: str, file: OverlayFile | None) -> None:
        self._files[path] = file
        for folder in folders_above(path):
            self._touched_names.setdefault(folder, {})[path.rpartition("/")[2]] = None
            path = folder

    def file(self, path: str) -> OverlayFile | None:
        """What would be at `path`, supposing that the disk has a file there."""
        return self._files.get(path, OverlayFile(path))

    def gone(self) -> set[str]:
        """The paths whose files are removed or moved away, with none in their place."""
        return {path for path, file in self._files.items() if file is None}

    def moves(self) -> dict[str, str]:
        """For each file of the disk that moves, where it goes."""
        files = self._files.items()
        return {file.origin: path for path, file in files if file and file.origin not in ("", path)}

    def contents(self) -> dict[str, bytes]:
        """The new content of each file that has any."""
        files = self._files.items()
        return {path: file.content for path, file in files if file and file.content is not None}

    def touches(self, folder: str) -> bool:
        """Whether anything changes in the folder, at any depth. The root is ""."""
        return folder in self._touched_names

    def has_files_in(self, folder: str) -> bool:
        """Whether it puts any file in the folder, at any depth."""
        paths = (join(folder, name) for name in self._touched_names.get(folder, ()))
        return any(self._files.get(path) or self.has_files_in(path) for path in paths)

    def entries(self, folder: str, on_disk: Mapping[str, EntryKind]) -> dict[str, EntryKind]:
        """The listing of a folder, given the one on disk. An emptied subfolder stays in it."""
        added, kept = {}, dict(on_disk)
        for name in self._touched_names.get(folder, ()):
            path = join(folder, name)
            if self.file(path) is None:
                kept.pop(name, None)
            if self._files.get(path):
                added[name] = EntryKind.FILE
            elif self.has_files_in(path):
                added[name] = EntryKind.FOLDER
        return added | kept
