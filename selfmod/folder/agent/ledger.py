"""What has become of each file, and what is still owed for it. See docs/formats.md.

Its tables `work` and `errands` hold the notes of `state.once`: a version's work is written down
before its commit and confirmed after it, and an effect is marked as started before it is delivered.
`steps` ties the agents' versions into journeys, and `contents` finds a journey by a file's digest.
"""

import json
import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from selfmod.errors import SelfmodError, SetupError
from selfmod.folder.files import joined, mark_of
from selfmod.git.lock import exclusive
from selfmod.paths import data_folder
from selfmod.turn.changes import Verb

FORMAT = 2
State = Literal["done", "passed", "failed", "parked", "undone", "copy"]
_DAY = 86_400
_TO_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, state TEXT, mark TEXT, hops INTEGER,
    failures INTEGER, reason TEXT, identity TEXT, changed INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_identity ON files (identity);
CREATE TABLE IF NOT EXISTS work (id TEXT PRIMARY KEY, folder BLOB, plan TEXT);
CREATE TABLE IF NOT EXISTS errands (id TEXT PRIMARY KEY, folder BLOB, errand TEXT);
CREATE TABLE IF NOT EXISTS uses (time REAL, folder BLOB, cost REAL);
CREATE INDEX IF NOT EXISTS uses_by_time ON uses (time);
"""
_TO_FORMAT_2 = """
ALTER TABLE files ADD COLUMN journey TEXT DEFAULT '';
ALTER TABLE files ADD COLUMN is_exempt INTEGER DEFAULT 0;
CREATE TABLE steps (agent BLOB, id TEXT, journey TEXT, time REAL, file BLOB, place BLOB,
    is_saved INTEGER, effects TEXT, is_undone INTEGER, PRIMARY KEY (agent, id)) WITHOUT ROWID;
CREATE INDEX steps_by_journey ON steps (journey);
CREATE INDEX steps_by_place ON steps (agent, place);
CREATE TABLE contents (agent BLOB, digest TEXT, journey TEXT,
    PRIMARY KEY (agent, digest, journey)) WITHOUT ROWID;
CREATE TABLE waits (path BLOB PRIMARY KEY, reason TEXT) WITHOUT ROWID;
CREATE TABLE undos (journey TEXT PRIMARY KEY, is_redo INTEGER);
CREATE TABLE times (id TEXT PRIMARY KEY, time REAL) WITHOUT ROWID;
CREATE TABLE endings (id TEXT PRIMARY KEY, fate TEXT, cause TEXT) WITHOUT ROWID;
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
    """What has become of a file. `passed` is one that an agent sent, and that awaits its turn.

    One that `is_exempt` is handled even if another with its content has been.
    """

    state: State
    mark: str = ""
    hops: int = 0
    failures: int = 0
    reason: str = ""
    stamp: Stamp = Stamp()
    journey: str = ""
    is_exempt: bool = False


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
class Ending:
    """How an effect ended that did not succeed."""

    fate: Literal["failed", "may have happened", "was withdrawn"]
    cause: str = ""


@dataclass(frozen=True, slots=True)
class JourneyStep:
    """One agent's turn at a file. If it `is_saved`, then `id` is that of the agent's version.

    `place` is where the file was left, and is empty if it was removed. Each of `effects` is the id
    of a `QueuedEffect` and, unless it is a call, its program as the agent names it.
    """

    agent: Path
    id: str
    journey: str
    time: float
    file: str
    place: str
    is_saved: bool = False
    effects: tuple[tuple[str, str], ...] = ()
    is_undone: bool = False


@dataclass(frozen=True)
class Work:
    """What a version will add to the ledger once it is saved. A file that is gone has None."""

    id: str
    folder: Path
    files: dict[str, FileRecord | None]
    effects: list[QueuedEffect]
    step: JourneyStep | None = None
    digest: str = ""  # of the step's file


class Ledger:
    """The database that all of a user's agents share. Subagents use it from their own threads.

    One that `is_scratch` is a copy in memory, for a command that must change nothing.
    """

    def __init__(self, is_scratch: bool = False) -> None:
        self._path = data_folder() / "ledger" / "ledger.sqlite"
        self._lock = threading.RLock()
        if not is_scratch:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self._explained():
            self._database = _connect(":memory:" if is_scratch else self._path)
            if is_scratch and self._path.exists():
                with closing(_connect(self._path)) as stored:
                    stored.backup(self._database)
        if self._format() < FORMAT:
            self._migrate()

    def _format(self) -> int:
        if (found := int(self._run("PRAGMA user_version")[0][0])) > FORMAT:
            raise SetupError(f"{self._path} was written by a newer selfmod. Upgrade selfmod.")
        return found

    def _migrate(self) -> None:
        self._run("PRAGMA journal_mode = WAL")
        with self._transaction():
            for statement in "".join((_TO_FORMAT_1, _TO_FORMAT_2)[self._format() :]).split(";"):
                self._run(statement)
            self._run(f"PRAGMA user_version = {FORMAT}")

    def locked(self) -> AbstractContextManager[int]:
        """The lock that keeps an undo and a daemon apart. Take it before any repository's."""
        return exclusive(self._path.parent)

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
        return self._entries("path > ? AND path < ?", *_bounds(folder))

    def entries_of(self, journey: str) -> dict[str, FileRecord]:
        return self._entries("journey = ?", journey)

    def entries_like(self, stamp: Stamp) -> dict[str, FileRecord]:
        return self._entries("identity = ?", stamp.identity)

    def _entries(self, condition: str, *values: object) -> dict[str, FileRecord]:
        rows = self._run(f"SELECT * FROM files WHERE {condition}", *values)
        return {
            os.fsdecode(path): FileRecord(
                state, mark, hops, failures, reason, Stamp(*stamp), journey, bool(is_exempt)
            )
            for path, state, mark, hops, failures, reason, *stamp, journey, is_exempt in rows
        }

    def put(self, path: Path, entry: FileRecord) -> None:
        *plain, stamp, journey, is_exempt = astuple(entry)
        values = path, *plain, *stamp, journey, is_exempt
        self._run("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *values)

    def rename(self, agent: Path, old: Path, new: Path, entry: FileRecord) -> None:
        """Note that a person renamed a file within its agent."""
        places = new.relative_to(agent), agent, old.relative_to(agent)
        with self._transaction():
            self.put(new, entry)
            self._run("UPDATE steps SET place = ? WHERE agent = ? AND place = ?", *places)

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
        """Copy a folder's entries to its new path. The rest goes along only if it has moved."""
        with self._transaction():
            for path, entry in self.entries_under(old).items():
                if not self.entry(moved := new / Path(path).relative_to(old)):
                    is_undone = entry.state == "undone"  # a copy would count as a touch
                    self.put(moved, replace(entry, state="done") if is_undone else entry)
            if not old.exists():
                self._run("UPDATE errands SET folder = ? WHERE folder = ?", new, old)
                for table in ("steps", "contents"):
                    self._run(f"UPDATE OR REPLACE {table} SET agent = ? WHERE agent = ?", new, old)

    def begin(self, work: Work) -> None:
        files = {name: entry and astuple(entry) for name, entry in work.files.items()}
        step = work.step and astuple(work.step)[1:]
        plan = json.dumps([files, [*map(astuple, work.effects)], step, work.digest])
        self._run("REPLACE INTO work VALUES (?, ?, ?)", work.id, work.folder, plan)

    def unconfirmed(self) -> list[Work]:
        rows = self._run("SELECT * FROM work ORDER BY rowid")
        return [_work(version, _path(folder), *json.loads(plan)) for version, folder, plan in rows]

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
        if work.step:
            self._put_step(work.step, work.digest)
        else:
            self._run("REPLACE INTO times VALUES (?, ?)", work.id, time.time())

    def times(self) -> dict[str, float]:
        """When each version that is no step, such as an undo, was saved."""
        return dict(self._run("SELECT id, time FROM times"))

    def add_steps(self, digests: dict[JourneyStep, str]) -> None:
        """Enter steps, each with the digest of its file, or "" if that is not known."""
        with self._transaction():
            for step, digest in digests.items():
                self._put_step(step, digest)

    def _put_step(self, step: JourneyStep, digest: str) -> None:
        names = os.fsencode(step.file), os.fsencode(step.place)
        values = step.agent, step.id, step.journey, step.time, *names, step.is_saved
        rest = json.dumps(step.effects), step.is_undone
        self._run("REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *values, *rest)
        if digest:
            self.add_content(step.agent, digest, step.journey)

    def steps_of(self, journey: str) -> list[JourneyStep]:
        return self._steps("journey = ?", journey)

    def steps_in(self, agent: Path) -> list[JourneyStep]:
        return self._steps("agent = ?", agent)

    def has_steps(self, agent: Path) -> bool:
        return bool(self._run("SELECT 1 FROM steps WHERE agent = ? LIMIT 1", agent))

    def _steps(self, condition: str, value: object) -> list[JourneyStep]:
        """The steps, the oldest first."""
        rows = self._run(f"SELECT * FROM steps WHERE {condition} ORDER BY time", value)
        return [
            JourneyStep(
                _path(agent),
                version,
                journey,
                at,
                os.fsdecode(file),
                os.fsdecode(place),
                bool(is_saved),
                _pairs(json.loads(effects)),
                bool(is_undone),
            )
            for agent, version, journey, at, file, place, is_saved, effects, is_undone in rows
        ]

    def forget_steps(self, agent: Path) -> None:
        with self._transaction():
            for table in ("steps", "contents"):
                self._run(f"DELETE FROM {table} WHERE agent = ?", agent)

    def add_content(self, agent: Path, digest: str, journey: str) -> None:
        self._run("REPLACE INTO contents VALUES (?, ?, ?)", agent, digest, journey)

    def journeys_with(self, agent: Path, digest: str) -> list[str]:
        """The journeys on which this content came by the agent."""
        question = "SELECT journey FROM contents WHERE agent = ? AND digest = ?"
        return [journey for (journey,) in self._run(question, agent, digest)]

    def digests_of(self, journey: str) -> set[str]:
        question = "SELECT digest FROM contents WHERE journey = ?"
        return {digest for (digest,) in self._run(question, journey)}

    def begin_undo(self, journey: str, is_redo: bool) -> None:
        self._run("REPLACE INTO undos VALUES (?, ?)", journey, is_redo)

    def unfinished_undos(self) -> dict[str, bool]:
        """The journeys that are part way through an undo, each with whether that is a redo."""
        return {journey: bool(is_redo) for journey, is_redo in self._run("SELECT * FROM undos")}

    def end_undo(self, journey: str) -> None:
        self._run("DELETE FROM undos WHERE journey = ?", journey)

    def note_wait(self, path: Path, reason: str) -> None:
        """Keep the reason why the daemon put a file off, for `watch --status`."""
        if self.reason_to_wait(path) != reason:
            self._run("REPLACE INTO waits VALUES (?, ?)", path, reason)

    def reason_to_wait(self, path: Path) -> str:
        rows = self._run("SELECT reason FROM waits WHERE path = ?", path)
        return str(rows[0][0]) if rows else ""

    def clear_waits(self, path: Path) -> None:
        """Drop the reason of a file, or those of all the files in a folder."""
        self._run("DELETE FROM waits WHERE path = ? OR path > ? AND path < ?", path, *_bounds(path))

    def queued_effects(self, folder: Path) -> list[QueuedEffect]:
        """The effects that an agent owes, the oldest first."""
        rows = self._run("SELECT errand FROM errands WHERE folder = ? ORDER BY rowid", folder)
        return [_effect(json.loads(text)) for (text,) in rows]

    def is_owed(self, effect_id: str) -> bool:
        return bool(self._run("SELECT 1 FROM errands WHERE id = ?", effect_id))

    def update_effect(self, effect: QueuedEffect) -> None:
        text = json.dumps(astuple(effect))
        self._run("UPDATE errands SET errand = ? WHERE id = ?", text, effect.id)

    def end_effect(self, effect_id: str, ending: Ending | None = None) -> None:
        """Note that an effect is owed no more. With no `ending`, it succeeded."""
        with self._transaction():
            self._run("DELETE FROM errands WHERE id = ?", effect_id)
            if ending:
                self._run("REPLACE INTO endings VALUES (?, ?, ?)", effect_id, *astuple(ending))

    def ending_of(self, effect_id: str) -> Ending | None:
        rows = self._run("SELECT fate, cause FROM endings WHERE id = ?", effect_id)
        return Ending(*rows[0]) if rows else None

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


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)


def _bounds(folder: Path) -> tuple[bytes, bytes]:
    """What the paths below a folder sort between."""
    prefix = os.fsencode(folder).rstrip(b"/")
    return prefix + b"/", prefix + b"0"


def _path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))


def _pairs(rows: Iterable[Any]) -> tuple[tuple[str, str], ...]:
    return tuple(map(tuple, rows))


def _work(
    version: str,
    folder: Path,
    files: dict[str, Any],
    effects: list[Any],
    step_fields: list[Any] | None = None,
    digest: str = "",
) -> Work:
    """Work from the parts of its plan, which in format 1 has only the files and the effects."""
    entries = {
        name: row and replace(FileRecord(*row), stamp=Stamp()) for name, row in files.items()
    }
    step = JourneyStep(folder, *step_fields) if step_fields else None
    step = step and replace(step, effects=_pairs(step.effects))
    return Work(version, folder, entries, [*map(_effect, effects)], step, digest)


def _effect(fields: list[Any]) -> QueuedEffect:
    effect = QueuedEffect(*fields)
    return replace(effect, words=tuple(effect.words))
