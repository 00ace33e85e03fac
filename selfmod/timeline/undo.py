"""Taking back one version, or going back to one. Either way the history only grows."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, takewhile

from selfmod.errors import SelfmodError, SetupError, Unusable
from selfmod.history.identity import author_if_shared
from selfmod.history.state import shallowness
from selfmod.history.versions import Entry, History
from selfmod.program.merging import merge
from selfmod.program.subject import Program
from selfmod.program.version import Version
from selfmod.source.merge import Clash, Terms
from selfmod.source.render import show
from selfmod.source.trail import Trail
from selfmod.text import one_line, shorten
from selfmod.timeline.loading import Loader
from selfmod.timeline.own_changes import trail_of
from selfmod.turn.policy import Person
from selfmod.turn.proposal import Origin, Proposal

_MOST_NAMED = 5


@dataclass(frozen=True)
class _Obstacles:
    clashes: tuple[Clash, ...] = ()
    fault: str = ""  # why the rest would not load

    def __bool__(self) -> bool:
        return bool(self.clashes or self.fault)

    def lines(self) -> Iterator[str]:
        for clash in self.clashes[:_MOST_NAMED]:
            yield f"`{clash.label}` is now {shorten(one_line(clash.theirs or 'gone'), 80)}."
        if self.fault:
            yield f"Without it: {self.fault}"


class Undoer:
    def __init__(self, program: Program, person: Person | None) -> None:
        self._program = program
        self._loader = Loader(program, person)
        self._history = History(program.file.repository, program.path)

    def back_to(self, version: str) -> Proposal:
        entry = self._history.find(version)
        return self._proposal(
            self._loader.at(self._history, entry),
            Origin(f"Go back to {entry}", "undo", restores=entry.id),
        )

    def undo(self, version: str | None) -> Proposal:
        entry = self._history.find(version)
        self._require_undoable(entry, was_named=version is not None)
        with closing(self._history.entries()) as entries:
            later = list(takewhile(lambda each: each != entry, entries))[::-1]
        trail = trail_of(later)
        undo = partial(
            self._without,
            self._loader.at(self._history, entry),
            self._loader.before(self._history, entry),
            trail,
        )
        undone = undo(self._program.current())
        if isinstance(undone, _Obstacles):
            raise SelfmodError(_refusal(entry, self._dependents([entry, *later], undo), undone))
        self._require_none_added_anew(entry, later, trail, undone)
        proposal = self._proposal(undone, Origin(f"Undo {entry}", "undo", undoes=entry.id))
        if proposal.is_idle:
            return replace(proposal, notes=("Nothing that it did is left to undo.",))
        return proposal

    def _proposal(self, version: Version, origin: Origin) -> Proposal:
        return self._program.becoming(version, origin)

    def _require_undoable(self, entry: Entry, was_named: bool) -> None:
        repository = self._history.repository
        if self._history.content_before(entry) is None:
            first = f"There is nothing before {entry}, so it cannot be undone."
            raise SetupError(f"{first} {shallowness(repository)}".strip())
        if len(entry.parents) > 1:
            raise SetupError(
                f"Two histories meet in {entry}, and it has no change of its own to undo. "
                "Give the number of a version from either side: `log` lists them."
            )
        if not was_named and author_if_shared(repository) not in ("", entry.author):
            raise SetupError(
                f"The last version is {entry.author}'s: {entry}. "
                "To undo that one, or an earlier one of yours, give its number."
            )

    def _without(
        self, after: Version, before: Version, trail: Trail, later: Version
    ) -> Version | _Obstacles:
        """The later version, less the change from `before` to `after`."""
        clashes: list[Clash] = []
        try:
            undone = merge(
                self._loader.runner, after, before, later, Terms(clashes.append, theirs=trail)
            )
        except Unusable as error:
            fault = "" if clashes else re.sub(r" at line \d+", "", str(error))  # lines move
            return _Obstacles(tuple(clashes), fault)
        return _Obstacles(tuple(clashes)) if clashes else undone

    def _require_none_added_anew(
        self, entry: Entry, later: list[Entry], trail: Trail, undone: Version
    ) -> None:
        """An item that went and was added again only looks like the one that this version added."""
        changes = undone.since(self._program.current()).facts
        removed = {show(each.old) for each in changes if each.old and each.action == "removed"}
        if anew := removed & trail.gone & trail.came:
            adders = (each for each in reversed(later) if anew & trail_of([each]).came)
            cause = f"{shorten(min(anew), 80)}, which was added again since, would go."
            raise SelfmodError(_refusal(entry, adders, _Obstacles(fault=cause)))

    def _dependents(
        self, line: list[Entry], undo: Callable[[Version], Version | _Obstacles]
    ) -> Iterator[Entry]:
        """The versions at which the obstacles change, newest first, found by halving."""

        @cache
        def obstacles_at(commit: str) -> _Obstacles | None:
            try:
                undone = undo(self._loader.load(self._history.content(commit), commit))
            except SelfmodError:
                return None
            return undone if isinstance(undone, _Obstacles) else _Obstacles()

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


def _refusal(entry: Entry, dependents: Iterator[Entry], obstacles: _Obstacles) -> str:
    named = [f"  {each}" for each in islice(dependents, _MOST_NAMED)]
    advice = (
        "Nothing changed. Undo the later work first, newest first, "
        "or take it all back with `undo --to VERSION`."
    )
    opening = f"Later work depends on {entry}{':' if named else '.'}"
    return "\n".join([opening, *named, *obstacles.lines(), advice])
