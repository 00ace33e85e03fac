"""A folder on disk, as the subject that `settle` works on."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from selfmod.errors import SelfmodError, Unusable
from selfmod.folder.actions import restored, stored
from selfmod.folder.draft import Change, Draft
from selfmod.folder.saving import Saver
from selfmod.folder.summary import Comparison
from selfmod.history.git import require_git
from selfmod.history.message import CommitMessage, new_id
from selfmod.history.repository import Repository
from selfmod.history.state import require_settled
from selfmod.history.tracked_folder import TrackedFolder
from selfmod.program import pending
from selfmod.program.records import Records
from selfmod.turn.proposal import Proposal
from selfmod.turn.settle import CannotRebuild

_LISTED_BY_HAND = 200


class Folder:
    """Its subclasses say what a change needs, in `judged`."""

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

    def draft(self) -> Draft:
        return Draft(self.path)

    def in_git(self, changes: list[Change]) -> set[str]:
        """The paths, of those changed, whose content git is to hold."""
        paths = {path for each in changes for path in each.paths}
        return paths - self.tracked.out_of_reach(paths)

    def require_within_reach(self, path: str) -> None:
        """For a path from the history, which anyone with git can have written."""
        if os.path.isabs(path) or {"..", ".git"} & set(path.lower().split("/")):
            raise SelfmodError(f"The history names {path}, which is not in {self.path}.")

    def is_shown_in_full(self, path: str) -> bool:
        return False

    def judged(self, proposal: Proposal, draft: Draft, compared: list[Comparison]) -> Proposal:
        """With what it needs. Raises Unusable if a model may not propose it."""
        return proposal

    def propose(self, draft: Draft, asked: Proposal) -> Proposal:
        """`asked` has what cannot be worked out from the draft, such as the request."""
        compared = [Comparison.of(draft, each) for each in draft.changes()]
        written = [each.change.content for each in compared if each.change.content is not None]
        proposal = replace(
            asked,
            content=written[0] if len(written) == len(compared) == 1 else b"",
            changes=self._summary(compared),
            diff=tuple(line for each in compared for line in each.diff()),
            actions=stored(draft.actions) if compared or draft.effects else "",
            is_effect=bool(draft.effects),
        )
        return proposal if proposal.is_idle else self.judged(proposal, draft, compared)

    def _summary(self, compared: list[Comparison]) -> tuple[str, ...]:
        return tuple(
            line
            for each in compared
            for line in each.lines(any(map(self.is_shown_in_full, each.change.paths)))
        )

    def redone(self, proposal: Proposal) -> Draft:
        draft = self.draft()
        for action in restored(proposal.actions):
            draft.redo(action)
        return draft

    def rebuilt(self, proposal: Proposal) -> Proposal:
        try:
            return self.propose(self.redone(proposal), proposal)
        except Unusable as error:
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

    def save(self, draft: Draft, proposal: Proposal) -> str:
        changes = draft.changes()
        in_git = self.in_git(changes)
        self.commit_hand_edits(in_git)
        lines = proposal.changes
        if private := [each for each in changes if not in_git.issuperset(each.paths)]:
            public = [Comparison.of(draft, each) for each in changes if each not in private]
            lines = (*self._summary(public), *(Comparison(each).title for each in private))
        return Saver(self.tracked).save(draft, self.message(proposal, lines), in_git)

    def message(self, proposal: Proposal, lines: tuple[str, ...]) -> CommitMessage:
        usage = proposal.usage
        tokens = (usage.input_tokens, usage.output_tokens) if usage.input_tokens else None
        kind, version = proposal.kind or "turn", proposal.id or new_id()
        return CommitMessage(
            kind, proposal.request, lines, proposal.notes, proposal.model, "", tokens, version
        )

    def commit_hand_edits(self, paths: Collection[str]) -> list[str]:
        """Of the files at or under these paths. Returns those that had any."""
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
                self.tracked.commit(signs, message)
            return list(signs)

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
        """It is never offered: a folder's permissions say what is free."""
