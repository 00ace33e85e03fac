"""What has become of each file, and what is still owed for it. See docs/formats.md.

Its tables `work` and `errands` hold the notes of `state.once`: a version's work is written down
before its commit and confirmed after it, and an effect is marked as started before it is delivered.
"""

import json
import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from selfmod.errors import SelfmodError, SetupError
from selfmod.folder.files import joined, mark_of
from selfmod.paths import data_folder
from selfmod.turn.changes import Verb

FORMAT = 1
State = Literal["done", "passed", "failed", "parked", "undone"]
_DAY = 86_400
_TABLES = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, state TEXT, mark TEXT, hops INTEGER,
    failures INTEGER, reason TEXT, identity TEXT, changed INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_identity ON files (identity);
CREATE TABLE IF NOT EXISTS work (id TEXT PRIMARY KEY, folder BLOB, plan TEXT);
CREATE TABLE IF NOT EXISTS errands (id TEXT PRIMARY KEY, folder BLOB, errand TEXT);
CREATE TABLE IF NOT EXISTS uses (time REAL, folder BLOB, cost REAL);
CREATE INDEX IF NOT EXISTS uses_by_time ON uses (time);
"""


@dataclass(frozen=True, slots=True)
class Stamp:
    """A file's inode, size and times, which tell that it has changed. A rename keeps `identity`."""

    identity: str = ""
    changed: int = 0

    @classmethod
    def of(cls, path: Path | str) -> "Stamp | None":
        """The stamp of a plain file, or None if there is no such file."""
        try:
            found = os.lstat(path)
        except OSError:
            return None
        identity = f"{found.st_ino}:{found.st_size}:{found.st_mtime_ns}"
        return cls(identity, found.st_ctime_ns) if stat.S_ISREG(found.st_mode) else None


@dataclass(frozen=True, slots=True)
class FileRecord:
    """What has become of a file. `passed` is one that an agent sent, and that awaits its turn."""

    state: State
    mark: str = ""
    hops: int = 0
    failures: int = 0
    reason: str = ""
    stamp: Stamp = Stamp()


@dataclass(frozen=True)
class QueuedEffect:
    """An effect that is owed for `file`. `id` becomes that of the program's version, if any."""

    id: str
    file: str
    verb: Verb
    words: tuple[str, ...]
    hops: int
    is_started: bool = False
    failures: int = 0
    parked: str = ""  # the reason


@dataclass(frozen=True)
class Work:
    """What a version will add to the ledger once it is saved. A file that is gone has None."""

    id: str
    folder: Path
    files: dict[str, FileRecord | None]
    effects: list[QueuedEffect]


class Ledger:
    """The database that all of a user's agents share. Subagents use it from their own threads."""

    def __init__(self) -> None:
        self._path = data_folder() / "ledger" / "ledger.sqlite"
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = threading.RLock()
        with self._explained():
            self._database = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            if self._run("PRAGMA user_version")[0][0] > FORMAT:
                raise SetupError(f"{self._path} was written by a newer selfmod. Upgrade selfmod.")
            self._run("PRAGMA journal_mode = WAL")
            self._database.executescript(f"{_TABLES} PRAGMA user_version = {FORMAT};")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SelfmodError(f"The ledger {self._path} cannot be used: {error}.") from error

    def _run(self, statement: str, *values: object) -> list[Any]:
        stored = [os.fsencode(value) if isinstance(value, Path) else value for value in values]
        with self._lock, self._explained():
            return self._database.execute(statement, stored).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock:
            self._run("BEGIN IMMEDIATE")
            with self._explained(), self._database:
                yield

    def entry(self, path: Path) -> FileRecord | None:
        return next(iter(self._entries("path = ?", path).values()), None)

    def entries_under(self, folder: Path) -> dict[str, FileRecord]:
        prefix = os.fsencode(folder).rstrip(b"/")
        return self._entries("path > ? AND path < ?", prefix + b"/", prefix + b"0")

    def entries_like(self, stamp: Stamp) -> dict[str, FileRecord]:
        return self._entries("identity = ?", stamp.identity)

    def _entries(self, condition: str, *values: object) -> dict[str, FileRecord]:
        rows = self._run(f"SELECT * FROM files WHERE {condition}", *values)
        return {
            os.fsdecode(path): FileRecord(state, mark, hops, failures, reason, Stamp(*stamp))
            for path, state, mark, hops, failures, reason, *stamp in rows
        }

    def put(self, path: Path, entry: FileRecord) -> None:
        *plain, stamp = astuple(entry)
        self._run("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", path, *plain, *stamp)

    def put_stamped(self, path: Path, entry: FileRecord) -> None:
        """Put the entry with the file's present stamp, if the file still has the entry's mark."""
        stamp = Stamp.of(path)
        try:
            is_the_same = mark_of(path) == entry.mark
        except OSError:
            is_the_same = False
        self.put(path, replace(entry, stamp=stamp) if stamp and is_the_same else entry)

    def forget(self, paths: Iterable[Path]) -> None:
        with self._transaction():
            for path in paths:
                self._run("DELETE FROM files WHERE path = ?", path)

    def adopt(self, old: Path, new: Path) -> None:
        """Copy a folder's entries to its new path. What it owes goes along only if it has moved."""
        with self._transaction():
            for path, entry in self.entries_under(old).items():
                if not self.entry(moved := new / Path(path).relative_to(old)):
                    is_undone = entry.state == "undone"  # a copy would count as a touch
                    self.put(moved, replace(entry, state="done") if is_undone else entry)
            if not old.exists():
                self._run("UPDATE errands SET folder = ? WHERE folder = ?", new, old)

    def begin(self, work: Work) -> None:
        files = {name: entry and astuple(entry)[:3] for name, entry in work.files.items()}
        plan = json.dumps([files, [astuple(effect) for effect in work.effects]])
        self._run("REPLACE INTO work VALUES (?, ?, ?)", work.id, work.folder, plan)

    def unconfirmed(self) -> list[Work]:
        found = []
        for version, folder, plan in self._run("SELECT * FROM work ORDER BY rowid"):
            files, effects = json.loads(plan)
            entries = {name: row and FileRecord(*row) for name, row in files.items()}
            found.append(
                Work(version, Path(os.fsdecode(folder)), entries, list(map(_effect, effects)))
            )
        return found

    def end(self, work: Work, is_saved: bool) -> None:
        """Confirm the work if its version was saved, and otherwise drop it. Twice is harmless."""
        with self._transaction():
            if self._run("SELECT 1 FROM work WHERE id = ?", work.id) and is_saved:
                self._confirm(work)
            self._run("DELETE FROM work WHERE id = ?", work.id)

    def _confirm(self, work: Work) -> None:
        for name, entry in work.files.items():
            path = joined(work.folder, name)
            if entry:
                self.put_stamped(path, entry)
            else:
                self._run("DELETE FROM files WHERE path = ?", path)
        for effect in work.effects:
            text = json.dumps(astuple(effect))
            self._run("INSERT INTO errands VALUES (?, ?, ?)", effect.id, work.folder, text)

    def queued_effects(self, folder: Path) -> list[QueuedEffect]:
        """The effects that an agent owes, the oldest first."""
        rows = self._run("SELECT errand FROM errands WHERE folder = ? ORDER BY rowid", folder)
        return [_effect(json.loads(text)) for (text,) in rows]

    def update_effect(self, effect: QueuedEffect) -> None:
        text = json.dumps(astuple(effect))
        self._run("UPDATE errands SET errand = ? WHERE id = ?", text, effect.id)

    def remove_effect(self, effect: QueuedEffect) -> None:
        self._run("DELETE FROM errands WHERE id = ?", effect.id)

    def used(self, folder: Path, cost: float) -> None:
        with self._transaction():
            self._run("DELETE FROM uses WHERE time < ?", time.time() - _DAY)
            self._run("INSERT INTO uses VALUES (?, ?, ?)", time.time(), folder, cost)

    def uses(self, folder: Path, seconds: float) -> int:
        question = "SELECT count(*) FROM uses WHERE folder = ? AND time > ?"
        return int(self._run(question, folder, time.time() - seconds)[0][0])

    def spent_in_a_day(self) -> float:
        question = "SELECT total(cost) FROM uses WHERE time > ?"
        return float(self._run(question, time.time() - _DAY)[0][0])


def _effect(fields: list[Any]) -> QueuedEffect:
    effect = QueuedEffect(*fields)
    return replace(effect, words=tuple(effect.words))
