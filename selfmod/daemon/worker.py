"""An agent's work, a file or a queued effect at a time, and telling what came of it."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from selfmod.daemon.budget import DaemonBudget, Unavailable
from selfmod.daemon.log import Log
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.folder.agent import copies, effects
from selfmod.folder.agent.effects import TargetPrograms, path_for
from selfmod.folder.agent.handling import ChangedMeanwhile, FileHandler, UnhandleableFile
from selfmod.folder.agent.indexing import index_histories, with_neighbours
from selfmod.folder.agent.ledger import Ending, FileRecord, JourneyStep, Ledger, QueuedEffect, Stamp
from selfmod.folder.agent.manifest import Manifest
from selfmod.folder.agent.subject import Agent
from selfmod.folder.files import joined, mark_of, mark_of_content
from selfmod.git.message import new_id
from selfmod.models.interface import Notice
from selfmod.state.jobs import Backoff, Job, JobScheduler, Next, cause_of
from selfmod.state.once import Attempt, Once
from selfmod.text import inert, shorten
from selfmod.turn.changes import Action
from selfmod.turn.events import Event, Events, Retrying, T, follow
from selfmod.turn.proposal import Outcome

MAX_HOPS = 8
MAX_FAILURES = 3
TRYING_AGAIN = Backoff(15, 60, 240, 900)
_EMPTY = mark_of_content(b"")
UNPARK = "Touch it to try again."


class Stopping(KeyboardInterrupt):
    """The daemon was told to stop, which ends a turn as Ctrl-C would."""


class Worker:
    """Does the work of all agents. `has_pending` says that some of it waits for a person."""

    def __init__(
        self, ledger: Ledger, budget: DaemonBudget, retries: int, log: Log, stop: threading.Event
    ) -> None:
        self._ledger, self._budget, self._log, self._stop = ledger, budget, log, stop
        self._programs = TargetPrograms(budget.meter, retries, ledger)
        self._agents: dict[Path, Agent] = {}
        self._effects = defaultdict[Path, JobScheduler](JobScheduler)  # by agent
        self.has_pending = False

    def follow(self, subject: Path, steps: Events[T]) -> T:
        """Take the steps of a turn, logging their notices under `subject`."""
        return follow(steps, partial(self._listen, subject))

    def _listen(self, subject: Path, event: Event) -> None:
        if self._stop.is_set():
            raise Stopping
        if isinstance(event, Notice):
            self._log.report(subject, event.text, "warning")
        elif isinstance(event, Retrying):
            self._log.report(subject, f"Asking again: {shorten(event.cause, 300)}", "warning")

    def handle(self, manifest: Manifest, path: Path, stamp: Stamp) -> bool:
        """Give a file its turn, and return whether it is to be tried again later."""
        old, entry = None, FileRecord("done", stamp=stamp, journey=new_id())
        self._ledger.clear_waits(path)
        try:
            agent = self._agent(manifest)
            with self._ledger.locked():  # so that an undo that is under way ends first
                old = self._ledger.entry(path)
            if Stamp.of(path) != stamp:
                return False
            entry = _continued(old, entry, mark_of(path))
            if old and is_finished(old, entry.mark, stamp):
                self._ledger.put(path, replace(old, stamp=stamp))
            elif entry.mark == _EMPTY:
                self._log.report(path, "It is empty, and is left until it has content.")
                self._ledger.put(path, entry)
            else:
                agent.digest = copies.digest_of(path, entry.mark)
                entry = copies.recognised(self._ledger, agent.path, path, agent.digest, entry, old)
                self._handle(agent, manifest, path, entry)
        except ChangedMeanwhile:
            pass
        except (Unavailable, SetupError) as error:
            self._log.seldom(manifest.folder, f"Files wait. {error}", "error")
            self._ledger.note_wait(path, inert(str(error)))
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

    def _agent(self, manifest: Manifest) -> Agent:
        folder = manifest.folder
        if not (folder / ".git").exists():  # it was unpacked again in the same place
            self._agents.pop(folder, None)
            Agent(folder, self._ledger).start(manifest)
        if folder not in self._agents:
            if not self._ledger.has_steps(folder):
                with self._ledger.locked():
                    index_histories(self._ledger, with_neighbours([folder]))
            self._agents[folder] = Agent(folder, self._ledger)
        return self._agents[folder]

    def _handle(self, agent: Agent, manifest: Manifest, path: Path, entry: FileRecord) -> None:
        if entry.state == "copy":
            self._log.report(path, f"{entry.reason} {copies.HANDLE_ANYWAY}", "warning")
            return self._ledger.put(path, entry)
        if entry.hops >= MAX_HOPS:
            raise UnhandleableFile(
                f"It has made {MAX_HOPS} hops, so agents may be passing it round in a loop."
            )
        name = str(path.relative_to(agent.path))
        handler = FileHandler(agent, manifest, self._programs, name, entry)
        self._log.report(path, "Handling.")
        with self._budget.spending(agent.path):
            outcome = self.follow(path, handler.turn())
        if not outcome.commit:
            step = JourneyStep(agent.path, new_id(), entry.journey, time.time(), name, name)
            self._ledger.add_steps({step: agent.digest})
        return self._tell(path, outcome, "Left as it is.")

    def take_sent(self, folder: Path) -> list[Path]:
        """The files that an agent's latest version sent on, which are told only once."""
        if not (agent := self._agents.get(folder)):
            return []
        sent, agent.sent = agent.sent, []
        return [joined(folder, name) for name in sent]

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
        self._log.report(path, f"Parked. {reason} {UNPARK}", "warning" if is_old else "error")

    def _tell(self, subject: Path, outcome: Outcome, otherwise: str) -> None:
        ending = f"Saved as {outcome.commit[:7]}." if outcome.commit else otherwise
        if outcome.pending:
            self.has_pending = True
            ending = f"It waits for you: selfmod pending approve {outcome.pending}"
        said = (shorten(text.strip(), 500) for text in (*outcome.notes, outcome.output))
        lines = [ending, *outcome.changes[:20], *filter(None, said)]
        self._log.report(subject, "\n".join(lines), "warning" if outcome.pending else "plain")

    def deliver_effects(self, folder: Path, still_trusted: Callable[[], Manifest | None]) -> None:
        """Deliver the requests and calls that an agent owes, as far as they are due."""
        jobs = self._effects[folder]
        owed = (effect for effect in self._ledger.queued_effects(folder) if not effect.parked)
        jobs.offer_only(
            Job(effect.id, partial(self._deliver, effect, still_trusted)) for effect in owed
        )
        jobs.run_due()

    def _deliver(self, effect: QueuedEffect, still_trusted: Callable[[], Manifest | None]) -> Next:
        if not (manifest := still_trusted()):
            return timedelta()
        if self._stop.is_set():
            raise Stopping
        with self._ledger.locked():  # so that an undo either withdraws it or sees it started
            if not self._ledger.is_owed(effect.id):
                return None
            self._ledger.update_effect(replace(effect, is_started=True))
        if effect.verb == "call":
            self._call(manifest, effect)
            return None
        try:
            self._change(manifest, effect)
        except (SelfmodError, OSError) as error:
            failures = effect.failures + (not isinstance(error, Unavailable | SetupError))
            parked = inert(explain(error)) * (failures >= MAX_FAILURES)
            effect = replace(effect, is_started=True, failures=failures, parked=parked)
            self._ledger.update_effect(effect)
            self.tell_owed(manifest.folder, effect, explain(error))
            return TRYING_AGAIN
        return None

    def _call(self, manifest: Manifest, effect: QueuedEffect) -> None:
        """Run an outside command. It leaves no evidence, so it is never run a second time."""
        file, action = manifest.folder / effect.file, Action(effect.verb, effect.words)

        def confirm(attempt: Attempt[str]) -> None:
            if ending := _ending(attempt):
                text = f"This {ending.fate}, and is not repeated: {action}\n{ending.cause}"
                self._log.report(file, text, "error")
            else:
                self._log.report(file, f"Done: {action}\n{attempt.result}")
            self._ledger.end_effect(effect.id, ending)

        call = partial(effects.call, manifest, effect, self._ledger)
        once = Once(confirm, failures=(SelfmodError, OSError))
        once.run(_noted_already, call, effect.is_started)

    def _change(self, manifest: Manifest, effect: QueuedEffect) -> None:
        """Change a program. Its history tells whether an earlier try got through."""
        order = manifest, effect.verb, effect.words, effect.id

        def change() -> None:
            program = path_for(manifest, effect.verb, effect.words)
            with self._budget.spending(manifest.folder, counts=False):
                outcome = self.follow(program, self._programs.change(*order))
            self._tell(program, outcome, "It changed nothing.")

        once = Once[None](
            confirm=lambda _: self._ledger.end_effect(effect.id),
            evidence=partial(self._programs.has_taken, *order),
        )
        once.run(_noted_already, change, effect.is_started)

    def tell_owed(self, folder: Path, effect: QueuedEffect, reason: str) -> None:
        then = "Trust the folder again to retry." if effect.parked else "It will be tried again."
        told = Action(effect.verb, effect.words)
        self._log.report(folder / effect.file, f"Still owed: {told}\n{reason} {then}", "error")


def _noted_already() -> None:
    """Does nothing, since `_deliver` notes an effect's start while it holds the lock."""


def _ending(attempt: Attempt[str]) -> Ending | None:
    """What became of a call, unless it succeeded."""
    if attempt.fate == "done":
        return None
    cause = inert(cause_of(attempt.error)).rstrip(".") if attempt.error else "It was interrupted"
    return Ending("failed" if attempt.fate == "failed" else "may have happened", f"{cause}.")


def is_finished(old: FileRecord, mark: str, stamp: Stamp) -> bool:
    """Whether a file needs no turn. A touch gives one to any that is not done."""
    is_untouched = old.stamp == stamp and old.state in ("undone", "parked", "copy")
    return old.mark == mark and (old.state == "done" or is_untouched)


def _continued(old: FileRecord | None, new: FileRecord, mark: str) -> FileRecord:
    """The entry for a turn, with the hops and the journey of a file that is on its way."""
    new = replace(new, mark=mark)
    if old and old.state in ("passed", "failed"):
        new = replace(new, hops=old.hops)
    if old and old.state not in ("done", "undone") and old.mark == mark and old.journey:
        new = replace(new, journey=old.journey, is_exempt=old.is_exempt)
    return new
