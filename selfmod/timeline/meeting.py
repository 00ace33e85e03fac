"""What a remote's versions would make of the program, as a subject that `settle` works on."""

import re
from contextlib import AbstractContextManager
from dataclasses import replace

from selfmod.errors import SelfmodError, Unusable
from selfmod.history.commits import make_commit
from selfmod.history.lineage import Lineage
from selfmod.history.message import CommitMessage
from selfmod.history.objects import Commit
from selfmod.history.remote import Remote, current_branch
from selfmod.history.repository import Repository
from selfmod.history.state import require_no_other_work, require_only_the_program
from selfmod.history.tracked import Moves
from selfmod.history.versions import History
from selfmod.models.interface import Notice
from selfmod.program import pending
from selfmod.program.merging import merge
from selfmod.program.subject import Program
from selfmod.program.version import Version
from selfmod.source.summary import Difference
from selfmod.text import count
from selfmod.timeline.clashes import Decisions
from selfmod.timeline.ground import common_ground
from selfmod.timeline.loading import Loader
from selfmod.turn.events import Steps, follow
from selfmod.turn.policy import Person
from selfmod.turn.proposal import Proposal

_MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)


class Meeting:
    def __init__(
        self, program: Program, remote: Remote, wider: Repository, tip: str, person: Person | None
    ) -> None:
        self._program, self._remote, self._wider, self._tip = program, remote, wider, tip
        self._person = person
        self._decisions = Decisions(person)

    def propose(self) -> Steps[Proposal]:
        program, loader = self._program, Loader(self._program, self._person)
        history = self._history = History(self._wider, program.path)
        self.head = history.head
        require_only_the_program(self._wider, program.path, self._tip, f"^{self.head}")
        self._lineage = Lineage.of(self._wider, self.head, self._tip)
        ground = self._ground = common_ground(history, self._lineage, self._remote, self._tip)
        if ground.clean == "theirs":
            require_no_other_work(self._remote.repository, program.path)
        if ground.warning:
            yield Notice(ground.warning)
        self._theirs = loader.load(history.content(self._tip), f"the version at {self._remote}")
        shared = history.content(ground.base) if ground.base else None
        merged = self._merge(loader.load(shared or b"", "the version that both last had"))
        proposal = program.becoming(merged, f"Sync with {self._remote}")
        needs = {"code": proposal.new_code, "loss": ground.warning}
        return replace(
            proposal,
            kind="sync",
            remote=self._remote.name,
            notes=self._notes(merged),
            needs=proposal.needs.union(kind for kind in needs if needs[kind]),
        )

    def _merge(self, base: Version) -> Version:
        mine = self._program.current()
        try:
            merged = merge(self._program.runner, base, mine, self._theirs, self._decisions.choose)
        except Unusable as error:
            self._decisions.require_all_made()
            raise SelfmodError(
                f"Both sides changed the program, and the changes do not work together. {error} "
                "Nothing changed. Undo or mend the change on one side, and sync again."
            ) from error
        self._decisions.require_all_made()
        if len(_MARKER.findall(merged.outline.text)) > len(_MARKER.findall(mine.outline.text)):
            raise SelfmodError(
                f"The version at {self._remote} holds git's conflict markers, so nothing changed. "
                "Mend it where it was made, and sync from there."
            )
        return merged

    def _notes(self, merged: Version) -> tuple[str, ...]:
        """Across a `forget` they must not quote the side that is left behind."""
        if self._ground.clean == "theirs":
            return tuple(f"Kept from this side: {line}" for line in self._over_theirs(merged))
        if self._ground.clean:
            return ()
        theirs = self._lineage.theirs
        authors = ", ".join(dict.fromkeys(map(_author, theirs)))
        return f"{count(len(theirs), 'version')} from {authors}.", *self._decisions.notes()

    def _over_theirs(self, version: Version) -> tuple[str, ...]:
        theirs = self._theirs
        return Difference.between(
            theirs.outline, theirs.data, version.outline, version.data
        ).lines()

    def locked(self) -> AbstractContextManager[None]:
        return self._program.locked()

    def rebuilt(self, proposal: Proposal) -> Proposal:
        is_fresh = self._program.current().content == proposal.base
        if is_fresh and self._wider.commit_named("HEAD") == self.head:
            return proposal
        return follow(self.propose(), lambda event: None)

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        revised = self._program.revised(proposal, content)
        return replace(revised, notes=proposal.notes, needs=revised.needs | proposal.needs)

    def commit(self, proposal: Proposal) -> str | None:
        program, repository, clean = self._program, self._remote.repository, self._ground.clean
        if clean != "mine":
            self._remote.admit(self._wider, self._tip)
        head = self._on_the_clean_side(proposal) if clean else self._on_both_sides(proposal)
        moves: Moves = {current_branch(repository): (self.head, head)}
        if clean == "theirs":
            program.records.clear_requests()
            copies = repository.refs("refs/remotes", "refs/selfmod")
            moves |= {ref: (old, "") for ref, old in copies.items()}
        program.move(proposal.base, proposal.content, moves, erases=clean == "theirs")
        self._drop_waiting_syncs()
        self.head = head
        return head if proposal.content != proposal.base else None

    def _on_both_sides(self, proposal: Proposal) -> str:
        if not self._lineage.mine and proposal.content == self._theirs.content:
            return self._tip
        message = CommitMessage("sync", proposal.request, proposal.changes, proposal.notes)
        return self._make([self.head, self._tip], message, proposal)

    def _on_the_clean_side(self, proposal: Proposal) -> str:
        """With one parent, so that the history which holds the forgotten thing is left behind."""
        kept, left, changes = self.head, self._lineage.theirs[-1], proposal.changes
        if self._ground.clean == "theirs":
            kept, left = self._tip, self._lineage.mine[-1]
            changes = self._over_theirs(self._program.runner.load(proposal.content))
        message = CommitMessage("sync", proposal.request, changes)
        if left.hash not in (self._lineage.twins or ()):
            message = replace(message, id=left.message.id or message.id)  # it now stands for that
        elif proposal.content == self._history.content(kept):
            return kept
        return self._make([kept], message, proposal)

    def _make(self, parents: list[str], message: CommitMessage, proposal: Proposal) -> str:
        file = self._program.path, proposal.content
        return make_commit(self._remote.repository, parents, message, file)

    def deliver(self, proposal: Proposal) -> Proposal:
        return self._program.deliver(proposal)

    def defer(self, proposal: Proposal) -> str:
        self._drop_waiting_syncs()
        return pending.add(self._program.path, proposal)

    def _drop_waiting_syncs(self) -> None:
        for waiting in pending.of_program(self._program.path):
            if waiting.proposal.remote == self._remote.name:
                pending.remove(waiting.id)

    def approve_additions(self) -> None:
        self._program.approve_additions()


def _author(commit: Commit) -> str:
    return commit.author.partition(b" <")[0].decode(errors="replace")
