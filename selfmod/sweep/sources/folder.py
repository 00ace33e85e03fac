"""`folder:PATH`. A file is an item, named by its stem, and closing moves it into `done/`."""

import os
import re
import time
from collections import defaultdict
from itertools import count
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.folder import files as disk
from selfmod.folder.files import is_local_only_file, is_passed_over
from selfmod.models.attachments import decoded
from selfmod.models.conversion.interface import Wanted
from selfmod.models.conversion.run import convert, convertible_format
from selfmod.models.local_only import is_local_only
from selfmod.sweep.sources.interface import MAX_CHARACTERS, Item, Listed, Listing, SourceDown, State

DONE = "done"


class FolderSource:
    """The files at the top of a folder."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def reader(self) -> "_FolderReader":
        return _FolderReader(self._path)

    def writer(self) -> "_FolderWriter":
        return _FolderWriter(self._path)


def _by_stem(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False) and not is_passed_over(entry.name):
                names[os.path.splitext(entry.name)[0]].append(entry.name)
    return dict(names)


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


class _FolderReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[Path, tuple[int, dict[str, list[str]]]] = {}

    def listing(self) -> Listing:
        items = {}
        try:
            for stem, names in self._names(self._path).items():
                status = os.stat(f"{self._path}/{names[0]}")
                version = _version(status) if len(names) == 1 else "several"
                items[stem] = Listed(stem, names[0], version, status.st_mtime, status.st_mtime)
        except OSError as error:
            return Listing(items, explain(error))
        return Listing(items)

    def _names(self, folder: Path) -> dict[str, list[str]]:
        """Its files by stem. A folder's time is coarse, so they are cached once it is well past."""
        changed = folder.stat().st_mtime_ns
        if (known := self._known.get(folder)) and known[0] == changed:
            return known[1]
        names = _by_stem(folder)
        if time.time_ns() - changed > 2e9:
            self._known[folder] = changed, names
        return names

    def fetch(self, item: str) -> Item | None:
        if not self._path.is_dir():
            raise SourceDown(f"There is no folder {self._path}.")
        places: dict[State, Path] = {"open": self._path, "closed": self._path / DONE}
        try:
            for state, folder in places.items():
                names = sorted(self._names(folder).get(item, ())) if folder.is_dir() else []
                if len(names) > 1 and state == "open":
                    raise SelfmodError(f"{' and '.join(names)} have the same stem. Rename one.")
                if names:
                    return _item(item, folder / names[0], state)
        except OSError as error:
            raise SelfmodError(explain(error)) from error
        return None

    def reopened_since(self, item: str, moment: float) -> bool:
        return False


def _item(stem: str, path: Path, state: State) -> Item:
    status = path.stat()
    text, is_whole, is_marked = _content(path, status.st_size)
    return Item(
        stem,
        path.name,
        text,
        _version(status),
        status.st_mtime,
        status.st_mtime,
        state,
        "file",
        revision=disk.mark_of(path),
        is_cut=not is_whole,
        is_local_only=is_marked,
    )


def _content(path: Path, size: int) -> tuple[str, bool, bool]:
    """A file's text, whether that is all of it, and whether it is marked local-only."""
    if (format := convertible_format(path)) in ("PDF", "Word"):
        try:
            document = convert(path, format, Wanted())
        except SetupError as error:
            return f"(Not read: {error})", False, False
        text = "\n".join([*(f"({gap})" for gap in document.gaps), document.text])
        is_whole = bool(document.text) and not document.gaps and len(text) <= MAX_CHARACTERS
        return text[:MAX_CHARACTERS], is_whole, is_local_only(text) or is_local_only_file(path)
    with path.open("rb") as file:
        start = decoded(file.read(MAX_CHARACTERS))
    if start is None:
        return f"({size:,} bytes that are not text)", False, False
    is_whole = size <= MAX_CHARACTERS
    return start, is_whole, is_local_only(start) or (not is_whole and is_local_only_file(path))


class _FolderWriter:
    def __init__(self, path: Path) -> None:
        self._path = path

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        """A file has no comments. The record keeps it."""

    def close(self, item: Item, reason: str) -> str:
        source, suffix = self._path / item.title, Path(item.title).suffix
        names = (item.title if n == 1 else f"{item.id} ({n}){suffix}" for n in count(1))
        paths = (self._path / DONE / name for name in names)
        target = next(path for path in paths if not os.path.lexists(path) or _is_link(source, path))
        try:
            if target.exists():  # a move was cut short
                source.unlink()
            else:
                disk.move(source, target)
        except OSError as error:
            raise SelfmodError(explain(error)) from error
        return item.revision

    def reopen(self, item: str, kept: str) -> None:
        """Move it back. `kept` is the file's mark, which tells it from others that had its name."""
        if there := _by_stem(self._path).get(item):
            if disk.mark_of(self._path / there[0]) != kept:
                raise SelfmodError(f"Another {there[0]} has come since. Rename that first.")
            return
        files = sorted((self._path / DONE).glob("*"))
        numbered = re.compile(rf"{re.escape(item)}( \(\d+\))?")
        named = [file for file in files if numbered.fullmatch(file.stem)]
        if not (found := [file for file in named if disk.mark_of(file) == kept][:1] or named):
            raise SelfmodError(f"Its file is no longer in {self._path / DONE}.")
        if len(found) > 1:
            raise SelfmodError(
                f"Its file has changed since the close, and may be "
                f"{' or '.join(file.name for file in found)} in {self._path / DONE}. "
                "Move it back yourself."
            )
        disk.move(found[0], self._path / f"{item}{found[0].suffix}")


def _is_link(one: Path, other: Path) -> bool:
    return one.exists() and os.path.samestat(one.lstat(), other.lstat())
