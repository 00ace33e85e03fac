"""Taking back one version, or going back to one. Either way the history only grows."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, takewhile
from typing import Any

from selfmod.errors import BadReply, SelfmodError
from selfmod.git.versions import History, LogEntry, nothing_before, undoer_of, version_to_undo
from selfmod.program.candidate import changed_names, merge, sides_of
from selfmod.program.item_history import ItemHistory
from selfmod.program.step import Undone
from selfmod.program.subject import Loader, StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.facts import diff_data
from selfmod.source.merge.facts import Clash, MergeRules, Sides, merge_facts
from selfmod.source.values import show
from selfmod.text import one_line, shorten
from selfmod.turn.approval import Approver
from selfmod.turn.proposal import Origin, Proposal

_MOST_NAMED = 5
_SHARED = "Rows that another import brought too are left as they are."


class Undoer:
    """Proposes undos, and stands for the program as their `Subject`.

    It differs only in `rebuilt`: an undo depends on all that came after, so it is made anew.
    """

    def __init__(self, program: StoredProgram, approver: Approver | None) -> None:
        self._program, self._approver = program, approver
        self._head = ""  # on which the latest proposal was made

    def __getattr__(self, name: str) -> Any:
        return getattr(self._program, name)

    def _history(self) -> History:
        self._program.current()
        return self._program.history()

    def back_to(self, version: str) -> Proposal:
        """The proposal to return to that version, dropping all that came after it."""
        history = self._history()
        entry = history.find(version)
        origin = Origin(f"Go back to {entry}", "undo", restores=entry.id)
        restored = Loader(self._program, self._approver).at(history, entry)
        return self._program.becoming(restored, origin)

    def undo(self, version: str | None) -> Proposal:
        """The proposal to take back that version alone, or with none the latest that stands."""
        history = self._history()
        self._head = history.head
        entry = version_to_undo(history, version)
        if history.content_before(entry) is None:
            raise nothing_before(history, entry)
        origin = Origin(f"Undo {entry}", "undo", undoes=entry.id)
        if undoer := undoer_of(history, entry):
            return Proposal(origin, notes=(f"Nothing is left to undo: {undoer} took it back.",))
        undone, notes = _Undo(self._program, self._approver, history, entry).made()
        proposal = self._program.becoming(undone, origin)
        if proposal.is_idle:
            shared = f"{_SHARED} Undo that import first, and then this one."
            notes = (shared if _SHARED in notes else "Nothing that it did is left to undo.",)
        return replace(proposal, notes=notes)

    def undo_series(self, series: list[LogEntry]) -> Proposal:
        """The proposal to take back consecutive versions, given oldest first, all at once."""
        whole = replace(series[-1], parents=series[0].parents)
        undone, _ = _Undo(self._program, self._approver, self._history(), whole).made()
        return self._program.becoming(undone, Origin(f"Undo {series[-1]}", "undo"))

    def undone(self, version: str | None) -> Undone:
        """As `undo`, for a model's step. Raises SelfmodError if nothing is left to undo."""
        proposal = self.undo(version)
        if proposal.is_idle or self._program.candidate is None:
            raise SelfmodError(" ".join(proposal.notes))
        history, undoes = self._history(), proposal.origin.undoes
        title = str(history.find(history.commit_of(undoes)))
        return Undone(self._program.candidate, undoes, title, proposal.notes)

    def rebuilt(self, proposal: Proposal) -> Proposal:
        history = self._history()
        if self._head == history.head or not (commit := history.commit_of(proposal.origin.undoes)):
            return self._program.rebuilt(proposal)
        again = self.undo(commit)
        return replace(again, origin=proposal.origin, notes=proposal.notes or again.notes)


@dataclass(frozen=True)
class _Obstacles:
    """What keeps an undo from being made on a later version. It is false if nothing does."""

    clashes: tuple[Clash, ...] = ()
    fault: str = ""  # what else would go wrong

    def __bool__(self) -> bool:
        return bool(self.clashes or self.fault)

    def lines(self) -> Iterator[str]:
        for clash in self.clashes[:_MOST_NAMED]:
            yield f"`{clash.label}` is now {shorten(one_line(clash.theirs or 'gone'), 80)}."
        if self.fault:
            yield f"Without it: {self.fault}"


class _Undo:
    """One version's change, made backwards on a later version."""

    def __init__(
        self, program: StoredProgram, approver: Approver | None, history: History, entry: LogEntry
    ) -> None:
        self._program, self._history, self._entry = program, history, entry
        self._loader = Loader(program, approver)
        self._after = self._loader.at(history, entry)
        self._before = self._loader.before(history, entry)
        self._items = None
        names = changed_names(self._before.data, self._after.data)
        if names and entry.commit != history.head:
            commits = history.head, entry.commit, entry.parents[0]
            self._items = ItemHistory(program, history, commits, names)

    def made(self) -> tuple[LoadedVersion, tuple[str, ...]]:
        """The present version without that change, and notes. Raises if later work needs it."""
        undone = self._on(self._program.current(), self._history.head)
        if isinstance(undone, _Obstacles):
            raise SelfmodError(self._refusal(undone))
        return undone

    def _on(
        self, later: LoadedVersion, commit: str
    ) -> tuple[LoadedVersion, tuple[str, ...]] | _Obstacles:
        clashes: list[Clash] = []
        terms, entry, traced = MergeRules(clashes.append), self._entry, None
        if items := self._items:
            traced = items.at(entry.commit), items.at(entry.parents[0]), items.at(commit)
            correction = items.undo_correction(entry.commit, entry.parents[0], commit)
            terms = replace(terms, correction=correction)
        try:
            undone = merge(self._loader.runner, self._after, self._before, later, terms, traced)
        except BadReply as error:
            fault = "" if clashes else re.sub(r" at line \d+", "", str(error))  # lines move
            return _Obstacles(tuple(clashes), fault)
        fault = self._added_anew(later, traced) if traced and not clashes else ""
        notes = [*terms.notes(), *[_SHARED] * bool(terms.correction)]
        if items and items.imports.is_followed(entry.commit):
            notes.append("If a later import skipped any of these rows, import its file again.")
        return _Obstacles(tuple(clashes), fault) or (undone, tuple(notes))

    def _added_anew(self, later: LoadedVersion, traced: Sides) -> str:
        """A fault if the undo would take an item that went and was added again since.

        Such an item only looks like the one that this version added.
        """
        versions, keep = (self._after, self._before, later), MergeRules(lambda clash: "theirs")
        by_identity = merge_facts(*sides_of(*versions, traced), keep).data
        by_looks = merge_facts(*sides_of(*versions), keep).data
        added = {change.new for change in self._after.since(self._before).facts}
        for change in diff_data(by_identity, by_looks):
            if change.action == "removed" and change.old and change.old in added:
                return f"{shorten(show(change.old), 80)}, which was added again since, would go."
        return ""

    def _refusal(self, obstacles: _Obstacles) -> str:
        """The message that names the later versions which stand in the way."""
        with closing(self._history.entries()) as entries:
            later = list(takewhile(lambda entry: entry != self._entry, entries))
        dependents = _turning_points(cache(self._obstacles_at), [self._entry, *reversed(later)])
        named = [f"  {entry}" for entry in islice(dependents, _MOST_NAMED)]
        advice = (
            "Nothing changed. Undo the later work first, newest first, "
            "or take it all back with `undo --to VERSION`."
        )
        opening = f"Later work depends on {self._entry}{':' if named else '.'}"
        return "\n".join([opening, *named, *obstacles.lines(), advice])

    def _obstacles_at(self, commit: str) -> _Obstacles | None:
        try:
            undone = self._on(self._loader.load(self._history.content(commit), commit), commit)
        except SelfmodError:
            return None
        return undone if isinstance(undone, _Obstacles) else _Obstacles()


def _turning_points(
    obstacles_at: Callable[[str], _Obstacles | None], line: list[LogEntry]
) -> Iterator[LogEntry]:
    """The versions at which the obstacles change, newest first, found by halving."""

    def search(first: int, last: int) -> Iterator[LogEntry]:
        found = obstacles_at(line[last].commit)
        if obstacles_at(line[first].commit) == found:
            return
        if last - first > 1:
            yield from search((first + last) // 2, last)
            yield from search(first, (first + last) // 2)
        elif found and found not in map(obstacles_at, line[last].parents):
            yield line[last]

    return search(0, len(line) - 1)
