"""An agent's folder on disk. Its history holds what was done, and none of the user's files."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.folder.agent.ledger import FileRecord, Ledger, QueuedEffect, State, Work
from selfmod.folder.agent.manifest import Manifest, owner_of
from selfmod.folder.agent.trust import trusted_charter
from selfmod.folder.draft import DraftFile, FolderDraft
from selfmod.folder.files import joined
from selfmod.folder.subject import Folder
from selfmod.folder.verbs import AGENT_FILE
from selfmod.git.message import CommitMessage, new_id
from selfmod.git.repository import Repository
from selfmod.git.tracked_folder import TrackedFolder
from selfmod.turn.changes import EFFECTS, Action
from selfmod.turn.proposal import Proposal


class Agent(Folder):
    def __init__(self, path: Path, ledger: Ledger | None = None) -> None:
        super().__init__(path)
        self.ledger = ledger or Ledger()
        self.handling: tuple[str, FileRecord] | None = (
            None  # the file, and its entry once it is done
        )
        self.sent: list[str] = []  # by the latest version, for an agent to handle

    @cached_property
    def tracked(self) -> TrackedFolder:
        """Never a repository around it, whose history would hide commits that hold no file."""
        repository = Repository.create(self.path)
        exclude = repository.git_folder / "info" / "exclude"
        if not repository.commit_named("HEAD") and exclude.parent.is_dir():
            exclude.write_text("*\n")  # so that `git add .` takes no photo
        return TrackedFolder(repository, self.path)

    def start(self, charter: Manifest) -> None:
        """Once it is trusted. What was parked is tried again."""
        with self.locked():
            self._commit_equipment([AGENT_FILE, *charter.pinned])
            home = self.tracked.repository.git_folder / "selfmod-agent-1"
            if home.is_file() and (old := Path(os.fsdecode(home.read_bytes()))) != self.path:
                self.ledger.adopt(old, self.path)
            home.unlink(missing_ok=True)
            home.write_bytes(os.fsencode(self.path))
        entries = self.ledger.entries_under(self.path)
        parked = (Path(path) for path, each in entries.items() if each.state == "parked")
        self.ledger.forget([each for each in parked if owner_of(each) == self.path])
        for errand in self.ledger.errands(self.path):
            self.ledger.update(replace(errand, failures=0, parked=""))

    def _commit_equipment(self, names: list[str]) -> None:
        known = self._known_to_git(names)
        if len(known) < len(names) or self.tracked.unsaved(names):
            kind = "hand-edit" if self.tracked.head() else "new"
            lines = tuple(f"{'~' if each in known else '+'} {each}" for each in names)
            self.tracked.commit(names, CommitMessage(kind, "Trust this agent", lines))

    def _known_to_git(self, paths: list[str]) -> set[str]:
        return set(self.tracked.repository.git("ls-files", "-z").split("\0")).intersection(paths)

    def in_git(self, changes: list[DraftFile]) -> set[str]:
        if self.handling:
            return set()
        return self._known_to_git([path for each in changes for path in each.paths])

    def require_within_reach(self, path: str) -> None:
        if not path.startswith("../"):
            return super().require_within_reach(path)
        full = joined(self.path, path)
        for target in trusted_charter(self.path).send_to.values():
            if target in full.parents:
                return super().require_within_reach(str(full.relative_to(target)))
        raise SelfmodError(f"The history names {path}, which this agent may no longer reach.")

    def judged(self, proposal: Proposal, draft: FolderDraft) -> Proposal:
        """Trust was its approval. The ledger delivers its effects, once it is saved."""
        if proposal.origin.kind == "undo":
            return proposal
        files = tuple(replace(file, detail="title") for file in proposal.changes.files)
        return replace(proposal, changes=replace(proposal.changes, files=files), is_free=True)

    def save(self, draft: FolderDraft, proposal: Proposal) -> str:
        work = Work(proposal.origin.id, self.path, self._entries(draft), self._errands(proposal))
        self.ledger.begin(work)
        try:
            commit = super().save(draft, proposal)
        except BaseException:
            self.ledger.end(work, self.tracked.has_since("", work.id))
            raise
        self.ledger.end(work, is_saved=True)
        self.sent = [name for name, each in work.files.items() if each and each.state == "passed"]
        return commit

    def recover(self, work: Work) -> None:
        with self.locked():
            self.ledger.end(work, self.tracked.has_since("", work.id))

    def _entries(self, draft: FolderDraft) -> dict[str, FileRecord | None]:
        """Neither an agent's own writes nor an undo set it off."""
        entries: dict[str, FileRecord | None] = dict([self.handling] if self.handling else [])
        changes = draft.changes()
        entries |= {each.before: None for each in changes if each.before}
        hops = self.handling[1].hops + 1 if self.handling else 0
        for change in changes:
            path = joined(self.path, change.after)
            if change.after and (owner := owner_of(path)):
                entries[change.after] = FileRecord(
                    self._state(owner, change), draft.mark(change.after), hops
                )
        return entries

    def _state(self, owner: Path, change: DraftFile) -> State:
        if not self.handling:
            return "undone"
        if owner != self.path:
            return "passed"
        if change.before in ("", self.handling[0]):
            return "done"
        old = self.ledger.entry(self.path / change.before)
        return "done" if old and old.state in ("done", "undone") else "passed"  # not yet its turn

    def _errands(self, proposal: Proposal) -> list[QueuedEffect]:
        if not self.handling:
            return []
        file, entry = self.handling
        places: dict[str, str] = {}
        actions = proposal.actions
        for source, target in (each.arguments for each in actions if each.verb == "move"):
            places = {old: target if now == source else now for old, now in places.items()}
            places.setdefault(source, target)
        return [
            QueuedEffect(new_id(), file, each.verb, _with_places(each, places), entry.hops)
            for each in actions
            if each.verb in EFFECTS
        ]


def _with_places(action: Action, places: dict[str, str]) -> tuple[str, ...]:
    """A command runs after the moves, so it is given each file where that now is."""
    name, *words = action.arguments
    if action.verb != "call":
        return action.arguments
    return name, *(places.get(word.removeprefix("./"), word) for word in words)
