"""The daemon's loop: recover from the last run, look for files, and do what is due."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from threading import Event

from selfmod.daemon.budget import DaemonBudget, DailyLimits
from selfmod.daemon.crontab import DEFERRALS
from selfmod.daemon.log import Log
from selfmod.daemon.registry import Registry
from selfmod.daemon.scanner import FileEvents, Scanner, WaitingFile, is_being_written
from selfmod.daemon.worker import TRYING_AGAIN, Worker
from selfmod.errors import SelfmodError, explain
from selfmod.folder.agent.ledger import Ledger, Stamp
from selfmod.folder.agent.manifest import PROGRAM, Manifest, is_agent
from selfmod.folder.agent.subject import Agent
from selfmod.folder.verbs import AGENT_FILE
from selfmod.models.choose import NoModel
from selfmod.models.interface import Model
from selfmod.state.jobs import Backoff, Job, JobScheduler, Next
from selfmod.timing import NEVER, steady_clock
from selfmod.turn.approval import Policy
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Options

_BETWEEN_ROUNDS = timedelta(seconds=0.9)
_BETWEEN_SCANS = timedelta(minutes=1)
_SCAN_SHARE = 0.002  # of the time, at most
_ONCE_PATIENCE = 60  # seconds, for files that do not settle
_OVER_THE_RATE = Backoff(60)
_NOT_AGAIN = Backoff(gives_up=True)


class Daemon:
    """Runs the agents and crontabs below `top`. Make it and use it in one thread.

    `policy` is for what a workspace's spec proposes.
    """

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
        self._ledger, self._registry = Ledger(), Registry(log)
        self._scanner = Scanner(
            self._ledger, self._registry, log, self._attend, limits.settle, not polls
        )
        self._files = self._scanner.jobs
        self._budget = DaemonBudget(model, self._ledger, limits)
        self.worker = Worker(self._ledger, self._budget, limits.retries, log, stop)
        self._tries_again = True
        self._last_turn = steady_clock()

    def once(self) -> None:
        """Handle all that is waiting. A file that fails is not tried a second time."""
        self._tries_again = False
        self._start()
        self._last_turn, active = steady_clock(), self._registry.active
        patience = timedelta(seconds=self._limits.settle + _ONCE_PATIENCE)
        while steady_clock() - self._last_turn < patience and not self._stop.is_set():
            if self._files.run_next(active):
                continue
            self._scanner.scan(self._top, is_whole=True)
            if self._files.next_time(active) == NEVER:
                break
            self._stop.wait(min(self._files.seconds_to_wait(active), _ONCE_PATIENCE))
        for left in self._files.waiting():
            path, is_active = Path(str(left.job.key)), left.job.lane in active
            if is_active and not self._stop.is_set():
                cause = "It still waits." if left.failures else "It is still being written."
                self._log.report(path, cause, "error")
            elif not is_active and path.name not in (AGENT_FILE, PROGRAM):
                self.worker.has_pending = True  # for a person's trust

    def for_ever(self, events: FileEvents) -> None:
        """Work until told to stop, with a look at the events and the chores between two files."""
        self._start()
        chores, active = JobScheduler(), self._registry.active
        chores.offer(Job("scan", self._scan_all, steady_clock() + _BETWEEN_SCANS))
        chores.offer(Job("round", self._round))
        while not self._stop.is_set():
            for path in events.take(min(self._files.seconds_to_wait(active), 1)):
                self._scanner.look_at(path)
            chores.run_due()
            self._files.run_next(active)

    def _start(self) -> None:
        self._recover()
        self._ledger.clear_waits(self._top)
        self._scanner.scan(self._top, is_whole=True)
        if self._registry.is_empty:
            self._log.report(self._top, "No folder here has an AGENT.md yet.", "warning")
        for path, entry in self._ledger.entries_under(self._top).items():
            if entry.state == "parked" and entry.stamp == Stamp.of(Path(path)):
                self.worker.tell_parked(Path(path), entry.reason, is_old=True)
        for folder in self._registry.active:
            for effect in self._ledger.queued_effects(folder):
                if effect.parked:
                    self.worker.tell_owed(folder, effect, effect.parked)
        self._round()

    def _recover(self) -> None:
        for work in self._ledger.unconfirmed():
            if work.folder.is_relative_to(self._top) and is_agent(work.folder):
                try:
                    with self._ledger.locked():
                        Agent(work.folder, self._ledger).recover(work)
                except (SelfmodError, OSError) as error:
                    self._registry.hold(work.folder, f"It cannot be recovered. {explain(error)}")

    def _scan_all(self) -> Next:
        """Find whatever no event told of."""
        began = steady_clock()
        self._scanner.scan(self._top, is_whole=True)
        return max(_BETWEEN_SCANS, (steady_clock() - began) / _SCAN_SHARE)

    def _round(self) -> Next:
        """Notice new trust, deliver what agents owe, and run the crontabs."""
        for folder in self._registry.newly_pinned():
            self._scanner.scan(folder)
        for folder in list(self._registry.active):
            self._deliver_effects(folder)
        for folder, crontab in self._registry.crontabs():
            crontab.run_due(partial(self._run_spec, folder), self._log.report)
        return _BETWEEN_ROUNDS

    def _deliver_effects(self, folder: Path) -> None:
        self.worker.deliver_effects(folder, partial(self._registry.review, folder))

    def _run_spec(self, folder: Path, spec: str, task: str) -> Outcome:
        from selfmod.folder.workspace.assistant import run_spec
        from selfmod.folder.workspace.subject import Workspace

        try:
            with self._budget.spending(folder):
                meter = self._budget.meter()
                steps = run_spec(Workspace(folder), meter, self._options, spec, task)
                return self.worker.follow(folder, steps)
        except DEFERRALS:
            raise
        except (SelfmodError, OSError) as error:
            return Outcome.of_error(error)

    def _attend(self, file: WaitingFile) -> Next:
        """Give a file its turn, if it is still as it was found and its agent is still trusted."""
        path = file.path
        if not (manifest := self._registry.review(file.agent)):
            return file.ready  # it keeps its place, in a lane that waits for trust
        if not manifest.handles(str(path.relative_to(file.agent))):
            return None
        if Stamp.of(path) != file.stamp or self._registry.owner_of(path) != file.agent:
            self._scanner.look_at(path)
            return None
        if is_being_written(path):
            return timedelta(seconds=1)
        backoff = self._handle(manifest, file)
        self._last_turn = steady_clock()
        return _NOT_AGAIN if backoff and not self._tries_again else backoff

    def _handle(self, manifest: Manifest, file: WaitingFile) -> Backoff | None:
        if self._budget.is_over_rate(file.agent):
            cause = f"It has reached the --rate of {self._limits.rate:,} in an hour."
            self._log.seldom(file.agent, f"Files wait. {cause}", "error")
            self._ledger.note_wait(file.path, cause.replace("It", "Its agent"))
            return _OVER_THE_RATE
        if self.worker.handle(manifest, file.path, file.stamp):
            return TRYING_AGAIN
        self._deliver_effects(file.agent)
        for path in (file.path, *self.worker.take_sent(file.agent)):
            self._scanner.look_at(path)
        return None
