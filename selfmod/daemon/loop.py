"""The daemon's round: recover, look, and do the next thing that is due."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from selfmod.daemon.budget import DaemonBudget, DailyLimits
from selfmod.daemon.fs_events import FileEvents
from selfmod.daemon.log import Log
from selfmod.daemon.registry import Registry
from selfmod.daemon.scanner import Candidate, Scanner, is_being_written
from selfmod.daemon.worker import Worker, patience
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.folder.agent.ledger import Ledger, Stamp
from selfmod.folder.agent.manifest import PROGRAM, Manifest, is_agent
from selfmod.folder.agent.subject import Agent
from selfmod.folder.verbs import AGENT_FILE
from selfmod.git.lock import claimed
from selfmod.models.choose import NoModel
from selfmod.models.interface import Model
from selfmod.paths import data_folder
from selfmod.turn.approval import Policy
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Options

# PART: No folder has two daemons.


@contextmanager
def as_only_watcher(top: Path) -> Iterator[None]:
    """It holds its own folder alone, and shares each one above. The kernel frees them."""
    with ExitStack() as stack:
        for folder in (top, *top.parents):
            lock = data_folder() / "watchers" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
            if not stack.enter_context(claimed(lock, is_shared=folder != top)):
                where = f"{top}, or a folder in it" if folder == top else folder
                raise SetupError(f"Another selfmod is already watching {where}.")
        yield


_SCAN_SECONDS = 60
_SCAN_SHARE = 0.002  # of the time, at most
_ONCE_PATIENCE = 60  # seconds, for files that do not settle


class Daemon:
    """Make it and use it in one thread. `policy` is for what a workspace's spec proposes."""

    def __init__(
        self,
        top: Path,
        model: Model | NoModel,
        limits: DailyLimits,
        policy: Policy,
        polls: bool,
        log: Log,
        stop: Event,
    ) -> None:
        self._top, self._limits, self._log, self._stop = top, limits, log, stop
        self._options = Options(retries=limits.retries, policy=policy)
        self._ledger, self._roster = Ledger(), Registry(log)
        self._scanner = Scanner(self._ledger, self._roster, log, limits.settle, not polls)
        self._waiting = self._scanner.waiting
        self._allowance = DaemonBudget(model, self._ledger, limits)
        self.worker = Worker(self._ledger, self._allowance, limits.retries, log, stop)
        self._tries_again = True

    def once(self) -> None:
        """A file that fails is not tried a second time."""
        self._tries_again = False
        self._start()
        deadline = time.monotonic() + self._limits.settle + _ONCE_PATIENCE
        while time.monotonic() < deadline and not self._stop.is_set():
            if self._step():
                deadline = time.monotonic() + self._limits.settle + _ONCE_PATIENCE
                continue
            self._scanner.scan(self._top, is_whole=True)
            if self._seconds_to_wait() == float("inf"):
                break
            self._stop.wait(min(self._seconds_to_wait(), _ONCE_PATIENCE))
        for path, each in self._waiting.items():
            if each.agent in self._roster.active and not self._stop.is_set():
                cause = "It still waits." if each.tries else "It is still being written."
                self._log.report(path, cause, "error")
            elif each.agent not in self._roster.active and path.name not in (AGENT_FILE, PROGRAM):
                self.worker.has_pending = True  # for a person's trust

    def for_ever(self, hints: FileEvents) -> None:
        self._start()
        next_scan = time.monotonic() + _SCAN_SECONDS
        next_round = 0.0
        while not self._stop.is_set():
            for path in hints.take(min(self._seconds_to_wait(), 1)):
                self._scanner.look_at(path)
            if (now := time.monotonic()) >= next_scan:
                self._scanner.scan(self._top, is_whole=True)
                next_scan = now + max(_SCAN_SECONDS, (time.monotonic() - now) / _SCAN_SHARE)
            if now >= next_round:
                self._round()
                next_round = now + 0.9
            self._step()

    def _seconds_to_wait(self) -> float:
        return max(self._waiting.next_time(self._roster.active) - time.monotonic(), 0)

    def _start(self) -> None:
        self._recover()
        self._scanner.scan(self._top, is_whole=True)
        if self._roster.is_empty:
            self._log.report(self._top, "No folder here has an AGENT.md yet.", "warning")
        for path, entry in self._ledger.entries_under(self._top).items():
            if entry.state == "parked" and entry.stamp == Stamp.of(Path(path)):
                self.worker.tell_parked(Path(path), entry.reason, is_old=True)
        for folder in self._roster.active:
            for errand in self._ledger.errands(folder):
                if errand.parked:
                    self.worker.tell_owed(folder, errand, errand.parked)
        self._round()

    def _recover(self) -> None:
        for work in self._ledger.unconfirmed():
            if work.folder.is_relative_to(self._top) and is_agent(work.folder):
                try:
                    Agent(work.folder, self._ledger).recover(work)
                except (SelfmodError, OSError) as error:
                    self._roster.hold(work.folder, f"It cannot be recovered. {explain(error)}")

    def _round(self) -> None:
        for folder in self._roster.newly_pinned():
            self._scanner.scan(folder)
        for folder in list(self._roster.active):
            self._run_errands(folder)
        for folder, crontab in self._roster.crontabs():
            crontab.run_due(partial(self._run_spec, folder), self._log.report)

    def _run_errands(self, folder: Path) -> None:
        self.worker.run_errands(partial(self._roster.review, folder), folder)

    def _run_spec(self, folder: Path, spec: str, task: str) -> Outcome:
        from selfmod.folder.workspace.assistant import run_spec
        from selfmod.folder.workspace.subject import Workspace

        try:
            with self._allowance.spending(folder):
                meter = self._allowance.meter()
                steps = run_spec(Workspace(folder), meter, self._options, spec, task)
                return self.worker.follow(folder, steps)
        except (SelfmodError, OSError) as error:
            return Outcome.of_error(error)

    def _step(self) -> bool:
        """Returns whether a file had its turn."""
        while taken := self._waiting.take(self._roster.active, time.monotonic()):
            path, candidate = taken
            if (charter := self._roster.review(candidate.agent)) is None:
                self._waiting.put(path, candidate)
            elif self._is_ready(charter, path, candidate):
                self._handle(charter, path, candidate)
                return True
        return False

    def _is_ready(self, charter: Manifest, path: Path, candidate: Candidate) -> bool:
        if not charter.handles(str(path.relative_to(charter.folder))):
            return False
        if Stamp.of(path) != candidate.stamp or self._roster.owner_of(path) != charter.folder:
            self._scanner.look_at(path)
        elif is_being_written(path):
            self._waiting.put(path, replace(candidate, ready=time.monotonic() + 1))
        else:
            return True
        return False

    def _handle(self, charter: Manifest, path: Path, candidate: Candidate) -> None:
        if self._allowance.is_over_rate(charter.folder):
            cause = f"Files wait. It has reached the --rate of {self._limits.rate:,} in an hour."
            self._log.seldom(charter.folder, cause, "error")
            self._later(path, candidate, 60)
        elif self.worker.handle(charter, path, candidate.stamp):
            self._later(path, candidate, patience(candidate.tries))
        else:
            self._run_errands(charter.folder)
            for each in (path, *self.worker.take_sent(charter.folder)):
                self._scanner.look_at(each)

    def _later(self, path: Path, candidate: Candidate, seconds: float) -> None:
        ready = time.monotonic() + seconds if self._tries_again else float("inf")
        self._waiting.put(path, replace(candidate, ready=ready, tries=candidate.tries + 1))
