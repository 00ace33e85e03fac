"""A folder on disk, as the subject that `settle` works on."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError
from selfmod.folder.draft import DraftChange, FolderDraft, compare
from selfmod.folder.saving import Saver
from selfmod.git.command import require_git
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository, require_settled
from selfmod.git.tracked_folder import TrackedFolder
from selfmod.git.versions import History
from selfmod.state.records import Records
from selfmod.storage import make_folder
from selfmod.turn import pending
from selfmod.turn.approval import CannotRebuild
from selfmod.turn.changes import ChangeSet, FileChange
from selfmod.turn.proposal import Proposal

_LISTED_BY_HAND = 200


class Folder:
    """A folder whose changes are proposed, saved and committed.

    Its subclasses, a workspace and an agent, say what a change needs, in `judged`.
    """

    def __init__(self, path: Path) -> None:
        require_git()
        self.path = path
        self.records = Records(path)
        self.claimed: str | None = None  # the pending proposal being approved

    @cached_property
    def tracked(self) -> TrackedFolder:
        return TrackedFolder(Repository.find(self.path) or Repository.create(self.path), self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        if self.tracked.held:
            yield
            return
        with self.tracked.locked():
            Saver(self.tracked).recover()
            yield

    def catch_up(self) -> list[str]:
        """Commits edits by hand, and returns their paths."""
        return []

    def history(self) -> History:
        return History(self.tracked.repository, self.path)

    def draft(self) -> FolderDraft:
        return FolderDraft(self.path)

    def in_git(self, changes: list[DraftChange]) -> set[str]:
        """The paths, of those changed, whose content git is to hold."""
        paths = {path for change in changes for path in change.paths}
        return paths - self.tracked.out_of_reach(paths)

    def require_within_reach(self, path: str) -> None:
        """Refuses a path from the history that leads outside: anyone with git can write one."""
        if os.path.isabs(path) or {"..", ".git"} & set(path.lower().split("/")):
            raise SelfmodError(f"The history names {path}, which is not in {self.path}.")

    def is_shown_in_full(self, path: str) -> bool:
        return False

    def judged(self, proposal: Proposal, draft: FolderDraft) -> Proposal:
        """The proposal with what it needs. Raises BadReply if a model may not propose it."""
        return proposal

    def propose(self, draft: FolderDraft, asked: Proposal) -> Proposal:
        """The proposal for a draft. `asked` has what no draft tells, such as the request."""
        changes = draft.changes()
        files = tuple(map(self._with_detail, (compare(draft, change) for change in changes)))
        proposal = replace(
            asked,
            changes=ChangeSet(files=files, effects=tuple(draft.effects)),
            content=(changes[0].content or b"") if len(changes) == 1 else b"",
            actions=tuple(draft.actions),
        )
        if not proposal.changes:
            return replace(proposal, actions=())
        return self.judged(proposal, draft)

    def _with_detail(self, file: FileChange) -> FileChange:
        is_in_full = any(map(self.is_shown_in_full, file.paths))
        return replace(file, detail="full") if is_in_full else file

    def redone(self, proposal: Proposal) -> FolderDraft:
        """A draft of the proposal's actions, taken on the folder as it is."""
        draft = self.draft()
        for action in proposal.actions:
            draft.redo(action)
        return draft

    def restored(self, stored: Proposal) -> Proposal:
        """A stored proposal, rebuilt. It keeps the `needs` that were approved, and gains none."""
        return replace(self.rebuilt(stored), needs=stored.needs)

    def has_saved(self, version: str) -> bool:
        """Whether the history has the version with this id."""
        with self.locked():
            return self.tracked.has_since("", version)

    def rebuilt(self, proposal: Proposal) -> Proposal:
        try:
            return self.propose(self.redone(proposal), proposal)
        except BadReply as error:
            raise CannotRebuild(
                f"The folder changed meanwhile, and this no longer applies. {error}"
            ) from error

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        draft = self.redone(proposal)
        draft.put(draft.changes()[0].after, content)
        return self.propose(draft, proposal)

    def commit(self, proposal: Proposal) -> str | None:
        if self.claimed:
            pending.read(self.claimed)  # fails if another process approved it first
        draft = self.redone(proposal)
        commit = self.save(draft, proposal) if draft.changes() or draft.effects else None
        self._release_claim()
        return commit

    def save(self, draft: FolderDraft, proposal: Proposal) -> str:
        changes = draft.changes()
        in_git = self.in_git(changes)
        self.commit_hand_edits(in_git)
        files = tuple(
            file if in_git.issuperset(file.paths) else replace(file, detail="title")
            for file in proposal.changes.files
        )
        public = replace(proposal, changes=replace(proposal.changes, files=files))
        return Saver(self.tracked).save(draft, public.message(), in_git)

    def commit_hand_edits(self, paths: Collection[str]) -> list[str]:
        """Commits edits by hand at or under these paths, and returns the files that had any."""
        with self.locked():
            signs = {
                path: sign
                for path, sign in self.tracked.unsaved(paths).items()
                if path in paths or self.is_kept(path)
            }
            if signs:
                require_settled(self.tracked.repository)
                lines = tuple(f"{signs[path]} {path}" for path in sorted(signs)[:_LISTED_BY_HAND])
                message = CommitMessage("hand-edit", "Edited by hand", lines)
                if not self.tracked.head():
                    message = CommitMessage("new", f"Start keeping {self.path.name}", lines)
                self.commit_as_they_are(signs, message)
            return list(signs)

    def commit_as_they_are(self, paths: Collection[str], message: CommitMessage) -> None:
        make_folder(self.records.folder)  # by which `trust` knows a journal for one of our own
        Saver(self.tracked).commit_as_they_are(paths, message)

    def is_kept(self, path: str) -> bool:
        """Whether a file that a person put here is committed for them."""
        return False

    def _release_claim(self) -> None:
        if self.claimed:
            pending.remove(self.claimed)
            self.claimed = None

    def defer(self, proposal: Proposal) -> str:
        identifier = pending.add(self.path, proposal)
        self._release_claim()
        return identifier

    def deliver(self, proposal: Proposal) -> Proposal:
        raise SelfmodError("This folder can reach nothing outside itself.")

    def approve_additions(self) -> None:
        """Does nothing. It is never offered: a folder's permissions say what is free."""
