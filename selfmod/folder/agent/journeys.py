"""A file's journey: the turns that agents took at it, and what came of their requests.

The ledger ties the turns together. What each did, and whether it stands, is read from the history
of its agent or its program.
"""

import heapq
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.folder.agent.copies import is_undone
from selfmod.folder.agent.indexing import effect_lines, index_histories, with_neighbours
from selfmod.folder.agent.ledger import Ending, JourneyStep, Ledger, QueuedEffect
from selfmod.folder.agent.manifest import program_path
from selfmod.folder.agent.nested import agents_below
from selfmod.folder.agent.standing import StandingVersions
from selfmod.folder.files import joined
from selfmod.folder.undo import private_files
from selfmod.git.versions import LogEntry, find_version
from selfmod.paths import real_path
from selfmod.text import shown_path
from selfmod.turn import pending


@dataclass(frozen=True)
class JourneyEffect:
    """A request or a call, and how far it has got: it may be `owed`, `pending`, or `saved`."""

    id: str  # empty if the records do not tell
    words: str
    program: Path | None
    owed: QueuedEffect | None
    pending: str
    saved: LogEntry | None
    ending: Ending | None


class Journeys:
    """The journeys through the agents at or below `top`, as they stood when this was made."""

    def __init__(self, top: Path, ledger: Ledger) -> None:
        self.top, self.ledger, self.agents = top, ledger, [*agents_below(top)]
        self.versions = cache(StandingVersions)
        self._pending = cache(pending.of_program)
        index_histories(ledger, with_neighbours(self.agents), self.versions)

    @cached_property
    def _steps(self) -> list[JourneyStep]:
        """The steps of these agents, the latest first."""
        steps = (step for agent in self.agents for step in self.ledger.steps_in(agent))
        return sorted(steps, key=lambda step: step.time, reverse=True)

    def latest(self) -> Iterator[list[JourneyStep]]:
        """Each journey's steps, starting with the journey that last moved."""
        return map(self.ledger.steps_of, dict.fromkeys(step.journey for step in self._steps))

    def named(self, path: Path) -> str:
        """A path as a person is shown it, which is from `top` if it is near that."""
        relative = os.path.relpath(path, self.top)
        if relative == ".":
            return shown_path(self.top.name)
        return shown_path(os.path.normpath(path) if relative.startswith("../../") else relative)

    def unfinished_undos(self) -> dict[str, bool]:
        """Those of these journeys whose undo was interrupted, each with whether it is a redo."""
        undos, own = self.ledger.unfinished_undos(), {step.journey for step in self._steps}
        return {journey: is_redo for journey, is_redo in undos.items() if journey in own}

    def version_of(self, step: JourneyStep) -> LogEntry | None:
        return self.versions(step.agent).by_id.get(step.id)

    def effects_of(self, step: JourneyStep) -> Iterator[JourneyEffect]:
        lines = effect_lines(entry) if (entry := self.version_of(step)) else []
        owed = {effect.id: effect for effect in self.ledger.queued_effects(step.agent)}
        for at, (version, name) in enumerate(step.effects):
            words = lines[at][2:] if lines[at:] else f"ask {name}" if name else "a call"
            program = program_path(step.agent, name) if name else None
            saved = self.versions(program).by_id.get(version) if program else None
            waiting = self._pending(program) if program else []
            proposal = next((one.id for one in waiting if one.proposal.origin.id == version), "")
            ending = self.ledger.ending_of(version)
            yield JourneyEffect(version, words, program, owed.get(version), proposal, saved, ending)

    def places_of(self, steps: list[JourneyStep]) -> list[Path]:
        """Where a journey's file is now, and any that an agent made of it and sent on."""
        journey, indexes = steps[0].journey, self._written(steps) - self._trail(steps)
        entries = self.ledger.entries_of(journey).items()
        known = [
            path
            for name, entry in entries
            if os.path.isfile(path := Path(name))
            and (path not in indexes or entry.state not in ("done", "undone"))
        ]
        # The ledger has no entry for a file outside all agents.
        step = steps[0] if is_undone(steps) else steps[-1]
        last = joined(step.agent, step.file if is_undone(steps) else step.place)
        entry = self.ledger.entry(last)
        return known or ([last] if os.path.isfile(last) and not (entry and entry.journey) else [])

    def _trail(self, steps: list[JourneyStep]) -> set[Path]:
        """The paths that the files of these steps have had."""
        trail = set()
        for step in steps:
            moves = private_files(entry) if (entry := self.version_of(step)) else []
            names = step.file, step.place, *(new for old, new, _ in moves if old == step.file)
            trail |= {joined(step.agent, name) for name in names if name}
        return trail

    def _written(self, steps: list[JourneyStep]) -> set[Path]:
        """The files that these steps made or changed in place."""
        return {
            joined(step.agent, after)
            for step in steps
            if (entry := self.version_of(step))
            for before, after, _ in private_files(entry)
            if before in ("", after)
        }

    def of_file(self, written: str) -> list[list[JourneyStep]]:
        """The journeys of the files that have had this name or path, the latest first."""
        entries = self.ledger.entries_under(self.top).items()
        held = {
            entry.journey: Path(path) for path, entry in entries if self.is_called(path, written)
        }
        return [
            steps
            for steps in self.latest()
            if any(self.is_called(str(path), written) for path in self._trail(steps))
            or (steps[0].journey in held and held[steps[0].journey] in self.places_of(steps))
        ]

    def is_called(self, path: str, written: str) -> bool:
        """Whether `written` is the end of the path, or leads to it from here or from `top`."""
        return _comparable(path).endswith(_endings(self.top, written))

    def journey_with(self, agent: Path, entry: LogEntry) -> tuple[str, bool] | None:
        """The journey that an agent's version is part of, and whether the version undid it."""
        chain = self.versions(agent).undo_chain(entry)
        for step in self.ledger.steps_in(agent):
            if chain[-1].id in (step.id, *(version for version, _ in step.effects)):
                return step.journey, len(chain) % 2 == 0
        return None

    @cached_property
    def history(self) -> list[tuple[Path, LogEntry]]:
        """The versions of all the agents, newest first, and numbered as one history."""
        times = self.ledger.times() | {step.id: step.time for step in self._steps}

        def time_of(version: tuple[Path, LogEntry]) -> float:
            """git's time is in whole seconds, within which a journey may take several steps."""
            entry = version[1]
            return times.get(entry.id, entry.seconds + (entry.message.kind != "new"))

        histories = [
            [(agent, entry) for entry in reversed(self.versions(agent).entries)]
            for agent in self.agents
        ]
        merged = enumerate(heapq.merge(*histories, key=time_of), 1)
        return [(agent, replace(entry, number=number)) for number, (agent, entry) in merged][::-1]

    def find(self, version: str | None) -> tuple[Path, LogEntry]:
        """The agent and the version with this number, hash or date in `history`."""
        if entry := find_version((entry for _, entry in self.history), version):
            return self.history[-entry.number]
        which = f"is no version {version}" if version else "are no versions yet"
        raise SetupError(f"There {which} in {self.top}. `selfmod log` lists the versions.")


@cache
def _endings(top: Path, written: str) -> tuple[str, ...]:
    given = Path(os.path.expanduser(written))
    paths = real_path(given.parent) / given.name, joined(top, written), Path("/", given)
    return tuple(_comparable(str(path)) for path in paths)


def _comparable(path: str) -> str:
    """A path in one form, whether it is as on disk, as typed or as selfmod showed it."""
    return shown_path(unicodedata.normalize("NFC", path))
