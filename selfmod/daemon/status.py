"""What waits below a folder, and why. It is worked out as a daemon would, and nothing is stored."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from selfmod.daemon.log import Log
from selfmod.daemon.presence import is_watched
from selfmod.daemon.registry import Registry
from selfmod.daemon.scanner import Scanner
from selfmod.daemon.worker import MAX_FAILURES, UNPARK, is_finished
from selfmod.errors import SelfmodError
from selfmod.folder.agent import copies
from selfmod.folder.agent.journeys import Journeys
from selfmod.folder.agent.ledger import FileRecord, QueuedEffect, Stamp
from selfmod.folder.agent.manifest import PROGRAM, Manifest
from selfmod.folder.files import mark_of
from selfmod.folder.verbs import AGENT_FILE
from selfmod.state.jobs import Level
from selfmod.turn import pending

Hold = Literal["waiting", "parked", "copy", "undone"]


@dataclass(frozen=True)
class HeldFile:
    """A file that is not finished. `reason` ends with what to do about it, if anything."""

    path: Path
    hold: Hold
    reason: str
    original: str = ""  # the journey of the file that it is a copy of


class _Warnings(Log):
    """A log that only keeps its latest warning about each path."""

    def __init__(self) -> None:
        self.about: dict[Path, str] = {}

    def report(self, subject: Path, text: str, level: Level = "plain") -> None:
        if level != "plain":
            self.about[subject] = text

    seldom = report


class FolderStatus:
    """The state of the agents in `journeys`, whose ledger should be a scratch one."""

    def __init__(self, journeys: Journeys) -> None:
        self.journeys, self._ledger, top = journeys, journeys.ledger, journeys.top
        above = {folder for inner in (top, *journeys.agents) for folder in (inner, *inner.parents)}
        self.watched = sorted(filter(is_watched, above))  # the folders that daemons were given
        self._registry = Registry(log := _Warnings())
        self._scanner = Scanner(self._ledger, self._registry, log, lambda _: None, 0, True)
        self._scanner.scan(top)
        list(self._registry.crontabs())  # which warns of any that may not run
        self.stopped = log.about  # the folders where nothing can be done, each with the reason
        self._manifests: dict[Path, Manifest] = {}
        for agent in journeys.agents:
            with suppress(SelfmodError):
                self._manifests[agent] = Manifest.read(agent)

    def files(self) -> Iterator[HeldFile]:
        """The files that wait, and then those that are left until a person acts."""
        entries = self._ledger.entries_under(self.journeys.top)
        for name in sorted(str(waiting.job.key) for waiting in self._scanner.jobs.waiting()):
            if reason := self._why_waiting(Path(name), entries.pop(name, None)):
                yield HeldFile(Path(name), "waiting", reason)
        for name, entry in entries.items():
            if entry.state == "done" or entry.stamp != Stamp.of(path := Path(name)):
                continue
            if entry.state == "parked":
                yield HeldFile(path, "parked", f"{entry.reason} {UNPARK}")
            elif entry.state == "copy":
                yield self._copy(path, entry)
            elif entry.state == "undone" and self._was_handled(path, entry):
                yield HeldFile(path, "undone", "Touch it to have it handled again.")

    def _why_waiting(self, path: Path, entry: FileRecord | None) -> str:
        """Nothing if the daemon, once it looks closer, will find no work in the file."""
        agent, stamp = self._registry.owner_of(path), Stamp.of(path)
        if not (agent and stamp) or path in (agent / AGENT_FILE, agent / PROGRAM):
            return ""
        manifest = self._manifests.get(agent)
        if manifest and not manifest.handles(str(path.relative_to(agent))):
            return ""
        with suppress(OSError):
            if not path.stat().st_size:
                return "It is empty, and is left until it has content."
            if entry and entry.state == "done" and is_finished(entry, mark_of(path), stamp):
                return ""
        if agent in self.stopped:
            return self.stopped[agent]
        reason = self._ledger.reason_to_wait(path)
        if not reason and entry and entry.state == "failed" and entry.stamp == stamp:
            reason = f"Failure {entry.failures} of {MAX_FAILURES}. {entry.reason}"
        if not any(map(agent.is_relative_to, self.watched)):
            return f"{reason} It is handled when `selfmod watch` next runs.".lstrip()
        if reason:
            return f"{reason} The daemon will try again."
        return "It is settling, waiting for its turn, or being handled now."

    def _copy(self, path: Path, entry: FileRecord) -> HeldFile:
        agent = self._registry.owner_of(path) or path.parent
        digest = copies.digest_of(path, entry.mark)
        if step := next(copies.earlier_steps(self._ledger, agent, digest, entry.journey), None):
            return HeldFile(path, "copy", f"{entry.reason} {copies.HANDLE_ANYWAY}", step.journey)
        return HeldFile(path, "copy", "Its original was undone. Touch it to have it handled.")

    def _was_handled(self, path: Path, entry: FileRecord) -> bool:
        """Whether it had a turn, unlike an index from which an undo took a line."""
        steps = self._ledger.steps_of(entry.journey)
        return bool(steps) and path in self.journeys.places_of(steps)

    def owed(self) -> Iterator[tuple[Path, QueuedEffect]]:
        """The requests and calls that are yet to be made, each with its agent."""
        for agent in self.journeys.agents:
            yield from ((agent, effect) for effect in self._ledger.queued_effects(agent))

    def proposals(self) -> Iterator[pending.Pending]:
        """What is pending for anything in the folder, or for a program that its agents ask."""
        asked = {path for manifest in self._manifests.values() for path in manifest.ask.values()}
        for identifier in pending.identifiers():
            with suppress(SelfmodError):  # `selfmod pending` reports a damaged one
                waiting = pending.read(identifier)
                if waiting.program in asked or waiting.program.is_relative_to(self.journeys.top):
                    yield waiting
