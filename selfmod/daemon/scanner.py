"""Finding the files that differ from the ledger, and queueing each until it is whole.

The disk and the ledger decide what is to be done. The system's events only say where to look, so
one that is lost or repeated does no harm.
"""

import fcntl
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from selfmod.check.rules.cron import CRONTAB
from selfmod.daemon.log import Log
from selfmod.daemon.registry import Registry
from selfmod.folder.agent.copies import says_again
from selfmod.folder.agent.ledger import FileRecord, Ledger, Stamp
from selfmod.folder.agent.manifest import is_agent
from selfmod.folder.files import is_passed_over
from selfmod.folder.verbs import AGENT_FILE
from selfmod.state.jobs import Job, JobScheduler, Next
from selfmod.timing import steady_clock

_NETWORK = re.compile(r"nfs\d?|cifs|smb.*|9p|afs|ceph|davfs|vboxsf|virtiofs|drvfs|fuse\..*")
_POLL_MILLISECONDS = 5_000


@dataclass(frozen=True, slots=True)
class WaitingFile:
    """A file that differs from the ledger, as it was when it was found."""

    name: str  # its path, since a Path for each of very many files takes much memory
    agent: Path
    stamp: Stamp
    ready: datetime  # on the steady clock

    @property
    def path(self) -> Path:
        return Path(self.name)


class Scanner:
    """Compares the disk with the ledger, and makes a job of each file that differs.

    The jobs have a lane for each agent. One calls `handle` once its file has been
    unchanged for `settle` seconds. `trusts_clock` is false where the times are another machine's.
    """

    def __init__(
        self,
        ledger: Ledger,
        registry: Registry,
        log: Log,
        handle: Callable[[WaitingFile], Next],
        settle: float,
        trusts_clock: bool,
    ) -> None:
        self._ledger, self._registry, self._log, self._handle = ledger, registry, log, handle
        self._settle, self._trusts_clock = settle, trusts_clock
        self.jobs = JobScheduler()
        self._seen_gone: set[Path] = set()

    def scan(self, top: Path, is_whole: bool = False) -> None:
        """Look at all below `top`. Only a whole scan forgets files, which may just have moved."""
        for agent in self._registry.agents:
            if agent.is_relative_to(top) and not is_agent(agent):
                self._registry.review(agent)
        entries = self._ledger.entries_under(top)
        for file, agent in self._files(top):
            entry = entries.pop(file, None)
            if not (entry and entry.state == "done" and entry.stamp == Stamp.of(file)):
                self._consider(Path(file), agent, entry)
        if is_whole:
            # The files of a drive that is away must not be forgotten, and its agents are away too.
            owned = filter(self._registry.owner_of, map(Path, entries))
            self._ledger.forget(filter(_is_gone, owned))
            self._seen_gone.clear()

    def _files(self, top: Path) -> Iterator[tuple[str, Path]]:
        folders = [(top, self._registry.owner_of(top))]
        while folders:
            folder, agent = folders.pop()
            listed = self._listed(folder, is_an_agents=bool(agent))
            if any(item.name == AGENT_FILE for item in listed):
                self._registry.review(agent := folder)
            for item in listed:
                if item.is_dir(follow_symlinks=False):
                    folders.append((Path(item.path), agent))
                elif item.path.endswith(f"/{CRONTAB}"):
                    self._registry.add_workspace(folder.parent)
                elif agent:
                    yield item.path, agent

    def _listed(self, folder: Path, is_an_agents: bool) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return [item for item in entries if not is_passed_over(item.name)]
        except OSError as error:
            if is_an_agents and not _is_gone(folder):
                self._log.seldom(folder, f"It cannot be read: {error.strerror}.", "error")
            return []

    def look_at(self, path: Path) -> None:
        """Look at one path that may have changed."""
        if path.name == AGENT_FILE or str(path).endswith(f"/{CRONTAB}"):
            self.scan(path.parent)
        elif os.path.isdir(path) and not os.path.islink(path):
            self.scan(path)
        elif agent := self._registry.owner_of(path):
            self._consider(path, agent, self._ledger.entry(path))

    def _consider(self, path: Path, agent: Path, entry: FileRecord | None) -> None:
        if not (stamp := Stamp.of(path)):
            self._seen_gone.update([path] if entry else [])
            return
        if entry and path in self._seen_gone and entry.stamp.identity != stamp.identity:
            self._ledger.forget([path])  # another file has taken its name
            entry = None
        self._seen_gone.discard(path)
        manifest, name = self._registry.active.get(agent), str(path.relative_to(agent))
        if manifest and manifest.is_equipment(name):
            self._registry.review(agent)
        if manifest and not manifest.handles(name):
            return
        is_known, waiting = entry is not None and entry.stamp == stamp, self.jobs.get(str(path))
        if entry and is_known and entry.state not in ("passed", "failed"):
            self.jobs.cancel(str(path))
        elif waiting and (waiting.job.lane, waiting.job.version) == (agent, stamp):
            return
        elif entry or not self._was_renamed(path, agent, stamp):
            delay = 0 if is_known else self._unsettled_seconds(stamp)
            file = WaitingFile(str(path), agent, stamp, steady_clock() + timedelta(seconds=delay))
            handle = partial(self._handle, file)
            self.jobs.offer(Job(file.name, handle, file.ready, version=stamp, lane=agent))

    def _unsettled_seconds(self, stamp: Stamp) -> float:
        age = max(time.time() - stamp.changed / 1e9, 0) if self._trusts_clock else 0
        return self._settle - age

    def _was_renamed(self, path: Path, agent: Path, stamp: Stamp) -> bool:
        """Whether it is a finished file under a new name. An unfinished one keeps its journey."""
        for name, entry in self._ledger.entries_like(stamp).items():
            if self._registry.owner_of(old := Path(name)) == agent and _is_gone(old):
                is_finished = entry.state in ("done", "undone")
                if is_finished and says_again(path) and not says_again(old):
                    self._ledger.forget([old])
                    return False
                kept = replace(entry, stamp=stamp if is_finished else Stamp())
                self._ledger.rename(agent, old, path, kept)
                return is_finished
        return False


class FileEvents:
    """Paths that may have changed. One thread gathers them, and another takes them."""

    def __init__(self, top: Path, polls: bool, log: Log) -> None:
        self._top, self._polls, self._log = top, polls, log
        self._paths: set[Path] = set()
        self._changed = threading.Condition()

    def take(self, seconds: float) -> set[Path]:
        """The paths gathered so far. If there are none, it waits that long for some."""
        with self._changed:
            self._changed.wait_for(lambda: self._paths, seconds)
            paths, self._paths = self._paths, set()
        return paths

    def gather(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._listen(stop)
            except RuntimeError:  # watchfiles gives up at a name that is not UTF-8
                self._add({self._top})
                stop.wait(2)
            except OSError as error:
                cause = f"Changes cannot be listened for, so it is polled: {error}"
                self._log.seldom(self._top, cause, "warning")
                stop.wait(5 * self._polls)
                self._polls = True

    def _listen(self, stop: threading.Event) -> None:
        from watchfiles import watch

        batches = watch(
            self._top,
            watch_filter=lambda _, path: "/.git/" not in path[len(str(self._top)) :],
            debounce=300,
            step=100,
            stop_event=stop,
            rust_timeout=2_000,
            yield_on_timeout=True,
            force_polling=self._polls or None,
            poll_delay_ms=_POLL_MILLISECONDS,
            ignore_permission_denied=True,
        )
        missed = {self._top}  # whatever came before the listening began
        for batch in batches:
            paths = {Path(path) for _, path in batch}
            self._add(missed | {path for path in paths if not _is_hidden_in(self._top, path)})
            missed = set()

    def _add(self, paths: set[Path]) -> None:
        with self._changed:
            self._paths |= paths
            self._changed.notify()


def is_being_written(path: Path) -> bool:
    """Whether the file is open for writing. Only Linux tells, by refusing a lease on it."""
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


def is_on_a_network(top: Path) -> bool:
    """Whether the folder is on a network drive, or holds one. Only Linux tells."""
    kinds = {}
    with suppress(OSError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            _, place, kind, *_ = line.split()
            place = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), place)
            kinds[Path(os.fsdecode(place))] = kind.decode()
    own = [mount for mount in (top, *top.parents) if mount in kinds][:1]
    below = [mount for mount in kinds if top in mount.parents and not _is_hidden_in(top, mount)]
    return any(_NETWORK.fullmatch(kinds[mount]) for mount in own + below)


def _is_hidden_in(top: Path, path: Path) -> bool:
    return any(map(is_passed_over, path.parts[len(top.parts) :]))


def _is_gone(path: Path) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
