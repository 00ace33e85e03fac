"""What selfmod remembers about a program outside it, where no model, fork or archive can write."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TypeVar

from selfmod.paths import data_folder
from selfmod.storage import load_record, make_folder, private_opener, save_record

T = TypeVar("T")

FORMAT = 1
RECENT_EXCHANGES = 20


@dataclass(frozen=True)
class Exchange:
    """An earlier request, and what came of it, as a model is told."""

    request: str
    outcome: str
    day: str = field(default="", compare=False)  # on which it was recorded, as 2027-01-31


@dataclass(frozen=True)
class _Settings:
    approve_additions: bool = False
    auto_sync: bool | None = None  # until the user has chosen


@dataclass(frozen=True)
class _Recent:
    exchanges: tuple[tuple[str, str], ...] = ()
    days: tuple[str, ...] = ()  # of as many of the last exchanges


class Records:
    """The small JSON files that are kept for one program or folder, each under a name."""

    def __init__(self, program: Path) -> None:
        self._program = program
        key = hashlib.sha256(os.fsencode(program)).hexdigest()[:24]
        self.folder = data_folder() / "programs" / key
        # Not among the user's caches: those may be granted to a program, and this folder may not.
        self.cache = self.folder / "cache"
        self.typed_requests = self.folder / "input-history-1.txt"

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def load(self, name: str, kind: type[T]) -> T:
        """The record as the dataclass `kind`, or that with its defaults if there is none yet."""
        return load_record(self.file(name), FORMAT, kind) or kind()

    def save(self, name: str, record: object) -> None:
        save_record(self.file(name), FORMAT, record, program=str(self._program))

    @contextmanager
    def editing(self, name: str, kind: type[T]) -> Iterator[T]:
        """The record, which no other process edits until this one has saved it."""
        make_folder(self.folder)
        with open(self.folder / f"{name}.lock", "ab", opener=private_opener) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield self.load(name, kind)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def make_cache(self) -> None:
        """Make the cache's folder, and delete the caches of programs that are gone."""
        make_folder(self.cache)
        with suppress(FileExistsError):
            (self.cache / "program").symlink_to(os.path.realpath(self._program))
        self._clear_orphaned_caches()

    def clear_cache(self) -> None:
        """Delete the cache, and any that the program may have left under an earlier path."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self.cache)
        self._clear_orphaned_caches()

    def _clear_orphaned_caches(self) -> None:
        for cache in self.folder.parent.glob("*/cache"):
            with suppress(OSError):
                if is_gone((cache / "program").readlink()):
                    shutil.rmtree(cache, ignore_errors=True)

    @property
    def approves_additions(self) -> bool:
        return self.load("settings", _Settings).approve_additions

    def approve_additions(self, always: bool) -> None:
        with self.editing("settings", _Settings) as settings:
            self.save("settings", replace(settings, approve_additions=always))

    @property
    def auto_sync(self) -> bool | None:
        """Whether the program's chat syncs by itself. None if the user has not chosen."""
        return self.load("settings", _Settings).auto_sync

    def set_auto_sync(self, is_on: bool) -> None:
        with self.editing("settings", _Settings) as settings:
            self.save("settings", replace(settings, auto_sync=is_on))

    def recent(self) -> list[Exchange]:
        stored = self.load("recent", _Recent)
        days = [""] * (len(stored.exchanges) - len(stored.days)) + list(stored.days)
        return [Exchange(*pair, day) for pair, day in zip(stored.exchanges, days, strict=False)]

    def remember(self, exchange: Exchange) -> None:
        kept = [*self.recent(), replace(exchange, day=str(date.today()))][-RECENT_EXCHANGES:]
        pairs = tuple((old.request, old.outcome) for old in kept)
        self.save("recent", _Recent(pairs, tuple(old.day for old in kept)))

    def forget_recent(self) -> None:
        self.save("recent", _Recent())

    def input_history(self) -> Path:
        """The file of typed requests, ready to be written."""
        if not self.file("recent").exists():
            self.save("recent", _Recent())  # a record names the program, which the history cannot
        return self.typed_requests


def recorded_programs() -> set[Path]:
    """The paths under which records are kept."""
    paths = set()
    for file in data_folder().glob("programs/*/*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            paths.add(Path(json.loads(file.read_bytes())["program"]))
    return paths


def is_gone(program: Path) -> bool:
    """Whether it was deleted or moved, even if a link leads on to it."""
    return not os.path.exists(program) or os.path.realpath(program) != str(program)
