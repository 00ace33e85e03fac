"""Taking back one version, or going back to one. Either way the history only grows."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile

from selfmod.errors import SelfmodError, SetupError, Unusable
from selfmod.history.identity import author_if_shared
from selfmod.history.state import shallowness
from selfmod.history.versions import Entry, History
from selfmod.program.merging import merge
from selfmod.program.subject import Program
from selfmod.program.version import Version
from selfmod.source.merge import Clash, Side
from selfmod.text import shorten
from selfmod.timeline.loading import Loader
from selfmod.turn.policy import Person
from selfmod.turn.proposal import Proposal

_MOST_NAMED = 5
_ADVICE = re.compile(
    r" Define or import it\.| at line \d+"
)  # for a model, or true of one version only


class Undoer:
    def __init__(self, program: Program, person: Person | None) -> None:
        self._program = program
        self._loader = Loader(program, person)
        self._history = History(program.file.repository, program.path)

    def back_to(self, version: str) -> Proposal:
        entry = self._history.find(version)
        return self._proposal(self._loader.at(self._history, entry), f"Go back to {entry}")

    def undo(self, version: str | None) -> Proposal:
        entry = self._history.find(version)
        self._require_undoable(entry, was_named=version is not None)
        change = self._loader.at(self._history, entry), self._loader.before(self._history, entry)
        undone, obstacles = self._without(change, self._program.current())
        if undone is None:
            raise SelfmodError(self._refusal(entry, change, obstacles))
        proposal = self._proposal(undone, f"Undo {entry}")
        if proposal.is_idle:
            return replace(proposal, notes=("Nothing that it did is left to undo.",))
        return proposal

    def _proposal(self, version: Version, request: str) -> Proposal:
        return replace(self._program.becoming(version, request), kind="undo")

    def _require_undoable(self, entry: Entry, was_named: bool) -> None:
        repository = self._history.repository
        if self._history.content_before(entry) is None:
            first = f"There is nothing before {entry}, so it cannot be undone."
            raise SetupError(f"{first} {shallowness(repository)}".strip())
        if not was_named and author_if_shared(repository) not in ("", entry.author):
            raise SetupError(
                f"The last version is {entry.author}'s: {entry}. "
                "To undo that one, or an earlier one of yours, give its number."
            )

    def _without(
        self, change: tuple[Version, Version], later: Version
    ) -> tuple[Version | None, tuple[str, ...]]:
        """The later version less the change, or else what stands in the way."""
        obstacles = []

        def note(clash: Clash) -> Side:
            now = (
                shorten(clash.theirs or "gone", 80)
                if "\n" not in (clash.theirs or "")
                else "changed"
            )
            obstacles.append(f"`{clash.label}` is now {now}.\0{clash.theirs}")
            return "theirs"

        try:
            undone = merge(self._loader.runner, *change, later, note)
        except Unusable as error:
            return None, (*obstacles, f"Without it: {re.sub(_ADVICE, '', str(error))}")
        return None if obstacles else undone, tuple(obstacles)

    def _refusal(
        self, entry: Entry, change: tuple[Version, Version], obstacles: tuple[str, ...]
    ) -> str:
        dependents = [f"  {each}" for each in islice(self._dependents(entry, change), _MOST_NAMED)]
        return "\n".join(
            [
                f"Later work depends on {entry}{':' if dependents else '.'}",
                *dependents,
                *(each.partition("\0")[0] for each in obstacles[:_MOST_NAMED]),
                "Nothing changed. Undo the later work first, newest first, "
                "or take it all back with `undo --to VERSION`.",
            ]
        )

    def _dependents(self, entry: Entry, change: tuple[Version, Version]) -> Iterator[Entry]:
        """The versions at which the obstacles change, newest first, found by halving."""
        with closing(self._history.entries()) as entries:
            line = [entry, *reversed(list(takewhile(lambda each: each != entry, entries)))]

        @cache
        def obstacles_at(commit: str) -> tuple[str, ...] | None:
            try:
                return self._without(
                    change, self._loader.load(self._history.content(commit), commit)
                )[1]
            except SelfmodError:
                return None

        def search(first: int, last: int) -> Iterator[Entry]:
            found = obstacles_at(line[last].commit)
            if obstacles_at(line[first].commit) == found:
                return
            if last - first > 1:
                yield from search((first + last) // 2, last)
                yield from search(first, (first + last) // 2)
            elif found and found not in map(obstacles_at, line[last].parents):
                yield line[last]

        return search(0, len(line) - 1)
