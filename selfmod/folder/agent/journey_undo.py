"""Taking back a file's whole journey, or the undo of one.

Every part is worked out before any is saved. Each is then a version in its own agent or program,
so the histories tell how far an interrupted undo got. The ledger only notes that one was begun.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError, explain
from selfmod.folder.agent.journeys import JourneyEffect, Journeys
from selfmod.folder.agent.ledger import Ending, JourneyStep, Ledger
from selfmod.folder.agent.manifest import is_agent, owner_of
from selfmod.folder.agent.subject import Agent
from selfmod.folder.agent.verbs import free_name
from selfmod.folder.draft import FolderDraft, compare
from selfmod.folder.files import joined
from selfmod.folder.undo import Listed, restore_private
from selfmod.git.repository import require_settled
from selfmod.git.versions import LogEntry
from selfmod.program.subject import StoredProgram
from selfmod.program.undo import Undoer
from selfmod.turn import pending
from selfmod.turn.approval import Approver
from selfmod.turn.changes import Action, ChangeSet
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.transcript import exchange

_WITHDRAWN = Ending("was withdrawn")


@contextmanager
def settled(ledger: Ledger) -> Iterator[None]:
    """Keep the daemons from saving, and first settle any save that a crash cut short."""
    with ledger.locked():
        for work in ledger.unconfirmed():
            if (work.folder / ".git").exists() and is_agent(work.folder):
                with suppress(SelfmodError, OSError):  # it may be no part of this undo
                    Agent(work.folder, ledger).recover(work)
        yield


@dataclass
class _UndoPlan:
    """The parts of an undo, in the order in which they are saved."""

    steps: list[JourneyStep]
    withdrawn: list[JourneyEffect] = field(default_factory=list)
    programs: dict[Path, list[LogEntry]] = field(default_factory=lambda: defaultdict(list))
    agents: list[tuple[Agent, Proposal]] = field(default_factory=list)


class JourneyUndo:
    """The undo of one journey, or with `is_redo` of its undo, as the `Subject` of a proposal."""

    def __init__(
        self, top: Path, ledger: Ledger, journey: str, is_redo: bool, approver: Approver | None
    ) -> None:
        self._top, self._ledger, self._approver = top, ledger, approver
        self._journey, self._is_redo = journey, is_redo
        self._plan = _UndoPlan([])
        self.claimed: str | None = None  # the pending proposal being approved

    @classmethod
    def stored(cls, top: Path, action: Action) -> "JourneyUndo":
        """The undo that a pending proposal's action stands for."""
        direction, journey = action.arguments
        return cls(top, Ledger(), journey, direction == "redo", None)

    def proposal(self, journeys: Journeys) -> Proposal:
        """All that the undo would do. Raises SelfmodError if any part of it cannot be done."""
        if not (steps := self._ledger.steps_of(self._journey)):
            raise SetupError(f"That journey is no longer on record in {self._top}.")
        self._plan, direction = _UndoPlan(steps), "redo" if self._is_redo else "undo"
        first = journeys.named(steps[0].agent / steps[0].file)
        origin = Origin(f"{direction.capitalize()} the journey of {first}", "undo")
        notes = [note for step in steps for note in self._plan_effects(journeys, step)]
        entries = list(self._plan_programs(journeys, origin, notes))
        draft = self._plan_files(journeys, origin)
        parts = [
            f"withdraw what is not yet done: {effect.words}" for effect in self._plan.withdrawn
        ]
        parts += [
            f"take back {entry} of {journeys.named(program)}"
            for program, undone in self._plan.programs.items()
            for entry in undone
        ]
        parts += [
            f"take back {own.origin.request.removeprefix('Undo ')} of {journeys.named(agent.path)}"
            for agent, own in self._plan.agents
        ]
        if self._journey in self._ledger.unfinished_undos():
            parts.append("finish the undo that was interrupted")
        if not parts:
            notes.append(f"Nothing is left to {direction}.")
        changes = ChangeSet(
            facts=tuple(fact for entry in entries for fact in entry.changes.facts),
            text=tuple(text for entry in entries for text in entry.changes.text),
            files=tuple(compare(draft, change) for change in draft.changes()),
            effects=tuple(Action("undo", (part,)) for part in parts),
        )
        return Proposal(
            origin,
            changes,
            actions=(Action("undo", (direction, self._journey)),),
            needs=frozenset(need for entry in entries for need in entry.needs),
            notes=tuple(notes),
        )

    def _plan_effects(self, journeys: Journeys, step: JourneyStep) -> Iterator[str]:
        """Sort a step's requests and calls into the plan, and yield a note on each that is not."""
        for effect in journeys.effects_of(step):
            is_running = effect.owed and effect.owed.is_started and not effect.program
            if effect.program and effect.saved:
                versions = journeys.versions(effect.program)
                if entry := versions.to_take_back(effect.id, self._is_redo):
                    self._plan.programs[effect.program].append(entry)
                elif not self._is_redo:
                    yield f"This was undone already: {effect.words}"
            elif effect.ending == _WITHDRAWN:
                if self._is_redo:
                    yield f"This stays withdrawn: {effect.words}"
            elif self._is_redo:
                continue
            elif effect.pending or (effect.owed and not is_running):
                self._plan.withdrawn.append(effect)
            else:
                yield _why_left(effect)

    def _plan_programs(
        self, journeys: Journeys, origin: Origin, notes: list[str]
    ) -> Iterator[Proposal]:
        """What would change in the programs. Consecutive versions may depend on each other."""
        for path, entries in self._plan.programs.items():
            program = StoredProgram(path)
            require_settled(program.file.repository)
            where, ordered = journeys.named(path), sorted(entries, key=lambda entry: entry.number)
            entries.clear()
            for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1].number - pair[0]):
                series = [entry for _, entry in pairs]
                try:
                    proposal = Undoer(program, self._approver).undo_series(series)
                except SelfmodError as error:
                    raise SelfmodError(f"{origin.request}: refused by {where}. {error}") from error
                if proposal.is_idle:
                    notes.append(
                        f"What {series[-1]} entered in {where} has since been removed or "
                        "replaced, so that is left as it is."
                    )
                else:
                    entries += series
                    yield proposal

    def _plan_files(self, journeys: Journeys, origin: Origin) -> FolderDraft:
        """The draft of all that would happen to the files, with each agent's part in the plan."""
        whole, finder = FolderDraft(self._top), _FileFinder(self._ledger, self._journey)
        for step in self._plan.steps[:: 1 if self._is_redo else -1]:
            if not (entry := journeys.versions(step.agent).to_take_back(step.id, self._is_redo)):
                continue
            agent, draft = Agent(step.agent, self._ledger), FolderDraft(step.agent)
            require_settled(agent.tracked.repository)
            with agent.locked():
                _replay(whole.actions, whole.root, draft)
            earlier = len(draft.actions)
            try:
                restore_private(agent, draft, entry, finder.adjusted)
            except BadReply as error:
                raise SelfmodError(
                    f"{origin.request}: refused, and nothing changed. In {agent.path}: {error} "
                    "Put the file back as it was, or take back only an entry with "
                    "`selfmod undo PROGRAM VERSION`."
                ) from error
            actions = draft.actions[earlier:]
            _replay(actions, agent.path, whole)
            own = Origin(f"Undo {entry}", "undo", undoes=entry.id)
            self._plan.agents.append((agent, Proposal(own, actions=tuple(actions))))
        return whole

    @contextmanager
    def locked(self) -> Iterator[None]:
        with settled(self._ledger):
            yield

    def rebuilt(self, proposal: Proposal) -> Proposal:
        return self.proposal(Journeys(self._top, self._ledger))

    def restored(self, stored: Proposal) -> Proposal:
        with self.locked():
            return self.rebuilt(stored)

    def has_saved(self, version: str) -> bool:
        """Never, since one that was saved is rebuilt as having nothing left to do."""
        return False

    def commit(self, proposal: Proposal) -> str | None:
        plan, commit = self._plan, None
        self._ledger.begin_undo(self._journey, self._is_redo)
        for effect in plan.withdrawn:
            if effect.pending:
                pending.remove(effect.pending)
            self._ledger.end_effect(effect.id, _WITHDRAWN)
        try:
            for path, entries in plan.programs.items():
                for entry in reversed(entries):
                    commit = self._undo_entry(StoredProgram(path), entry) or commit
            for agent, own in plan.agents:
                agent.undoing = self._journey
                with agent.locked():
                    draft = agent.redone(own)
                    commit = agent.save(draft, agent.propose(draft, own))
        except (SelfmodError, OSError) as error:
            raise SelfmodError(
                f"{proposal.origin.request}: stopped part way. {explain(error)}\n"
                "Mend that, and run the same undo again to finish it."
            ) from error
        self._update_records()
        self._ledger.end_undo(self._journey)
        return commit

    def _update_records(self) -> None:
        """Mark the journey's files as undone, even one that never moved, or else as they were."""
        visited = {step.agent for step in self._plan.steps}
        for name, record in self._ledger.entries_of(self._journey).items():
            path = Path(name)
            if record.state == "done" and not self._is_redo:
                self._ledger.put(path, replace(record, state="undone"))
            elif record.state == "undone" and self._is_redo:
                had_its_turn = owner_of(path) in visited
                self._ledger.put(path, replace(record, state="done" if had_its_turn else "passed"))

    def _undo_entry(self, program: StoredProgram, entry: LogEntry) -> str | None:
        with program.locked():
            proposal = Undoer(program, self._approver).undo(entry.commit)
            commit = program.commit(proposal)
        if commit:  # so that the model knows of it in the next turn
            outcome = Outcome("saved", commit, changes=proposal.summary())
            program.records.remember(exchange(proposal.origin.request, outcome))
        return commit

    def defer(self, proposal: Proposal) -> str:
        return pending.add(self._top, proposal)

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        raise SelfmodError("The undo of a journey cannot be edited.")

    def deliver(self, proposal: Proposal) -> Proposal:
        raise SelfmodError("An undo reaches nothing outside.")

    def approve_additions(self) -> None:
        """Does nothing. It is never offered for an undo."""


class _FileFinder:
    """Follows a journey's files through renames, calls that changed them, and names now taken."""

    def __init__(self, ledger: Ledger, journey: str) -> None:
        self._places = set(map(Path, ledger.entries_of(journey)))
        self._marks = ledger.digests_of(journey)
        self._numbered: dict[Path, Path] = {}

    def adjusted(self, draft: FolderDraft, listed: Listed) -> Listed:
        before, after, mark = listed
        if after and after != before:
            after = self._found(draft, after, mark)
        if before and before != listed[1]:
            if after and draft.mark(after) in self._marks:
                mark = draft.mark(after)
            if after != before and draft.mark(before):
                taken, before = before, free_name(draft, before)
                self._numbered[joined(draft.root, taken)] = joined(draft.root, before)
        return before, after, mark

    def _found(self, draft: FolderDraft, left_at: str, mark: str) -> str:
        path = joined(draft.root, left_at)
        if path in self._numbered:
            return os.path.relpath(self._numbered.pop(path), draft.root)
        near = (place for place in self._places if owner_of(place) == owner_of(path))
        names = (os.path.relpath(place, draft.root) for place in near)
        found = [name for name in names if draft.mark(name) == mark]
        return left_at if left_at in found or not found else min(found)


def _why_left(effect: JourneyEffect) -> str:
    """The note on a call that has begun, or on a request with no entry to take back."""
    if effect.ending:
        return f"This {effect.ending.fate}, and whatever it did stays done: {effect.words}"
    if not effect.program:
        return f"This stays done: {effect.words}"
    if effect.id and effect.program.exists():
        return f"This left no entry: {effect.words}"
    return (
        f"This stays done, since its entry cannot be found: {effect.words}. "
        f"Look for it with `selfmod log {effect.program}`."
    )


def _replay(actions: list[Action], root: Path, draft: FolderDraft) -> None:
    """Take actions whose paths start at `root` on a draft of another folder."""
    for action in actions:
        paths = action.arguments[: 2 if action.verb == "move" else 1]
        moved = (os.path.relpath(joined(root, path), draft.root) for path in paths)
        draft.redo(replace(action, arguments=(*moved, *action.arguments[len(paths) :])))
