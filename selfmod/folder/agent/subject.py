"""An agent's folder on disk. Its history holds what was done, and none of the user's files."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.folder.agent.indexing import index_histories
from selfmod.folder.agent.ledger import (
    FileRecord,
    JourneyStep,
    Ledger,
    QueuedEffect,
    Stamp,
    State,
    Work,
)
from selfmod.folder.agent.manifest import PROGRAM, Manifest, owner_of
from selfmod.folder.agent.trust import trusted_manifest
from selfmod.folder.draft import DraftChange, FolderDraft
from selfmod.folder.files import joined
from selfmod.folder.subject import Folder
from selfmod.folder.verbs import AGENT_FILE
from selfmod.git.message import CommitMessage, new_id
from selfmod.git.repository import Repository
from selfmod.git.tracked_folder import TrackedFolder
from selfmod.state.once import Once
from selfmod.turn.changes import EFFECTS, Action
from selfmod.turn.proposal import Proposal


class Agent(Folder):
    """An agent as the subject of a turn. Each save is entered in the ledger."""

    def __init__(self, path: Path, ledger: Ledger | None = None) -> None:
        super().__init__(path)
        self.ledger = ledger or Ledger()
        # The file whose turn it is, and its entry once that is over.
        self.handling: tuple[str, FileRecord] | None = None
        self.digest = ""  # of that file
        self.undoing = ""  # the journey that is being taken back
        self.sent: list[str] = []  # by the latest version, for an agent to handle

    @cached_property
    def tracked(self) -> TrackedFolder:
        """Its own repository. One around it would hide the commits that hold no file."""
        repository = Repository.create(self.path)
        exclude = repository.git_folder / "info" / "exclude"
        if not repository.commit_named("HEAD") and exclude.parent.is_dir():
            exclude.write_text("*\n")  # so that `git add .` takes no photo
        return TrackedFolder(repository, self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        is_new_turn = self.handling and not self.tracked.held
        with self.ledger.locked() if is_new_turn else nullcontext(), super().locked():
            yield

    def start(self, manifest: Manifest) -> None:
        """Get ready to work, once it is trusted. What was parked is tried again."""
        with self.locked():
            self._commit_equipment([AGENT_FILE, *manifest.pinned])
            home = self.tracked.repository.git_folder / "selfmod-agent-1"
            old = Path(os.fsdecode(home.read_bytes())) if home.is_file() else None
            if old != self.path:
                self.ledger.forget_steps(self.path)  # another agent may have had this path
            if old and old != self.path:
                self.ledger.adopt(old, self.path)
            home.unlink(missing_ok=True)
            home.write_bytes(os.fsencode(self.path))
        for path, entry in self.ledger.entries_under(self.path).items():
            if entry.state == "parked" and owner_of(Path(path)) == self.path:
                self.ledger.put(Path(path), replace(entry, state="passed", hops=0))
        for effect in self.ledger.queued_effects(self.path):
            self.ledger.update_effect(replace(effect, failures=0, parked=""))

    def _commit_equipment(self, names: list[str]) -> None:
        known = self._known_to_git(names)
        if len(known) < len(names) or self.tracked.unsaved(names):
            kind = "hand-edit" if self.tracked.head() else "new"
            lines = tuple(f"{'~' if name in known else '+'} {name}" for name in names)
            self.commit_as_they_are(names, CommitMessage(kind, "Trust this agent", lines))

    def _known_to_git(self, paths: list[str]) -> set[str]:
        return set(self.tracked.repository.git("ls-files", "-z").split("\0")).intersection(paths)

    def in_git(self, changes: list[DraftChange]) -> set[str]:
        if self.handling:
            return set()
        return self._known_to_git([path for change in changes for path in change.paths])

    def require_within_reach(self, path: str) -> None:
        if not path.startswith("../"):
            return super().require_within_reach(path)
        full = joined(self.path, path)
        for target in trusted_manifest(self.path).send_to.values():
            if target in full.parents:
                return super().require_within_reach(str(full.relative_to(target)))
        raise SelfmodError(f"The history names {path}, which this agent may no longer reach.")

    def judged(self, proposal: Proposal, draft: FolderDraft) -> Proposal:
        """The proposal with no need of approval, since trust was that. An undo still needs it."""
        if proposal.origin.kind == "undo":
            return proposal
        files = tuple(replace(file, detail="title") for file in proposal.changes.files)
        return replace(proposal, changes=replace(proposal.changes, files=files), is_free=True)

    def save(self, draft: FolderDraft, proposal: Proposal) -> str:
        work = Work(proposal.origin.id, self.path, self._entries(draft), self._effects(proposal))
        if self.handling:
            name, entry = self.handling
            if Stamp.of(self.path / name) != entry.stamp:  # an undo may have had the lock
                raise SelfmodError(f"{name} changed while it was being saved.")
            step = self._step(work, draft, name, entry.journey)
            work = replace(work, step=step, digest=self.digest)
        try:
            saved = self._once(work).run(
                partial(self.ledger.begin, work), partial(super().save, draft, proposal)
            )
        except BaseException:
            self._confirm_or_drop(work)
            raise
        self.sent = [
            name for name, entry in work.files.items() if entry and entry.state == "passed"
        ]
        if proposal.origin.kind == "undo":
            index_histories(self.ledger, [self.path])
        return saved.result or ""

    def _step(self, work: Work, draft: FolderDraft, name: str, journey: str) -> JourneyStep:
        place = next((change.after for change in draft.changes() if change.before == name), name)
        effects = tuple(
            (effect.id, {"ask": effect.words[0], "run": PROGRAM}.get(effect.verb, ""))
            for effect in work.effects
        )
        return JourneyStep(self.path, work.id, journey, time.time(), name, place, True, effects)

    def recover(self, work: Work) -> None:
        """Settle work that a crash left unconfirmed."""
        with self.locked():
            self._confirm_or_drop(work)

    def _confirm_or_drop(self, work: Work) -> None:
        if not self._once(work).recover():
            self.ledger.end(work, is_saved=False)  # so its file is found, and handled, again

    def _once(self, work: Work) -> Once[str]:
        return Once(
            confirm=lambda _: self.ledger.end(work, is_saved=True),
            evidence=lambda: self.tracked.has_since("", work.id),
        )

    def _entries(self, draft: FolderDraft) -> dict[str, FileRecord | None]:
        """Ledger entries for a draft, so that neither its own writes nor an undo set it off."""
        entries: dict[str, FileRecord | None] = dict([self.handling] if self.handling else [])
        changes = draft.changes()
        entries |= {change.before: None for change in changes if change.before}
        name, handled = self.handling or ("", FileRecord("undone", hops=-1, journey=self.undoing))
        for change in changes:
            path = joined(self.path, change.after)
            if change.after and (owner := owner_of(path)):
                entries[change.after] = FileRecord(
                    self._state(owner, change),
                    draft.mark(change.after),
                    handled.hops + 1,
                    journey=handled.journey,
                    # Two files may well lead an agent to write the same words.
                    is_exempt=not change.before or (change.before == name and handled.is_exempt),
                )
        return entries

    def _state(self, owner: Path, change: DraftChange) -> State:
        if not self.handling:
            return "undone"
        if owner != self.path:
            return "passed"
        if change.before in ("", self.handling[0]):
            return "done"
        old = self.ledger.entry(self.path / change.before)
        return "done" if old and old.state in ("done", "undone") else "passed"  # not yet its turn

    def _effects(self, proposal: Proposal) -> list[QueuedEffect]:
        if not self.handling:
            return []
        file, entry = self.handling
        places: dict[str, str] = {}
        actions = proposal.actions
        for source, target in (action.arguments for action in actions if action.verb == "move"):
            places = {old: target if now == source else now for old, now in places.items()}
            places.setdefault(source, target)
        return [
            QueuedEffect(new_id(), file, action.verb, _with_places(action, places), entry.hops)
            for action in actions
            if action.verb in EFFECTS
        ]


def _with_places(action: Action, places: dict[str, str]) -> tuple[str, ...]:
    """An effect's words with each file in its new place, since a call comes after the moves."""
    name, *words = action.arguments
    if action.verb != "call":
        return action.arguments
    return name, *(places.get(word.removeprefix("./"), word) for word in words)
