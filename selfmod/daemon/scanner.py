"""Finding the files that differ from the ledger, and queueing each until it is whole."""

import fcntl
import heapq
import os
import signal
import sys
import time
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from selfmod.check.rules.cron import CRONTAB
from selfmod.daemon.log import Log
from selfmod.daemon.registry import Registry
from selfmod.folder.agent.ledger import FileRecord, Ledger, Stamp
from selfmod.folder.agent.manifest import is_agent
from selfmod.folder.files import is_passed_over
from selfmod.folder.verbs import AGENT_FILE

# PART: Whether a file is whole yet.


def is_being_written(path: Path) -> bool:
    """Linux refuses a lease on a file that is open for writing. Elsewhere it cannot be told."""
    if sys.platform != "linux":
        return False
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end this process
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False


# PART: The files that wait, each until its time. Agents take turns.


@dataclass(frozen=True, slots=True)
class Candidate:
    agent: Path
    stamp: Stamp
    ready: float  # on the monotonic clock
    tries: int = 0


class FileQueue:
    def __init__(self) -> None:
        self._files: dict[str, Candidate] = {}
        self._queues: dict[Path, list[tuple[float, str]]] = {}

    def get(self, path: Path) -> Candidate | None:
        return self._files.get(str(path))

    def items(self) -> Iterator[tuple[Path, Candidate]]:
        return ((Path(path), each) for path, each in self._files.items())

    def put(self, path: Path, candidate: Candidate) -> None:
        self._files[str(path)] = candidate
        heapq.heappush(self._queues.setdefault(candidate.agent, []), (candidate.ready, str(path)))

    def drop(self, path: Path) -> None:
        self._files.pop(str(path), None)

    def next_time(self, agents: Container[Path]) -> float:
        times = (self._first(agent) for agent in self._queues if agent in agents)
        return min(times, default=float("inf"))

    def take(self, agents: Container[Path], now: float) -> tuple[Path, Candidate] | None:
        for agent in self._queues:
            if agent in agents and self._first(agent) <= now:
                queue = self._queues[agent] = self._queues.pop(agent)  # to the back of the line
                path = heapq.heappop(queue)[1]
                return Path(path), self._files.pop(path)
        return None

    def _first(self, agent: Path) -> float:
        """Places in the queue that have been overtaken are dropped on the way."""
        queue = self._queues[agent]
        while queue:
            ready, path = queue[0]
            if (now := self._files.get(path)) and (now.agent, now.ready) == (agent, ready):
                return ready
            heapq.heappop(queue)
        return float("inf")


# PART: Holding what is on disk against the ledger. Whatever differs is made to wait.


class Scanner:
    """`trusts_clock` is false for a drive whose times are another machine's."""

    def __init__(
        self, ledger: Ledger, roster: Registry, log: Log, settle: float, trusts_clock: bool
    ) -> None:
        self._ledger, self._roster, self._log = ledger, roster, log
        self._settle, self._trusts_clock = settle, trusts_clock
        self.waiting = FileQueue()
        self._seen_gone: set[Path] = set()

    def scan(self, top: Path, is_whole: bool = False) -> None:
        """Only a whole scan forgets a file, which may just have moved to another folder."""
        for agent in self._roster.agents:
            if agent.is_relative_to(top) and not is_agent(agent):
                self._roster.review(agent)
        entries = self._ledger.entries_under(top)
        for file, agent in self._files(top):
            entry = entries.pop(file, None)
            if not (entry and entry.state == "done" and entry.stamp == Stamp.of(file)):
                self._consider(Path(file), agent, entry)
        if is_whole:
            # The files of a drive that is away must not be forgotten, and its agents are away too.
            owned = filter(self._roster.owner_of, map(Path, entries))
            self._ledger.forget(filter(_is_gone, owned))
            self._seen_gone.clear()

    def _files(self, top: Path) -> Iterator[tuple[str, Path]]:
        folders = [(top, self._roster.owner_of(top))]
        while folders:
            folder, agent = folders.pop()
            listed = self._listed(folder, is_an_agents=bool(agent))
            if any(each.name == AGENT_FILE for each in listed):
                self._roster.review(agent := folder)
            for each in listed:
                if each.is_dir(follow_symlinks=False):
                    folders.append((Path(each.path), agent))
                elif each.path.endswith(f"/{CRONTAB}"):
                    self._roster.add_workspace(folder.parent)
                elif agent:
                    yield each.path, agent

    def _listed(self, folder: Path, is_an_agents: bool) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return [each for each in entries if not is_passed_over(each.name)]
        except OSError as error:
            if is_an_agents and not _is_gone(folder):
                self._log.seldom(folder, f"It cannot be read: {error.strerror}.", "error")
            return []

    def look_at(self, path: Path) -> None:
        if path.name == AGENT_FILE or str(path).endswith(f"/{CRONTAB}"):
            self.scan(path.parent)
        elif os.path.isdir(path) and not os.path.islink(path):
            self.scan(path)
        elif agent := self._roster.owner_of(path):
            self._consider(path, agent, self._ledger.entry(path))

    def _consider(self, path: Path, agent: Path, entry: FileRecord | None) -> None:
        if not (stamp := Stamp.of(path)):
            self._seen_gone.update([path] if entry else [])
            return
        if entry and path in self._seen_gone and entry.stamp.identity != stamp.identity:
            self._ledger.forget([path])  # another file has taken its name
            entry = None
        self._seen_gone.discard(path)
        charter, name = self._roster.active.get(agent), str(path.relative_to(agent))
        if charter and charter.is_equipment(name):
            self._roster.review(agent)
        if charter and not charter.handles(name):
            return
        is_known, waiting = entry is not None and entry.stamp == stamp, self.waiting.get(path)
        if entry and is_known and entry.state not in ("passed", "failed"):
            self.waiting.drop(path)
        elif waiting and (waiting.agent, waiting.stamp) == (agent, stamp):
            return
        elif entry or not self._was_renamed(path, agent, stamp):
            delay = 0 if is_known else self._unsettled_seconds(stamp)
            self.waiting.put(path, Candidate(agent, stamp, time.monotonic() + delay))

    def _unsettled_seconds(self, stamp: Stamp) -> float:
        age = max(time.time() - stamp.changed / 1e9, 0) if self._trusts_clock else 0
        return self._settle - age

    def _was_renamed(self, path: Path, agent: Path, stamp: Stamp) -> bool:
        for name, entry in self._ledger.entries_like(stamp).items():
            is_finished = entry.state in ("done", "undone")
            if is_finished and self._roster.owner_of(Path(name)) == agent and _is_gone(Path(name)):
                self._ledger.put(path, replace(entry, stamp=stamp))
                return True
        return False


def _is_gone(path: Path) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
