"""Bringing a program and a remote copy of it into line."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.command import GitError
from selfmod.git.lock import exclusive
from selfmod.git.message import CommitMessage
from selfmod.git.objects import (
    Commit,
    make_commit,
    merge_bases,
)
from selfmod.git.remote import Remote, current_branch
from selfmod.git.repository import (
    Repository,
    require_no_other_work,
    require_only_the_program,
    require_settled,
    require_whole,
)
from selfmod.git.tracked_file import Moves
from selfmod.git.versions import History
from selfmod.history.forget import erase_every_trace
from selfmod.history.merge_base import common_ground
from selfmod.models.interface import Progress
from selfmod.program.candidate import Sides, merge
from selfmod.program.item_history import ItemHistory, contested_names
from selfmod.program.subject import Loader, StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.layout import is_local_only
from selfmod.source.merge.facts import Clash, Side, Terms
from selfmod.text import count, one_line, shorten
from selfmod.turn import pending
from selfmod.turn.approval import Approver, Policy, settle
from selfmod.turn.events import Steps
from selfmod.turn.proposal import Origin, Outcome, Proposal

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


# PART: Settling what both sides of a sync changed.

_MOST_LISTED = 10


class Decisions:
    """The person is asked once about each clash, however often the merge is made."""

    def __init__(self, person: Approver | None) -> None:
        self._person = person
        self._made: dict[Clash, Side] = {}

    def choose(self, clash: Clash) -> Side:
        if clash not in self._made:
            self._made[clash] = self._person.chooses(clash) if self._person else "mine"
        return self._made[clash]

    def require_all_made(self) -> None:
        if self._made and not self._person:
            listed = [
                f"  {each.label}: here {_brief(each.mine)}, there {_brief(each.theirs)}"
                + (f", or with both changes {_brief(each.both)}" if each.both else "")
                for each in list(self._made)[:_MOST_LISTED]
            ]
            advice = "Nothing changed. Run `selfmod sync` in a terminal to settle each conflict."
            raise SelfmodError("\n".join(["Both sides changed the same thing:", *listed, advice]))

    def notes(self) -> Iterator[str]:
        for clash, side in self._made.items():
            mine, theirs = _brief(clash.mine), _brief(clash.theirs)
            kept = {
                "mine": f"{mine}, not {theirs}",
                "theirs": f"{theirs}, not {mine}",
                "both": f"both changes, {mine} and {theirs}, as {_brief(clash.both)}",
            }
            once = f"{mine}, as one change" if side != "both" and mine == theirs else ""
            yield f"Both sides changed {clash.label}: kept {once or kept[side]}."


def _brief(side: str | None) -> str:
    return "its removal" if side is None else shorten(one_line(side), 100)


# PART: What a remote's versions would make of the program, as a subject that `settle` works on.

_MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)


class RemoteMerge:
    def __init__(
        self,
        program: StoredProgram,
        remote: Remote,
        wider: Repository,
        tip: str,
        person: Approver | None,
    ) -> None:
        self._program, self._remote, self._wider, self._tip = program, remote, wider, tip
        self._decisions = Decisions(person)
        self._loader = Loader(program, person)
        self._survey()
        self._theirs = self._loader.load(self._history.content(tip), f"the version at {remote}")

    def _survey(self) -> None:
        self._history = History(self._wider, self._program.path)
        self.head = self._history.head
        require_only_the_program(self._wider, self._program.path, self._tip, f"^{self.head}")
        self._ground = common_ground(self._history, self._remote, self._tip)
        if self._ground.clean:
            require_no_other_work(self._remote.repository, self._program.path)

    def propose(self) -> Proposal:
        warnings = self._ground.warnings  # of a rewritten history, which has some changes twice
        terms = Terms(self._decisions.choose, self._ground.overlaps, apart=not warnings)
        merged = self._merge(self._base(self._ground.bases), terms)
        origin = Origin(f"Sync with {self._remote}", "sync", remote=self._remote.name)
        proposal = self._program.becoming(merged, origin)
        needs = {"code": proposal.changes.new_code, "loss": warnings}
        return replace(
            proposal,
            warnings=(*warnings, *proposal.warnings),
            notes=self._notes(merged, terms),
            needs=proposal.needs.union(kind for kind in needs if needs[kind]),
        )

    def _base(self, commits: list[str]) -> LoadedVersion:
        """After syncs that crossed there are several, and what both sides had is their merge."""
        content = self._history.content(commits[-1]) if commits else None
        last = self._loader.load(content or b"", "the version that both last had")
        if len(commits) < 2:
            return last
        earlier = self._base(merge_bases(self._wider, commits[-1], *commits[:-1]))
        others, undecided = self._base(commits[:-1]), Terms(lambda clash: None)
        return merge(self._program.runner, earlier, others, last, undecided)

    def _traced(self) -> Sides | None:
        """The facts of the base and of each side, where both have changed one collection."""
        ground = self._ground
        if not (ground.bases and ground.mine.commits and ground.theirs.commits) or ground.overlaps:
            return None
        runner, history = self._program.runner, self._history
        names = contested_names(runner, history, ground.mine.commits, ground.theirs.commits)
        if not names:
            return None
        tracer = ItemHistory(self._program, history, [*ground.bases, self.head, self._tip], names)
        return tracer.common_to(ground.bases), tracer.at(self.head), tracer.at(self._tip)

    def _merge(self, base: LoadedVersion, terms: Terms) -> LoadedVersion:
        mine = self._program.current()
        try:
            merged = merge(self._program.runner, base, mine, self._theirs, terms, self._traced())
        except BadReply as error:
            self._decisions.require_all_made()
            raise SelfmodError(
                f"Both sides changed the program, and the changes do not work together. {error} "
                "Nothing changed. Undo or mend the change on one side, and sync again."
            ) from error
        self._decisions.require_all_made()
        if len(_MARKER.findall(merged.form.text)) > len(_MARKER.findall(mine.form.text)):
            raise SelfmodError(
                f"The version at {self._remote} holds git's conflict markers, so nothing changed. "
                "Mend it where it was made, and sync from there."
            )
        return merged

    def _notes(self, merged: LoadedVersion, terms: Terms) -> tuple[str, ...]:
        """Across a `forget` they must not quote the side that is left behind."""
        ground = self._ground
        if ground.clean == "mine":
            return ()
        if ground.warnings:
            return tuple(f"There: {line}" for line in merged.since(self._theirs).summary())
        authors = ", ".join(dict.fromkeys(map(_author, ground.theirs.commits)))
        arrived = f"{count(len(ground.theirs.commits), 'version')} from {authors}."
        return arrived, *self._decisions.notes(), *terms.notes()

    def locked(self) -> AbstractContextManager[None]:
        return self._program.locked()

    def rebuilt(self, proposal: Proposal) -> Proposal:
        is_fresh = self._program.current().content == proposal.base
        if is_fresh and self._wider.commit_named("HEAD") == self.head:
            return proposal
        self._survey()
        return self.propose()

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        revised = self._program.revised(proposal, content)
        return replace(revised, warnings=proposal.warnings, needs=revised.needs | proposal.needs)

    def commit(self, proposal: Proposal) -> str | None:
        program, repository, clean = self._program, self._remote.repository, self._ground.clean
        if clean != "mine":
            self._remote.admit(self._wider, self._tip)
        head = self._on_the_clean_side(proposal) if clean else self._on_both_sides(proposal)
        moves: Moves = {current_branch(repository): (self.head, head)}
        if clean == "theirs":
            erase_every_trace(program.path)
        if clean:
            copies = repository.refs("refs/remotes", "refs/selfmod")
            moves |= {ref: (old, "") for ref, old in copies.items()}
        program.move(proposal.base, proposal.content, moves, erases=bool(clean))
        self._drop_waiting_syncs()
        self.head = head
        return head if proposal.content != proposal.base else None

    def _on_both_sides(self, proposal: Proposal) -> str:
        if not self._ground.mine.commits and proposal.content == self._theirs.content:
            return self._tip
        return self._make([self.head, self._tip], proposal.message(), proposal)

    def _on_the_clean_side(self, proposal: Proposal) -> str:
        """With one parent, so that the history which holds the forgotten thing is left behind."""
        ground, start, kept = self._ground, self._program.current(), self.head
        absorbed = ground.theirs.known - ground.mine.known
        if ground.clean == "theirs":
            start, kept, absorbed = self._theirs, self._tip, ground.mine.known - ground.theirs.known
        if not absorbed and proposal.content == start.content:
            return kept
        changes = self._program.runner.load(proposal.content).since(start).summary()
        message = CommitMessage(
            "sync", proposal.origin.request, changes, absorbs=tuple(sorted(absorbed))
        )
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
            if waiting.proposal.origin.remote == self._remote.name:
                pending.remove(waiting.id)

    def approve_additions(self) -> None:
        self._program.approve_additions()


def _author(commit: Commit) -> str:
    return commit.author.partition(b" <")[0].decode(errors="replace")
