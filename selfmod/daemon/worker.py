"""Doing one piece of work, and telling what came of it."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event as Flag

from selfmod.daemon.budget import DaemonBudget, Unavailable
from selfmod.daemon.log import Log
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.folder.agent import effects
from selfmod.folder.agent.effects import TargetPrograms, path_for
from selfmod.folder.agent.handling import ChangedMeanwhile, FileHandler, UnhandleableFile
from selfmod.folder.agent.ledger import FileRecord, Ledger, QueuedEffect, Stamp
from selfmod.folder.agent.manifest import Manifest
from selfmod.folder.agent.subject import Agent
from selfmod.folder.files import (
    MAX_TEXT_BYTES,
    is_local_only_file,
    joined,
    mark_of,
    mark_of_content,
)
from selfmod.models.interface import Notice
from selfmod.models.local_only import require_may_send
from selfmod.subprocesses import Unanswered
from selfmod.text import inert, shorten
from selfmod.turn.changes import Action
from selfmod.turn.events import Event, Retrying, Steps, T, follow
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome

MAX_HOPS = 8
MAX_FAILURES = 3
_EMPTY = mark_of_content(b"")
_AGAIN = "Touch it to try again."


class Stopping(KeyboardInterrupt):
    pass


class Worker:
    def __init__(
        self, ledger: Ledger, allowance: DaemonBudget, retries: int, log: Log, stop: Flag
    ) -> None:
        self._ledger, self._allowance, self._log, self._stop = ledger, allowance, log, stop
        self._callees = TargetPrograms(self._meter, retries)
        self._handled: Path | None = None  # the file whose turn it is
        self._agents: dict[Path, Agent] = {}
        self._errands_due: dict[str, tuple[float, int]] = {}  # when, and after how many tries
        self.has_pending = False

    def _meter(self) -> Meter:
        """`on_file` can put a file's text in a request, so the mark bars every call for it."""
        meter, path = self._allowance.meter(), self._handled
        if path and path.stat().st_size <= MAX_TEXT_BYTES and is_local_only_file(path):
            require_may_send([path.name], meter.model.traits)
        return meter

    def follow(self, subject: Path, steps: Steps[T]) -> T:
        return follow(steps, partial(self._listen, subject))

    def _listen(self, subject: Path, event: Event) -> None:
        if self._stop.is_set():
            raise Stopping
        if isinstance(event, Notice):
            self._log.report(subject, event.text, "warning")
        elif isinstance(event, Retrying):
            self._log.report(subject, f"Asking again: {shorten(event.cause, 300)}", "warning")

    def handle(self, charter: Manifest, path: Path, stamp: Stamp) -> bool:
        """Returns whether it is to be tried again later."""
        old = self._ledger.entry(path)
        entry = FileRecord("done", stamp=stamp)
        if old and old.state in ("passed", "failed"):
            entry = replace(entry, hops=old.hops)
        try:
            entry = replace(entry, mark=mark_of(path))
            if old and (old.state == "done" or old.stamp == stamp) and _is_finished(old, entry):
                self._ledger.put(path, replace(old, stamp=stamp))
            else:
                self._handle(charter, path, entry)
        except ChangedMeanwhile:
            pass
        except (Unavailable, SetupError) as error:
            self._log.seldom(charter.folder, f"Files wait. {error}", "error")
            return True
        except (SelfmodError, OSError) as error:
            if Stamp.of(path) == stamp:
                is_the_same = old is not None and old.state == "failed" and old.stamp == stamp
                failures = old.failures + 1 if old and is_the_same else 1
                return self._failed(path, replace(entry, failures=failures), error)
        else:
            return False
        became = "changed" if Stamp.of(path) else "vanished"
        self._log.report(path, f"It {became} meanwhile, so nothing was done.", "warning")
        return False

    def _handle(self, charter: Manifest, path: Path, entry: FileRecord) -> None:
        if entry.mark == _EMPTY:
            self._log.report(path, "It is empty, and is left until it has content.")
            return self._ledger.put(path, entry)
        if entry.hops >= MAX_HOPS:
            raise UnhandleableFile(
                f"It has made {MAX_HOPS} hops, so agents may be passing it round in a loop."
            )
        folder = charter.folder
        if not (folder / ".git").exists():  # it was unpacked again in the same place
            self._agents.pop(folder, None)
            Agent(folder, self._ledger).start(charter)
        if folder not in self._agents:
            self._agents[folder] = Agent(folder, self._ledger)
        name = str(path.relative_to(folder))
        handling = FileHandler(self._agents[folder], charter, self._callees, name, entry)
        self._log.report(path, "Handling.")
        self._handled = path
        try:
            with self._allowance.spending(folder):
                outcome = self.follow(path, handling.turn())
        finally:
            self._handled = None
        return self.tell(path, outcome, "Left as it is.")

    def take_sent(self, folder: Path) -> list[Path]:
        if not (agent := self._agents.get(folder)):
            return []
        sent, agent.sent = agent.sent, []
        return [joined(folder, each) for each in sent]

    def _failed(self, path: Path, entry: FileRecord, error: SelfmodError | OSError) -> bool:
        if self._stop.is_set():  # Ctrl-C reaches git too
            raise Stopping
        is_parked = entry.failures >= MAX_FAILURES or isinstance(error, UnhandleableFile)
        reason = inert(explain(error))
        state = replace(entry, state="parked" if is_parked else "failed", reason=reason)
        self._ledger.put(path, state)
        if is_parked:
            self.tell_parked(path, reason)
        else:
            self._log.report(path, f"Failure {entry.failures} of {MAX_FAILURES}. {reason}", "error")
        return not is_parked

    def tell_parked(self, path: Path, reason: str, is_old: bool = False) -> None:
        self._log.report(path, f"Parked. {reason} {_AGAIN}", "warning" if is_old else "error")

    def tell(self, subject: Path, outcome: Outcome, otherwise: str) -> None:
        ending = f"Saved as {outcome.commit[:7]}." if outcome.commit else otherwise
        if outcome.pending:
            self.has_pending = True
            ending = f"It waits for you: selfmod pending approve {outcome.pending}"
        said = (shorten(each.strip(), 500) for each in (*outcome.notes, outcome.output))
        lines = [ending, *outcome.changes[:20], *filter(None, said)]
        self._log.report(subject, "\n".join(lines), "warning" if outcome.pending else "plain")

    def run_errands(self, still_trusted: Callable[[], Manifest | None], folder: Path) -> None:
        for errand in self._ledger.errands(folder):
            due, tries = self._errands_due.get(errand.id, (0, 0))
            if errand.parked or due > time.monotonic() or not (charter := still_trusted()):
                continue
            if self._stop.is_set():
                raise Stopping
            self._errands_due[errand.id] = time.monotonic() + patience(tries), tries + 1
            if errand.verb == "call":
                self._call(charter, errand)
            elif not self._change(charter, errand):
                continue
            self._ledger.strike(errand)
            del self._errands_due[errand.id]

    def _call(self, charter: Manifest, errand: QueuedEffect) -> None:
        file, told = charter.folder / errand.file, Action(errand.verb, errand.words)
        try:
            if errand.is_started:
                raise Unanswered("It was interrupted")
            self._ledger.update(replace(errand, is_started=True))
            self._log.report(file, f"Done: {told}\n{effects.call(charter, errand, self._ledger)}")
        except (SelfmodError, OSError) as error:
            ending = "may have happened" if isinstance(error, Unanswered) else "failed"
            cause = explain(error).rstrip(".")
            self._log.report(file, f"This {ending}, and is not repeated: {told}\n{cause}.", "error")

    def _change(self, charter: Manifest, errand: QueuedEffect) -> bool:
        """Returns whether it is over."""
        order = charter, errand.verb, errand.words, errand.id
        try:
            if errand.is_started and self._callees.has_taken(*order):
                return True
            self._ledger.update(errand := replace(errand, is_started=True))
            program = path_for(charter, errand.verb, errand.words)
            with self._allowance.spending(charter.folder, counts=False):
                outcome = self.follow(program, self._callees.change(*order))
        except (SelfmodError, OSError) as error:
            failures = errand.failures + (not isinstance(error, Unavailable | SetupError))
            parked = inert(explain(error)) * (failures >= MAX_FAILURES)
            self._ledger.update(errand := replace(errand, failures=failures, parked=parked))
            self.tell_owed(charter.folder, errand, explain(error))
            return False
        self.tell(program, outcome, "It changed nothing.")
        return True

    def tell_owed(self, folder: Path, errand: QueuedEffect, reason: str) -> None:
        then = "Trust the folder again to retry." if errand.parked else "It will be tried again."
        told = Action(errand.verb, errand.words)
        self._log.report(folder / errand.file, f"Still owed: {told}\n{reason} {then}", "error")


def _is_finished(old: FileRecord, new: FileRecord) -> bool:
    return old.mark == new.mark and old.state in ("done", "undone", "parked")


def patience(tries: int) -> float:
    """The seconds before the next try."""
    return float(min(15 * 4 ** min(tries, 4), 900))
