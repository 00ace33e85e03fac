"""Bringing a program and a remote copy of it into line."""

from dataclasses import dataclass, replace

from selfmod.errors import SelfmodError, SetupError
from selfmod.git.command import GitError
from selfmod.git.lock import exclusive
from selfmod.git.remote import Remote
from selfmod.git.repository import require_only_the_program, require_settled, require_whole
from selfmod.history.remote_merge import RemoteMerge
from selfmod.models.interface import Progress
from selfmod.program.subject import StoredProgram
from selfmod.source.edit.layout import is_local_only
from selfmod.turn.approval import Approver, Policy, settle
from selfmod.turn.events import Steps
from selfmod.turn.proposal import Outcome

_ROUNDS = 3  # of taking in what someone else has pushed meanwhile


@dataclass(frozen=True)
class Synced:
    outcome: Outcome
    remote: str
    sent: int = 0  # versions
    replaced: bool = False  # the remote's history, after a `forget`
    left: tuple[str, ...] = ()  # its other branches and tags


def sync(
    program: StoredProgram, written: str | None, policy: Policy, person: Approver | None
) -> Steps[Synced]:
    repository = program.file.repository
    require_settled(repository)
    require_whole(repository)
    remote = Remote.choose(repository, written)
    if is_local_only(program.current().outline) and not remote.is_on_this_machine:
        raise SetupError(f"This program is marked local-only, so it is not sent to {remote}.")
    with exclusive(repository.git_folder / "selfmod-sync-lock"):
        return (yield from _Sync(program, remote, replace(policy, yes=True), person).run())


@dataclass
class _Sync:
    program: StoredProgram
    remote: Remote
    policy: Policy
    person: Approver | None

    def run(self) -> Steps[Synced]:
        remote, outcome = self.remote, Outcome("unchanged")
        yield Progress(f"Reaching {remote}")
        ref, tip = remote.tip()
        for _ in range(_ROUNDS):
            head = remote.repository.commit_named("HEAD")
            if tip and self._has_moved(tip, head):
                with remote.fetched(ref) as wider:
                    meeting = RemoteMerge(self.program, remote, wider, tip, self.person)
                    proposal = meeting.propose()
                    outcome = yield from settle(meeting, proposal, self.policy)
                if outcome.status not in ("saved", "unchanged"):
                    return Synced(outcome, str(remote))
                head = meeting.head
            try:
                yield Progress(f"Sending to {remote}")
                return self._send(outcome, head, ref, tip)
            except GitError as error:
                refusal, earlier = error, tip
                ref, tip = remote.tip()
                if tip == earlier:
                    break
        raise SelfmodError(
            f"{remote} did not take this side's versions. They are safe here, with anything that "
            f"arrived. {_hint(str(refusal))}git says:\n{refusal}"
        )

    def _has_moved(self, tip: str, head: str) -> bool:
        """Forward, or by hand back from where it was at the last sync."""
        repository = self.remote.repository
        synced = repository.commit_named(self.remote.synced_ref) or tip
        is_level = tip == head or repository.is_ancestor(synced, tip)
        return not (is_level and repository.is_ancestor(tip, head))

    def _send(self, outcome: Outcome, head: str, ref: str, tip: str) -> Synced:
        repository = self.remote.repository
        replaced = bool(tip) and not repository.is_ancestor(tip, head)
        selection = [head] if replaced or not tip else [head, f"^{tip}"]
        if head != tip:
            require_only_the_program(repository, self.program.path, *selection)
            self.remote.push(head, ref, tip)
        self.remote.met(head, ref)
        sent = int(repository.git("rev-list", "--count", *selection))
        return Synced(
            outcome,
            str(self.remote),
            sent,
            replaced,
            self.remote.other_refs(ref) if replaced else (),
        )


def _hint(refusal: str) -> str:
    if "checked out branch" not in refusal:
        return ""
    return "It is a working copy: run `sync` there too, or let both use a bare repository. "
