"""Bringing a program and a remote copy of it into line."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.command import GitError
from selfmod.git.lock import exclusive
from selfmod.git.message import CommitMessage
from selfmod.git.objects import make_commit, merge_bases
from selfmod.git.remote import Remote, current_branch
from selfmod.git.repository import (
    Repository,
    require_full_history,
    require_no_other_work,
    require_only_the_program,
    require_settled,
)
from selfmod.git.tracked_file import Moves
from selfmod.git.versions import History
from selfmod.history import auto_sync
from selfmod.history.local_copies import erase_local_copies
from selfmod.history.merge_base import find_merge_base
from selfmod.models.interface import Progress
from selfmod.program.candidate import merge
from selfmod.program.item_history import ItemHistory, contested_names
from selfmod.program.subject import Loader, StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.layout import is_local_only
from selfmod.source.merge.facts import Clash, MergeRules, Side, Sides
from selfmod.text import count, one_line, shorten
from selfmod.turn import pending
from selfmod.turn.approval import Approver, Policy, settle
from selfmod.turn.events import Events, follow
from selfmod.turn.proposal import Origin, Outcome, Proposal

_ROUNDS = 3  # of taking in what someone else has pushed meanwhile
_MOST_LISTED = 10
_UNTRACED = None, None
_MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)


@dataclass(frozen=True)
class Synced:
    """How a sync ended: the `outcome` of what arrived, and what was sent."""

    outcome: Outcome
    remote: str
    sent: int = 0  # versions
    replaced: bool = False  # the remote's history, after a `forget`
    left: tuple[str, ...] = ()  # its other branches and tags


class NeedsPerson(SelfmodError):
    """An unattended sync met something that only a person may decide, and changed nothing."""

    def __init__(self, problem: auto_sync.Problem) -> None:
        super().__init__(problem)
        self.problem = problem


class _OpenConflicts(SelfmodError):
    """Both sides changed the same thing, and there is nobody to ask."""


def sync(
    program: StoredProgram, written: str | None, policy: Policy, approver: Approver | None
) -> Events[Synced]:
    """Take in the remote's versions, as a proposal, and then send it this side's."""
    remote = choose_remote(program, written)
    with auto_sync.paused(program.records), _one_at_a_time(remote):
        policy = replace(policy, yes=True)
        return (yield from _Sync(program, remote, policy, approver, RemoteMerge).run())


def sync_unattended(program: StoredProgram) -> None:
    """Sync with the usual remote if only data arrives. Raises NeedsPerson for anything else."""
    remote = choose_remote(program, None)
    with _one_at_a_time(remote):
        follow(_Sync(program, remote, Policy(yes=True), None, _UnattendedMerge).run())


def choose_remote(program: StoredProgram, written: str | None) -> Remote:
    """The remote that was written, or the usual one. Raises if the program cannot sync with it."""
    repository = program.file.repository
    require_settled(repository)
    require_full_history(repository)
    remote = Remote.choose(repository, written)
    _require_may_send(program, remote)
    return remote


def _require_may_send(program: StoredProgram, remote: Remote) -> None:
    if is_local_only(program.current().outline) and not remote.is_on_this_machine:
        raise SetupError(f"This program is marked local-only, so it is not sent to {remote}.")


def _one_at_a_time(remote: Remote) -> AbstractContextManager[int]:
    return exclusive(remote.repository.git_folder / "selfmod-sync-lock")


@dataclass
class _Sync:
    """One sync. It fetches, merges and pushes, and starts over if the remote moves meanwhile."""

    program: StoredProgram
    remote: Remote
    policy: Policy
    approver: Approver | None
    merger: type["RemoteMerge"]

    def run(self) -> Events[Synced]:
        remote, outcome = self.remote, Outcome("unchanged")
        yield Progress(f"Reaching {remote}")
        ref, tip = remote.tip()
        for _ in range(_ROUNDS):
            head = remote.repository.commit_named("HEAD")
            if tip and self._has_moved(tip, head):
                with remote.fetched(ref) as fetched:
                    merging = self.merger(self.program, remote, fetched, tip, self.approver)
                    proposal = merging.propose()
                    outcome = yield from settle(merging, proposal, self.policy)
                if outcome.status not in ("saved", "unchanged"):
                    return Synced(outcome, str(remote))
                head = merging.head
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
            f"arrived. {_push_hint(str(refusal))}git says:\n{refusal}"
        )

    def _has_moved(self, tip: str, head: str) -> bool:
        """Whether the remote has gone forward, or by hand back, since the last sync."""
        repository = self.remote.repository
        synced = repository.commit_named(self.remote.synced_ref) or tip
        is_level = tip == head or repository.is_ancestor(synced, tip)
        return not (is_level and repository.is_ancestor(tip, head))

    def _send(self, outcome: Outcome, head: str, ref: str, tip: str) -> Synced:
        repository = self.remote.repository
        replaced = bool(tip) and not repository.is_ancestor(tip, head)
        selection = [head] if replaced or not tip else [head, f"^{tip}"]
        if head != tip:
            _require_may_send(self.program, self.remote)  # it may have been marked meanwhile
            require_only_the_program(repository, self.program.path, *selection)
            self.remote.push(head, ref, tip)
        self.remote.note_synced(head, ref)
        sent = int(repository.git("rev-list", "--count", *selection))
        left = self.remote.other_refs(ref) if replaced else ()
        return Synced(outcome, str(self.remote), sent, replaced, left)


class RemoteMerge:
    """Proposes the merge of a remote's `tip` into the program, and is its `Subject`.

    `fetched` is the repository with the remote's objects too, which `commit` admits.
    """

    def __init__(
        self,
        program: StoredProgram,
        remote: Remote,
        fetched: Repository,
        tip: str,
        approver: Approver | None,
    ) -> None:
        self._program, self._remote, self._fetched, self._tip = program, remote, fetched, tip
        self._decisions = _Decisions(approver)
        self._loader = Loader(program, approver)
        self._compare_histories()
        self._theirs = self._loader.load(self._history.content(tip), f"the version at {remote}")

    def _compare_histories(self) -> None:
        self._history = History(self._fetched, self._program.path)
        self.head = self._history.head
        require_only_the_program(self._fetched, self._program.path, self._tip, f"^{self.head}")
        self._merge_base = find_merge_base(self._history, self._remote, self._tip)
        if self._merge_base.clean:
            require_no_other_work(self._remote.repository, self._program.path)

    def propose(self) -> Proposal:
        warnings = self._merge_base.warnings  # of a rewritten history, which has some changes twice
        terms = MergeRules(self._decisions.choose, self._merge_base.overlaps, apart=not warnings)
        bases, items = self._merge_base.bases, self._item_history()
        traced, correction = items.for_merge(bases, [self.head], self._tip) if items else _UNTRACED
        base, terms = self._base_version(bases, items), replace(terms, correction=correction)
        merged = self._merge(base, terms, traced)
        origin = Origin(f"Sync with {self._remote}", "sync", remote=self._remote.name)
        proposal = self._program.becoming(merged, origin)
        needs = set(proposal.needs)
        if proposal.changes.new_code:
            needs.add("code")
        if warnings:
            needs.add("loss")
        return replace(
            proposal,
            warnings=(*warnings, *proposal.warnings),
            notes=self._notes(merged, terms),
            needs=frozenset(needs),
        )

    def _base_version(self, commits: list[str], items: ItemHistory | None) -> LoadedVersion:
        """The version that both sides had. After syncs that crossed, it is the bases' merge."""
        content = self._history.content(commits[-1]) if commits else None
        last = self._loader.load(content or b"", "the version that both last had")
        if len(commits) < 2:
            return last
        *others, newest = commits
        bases = merge_bases(self._fetched, newest, *others)
        traced, correction = items.for_merge(bases, others, newest) if items else _UNTRACED
        versions = self._base_version(bases, items), self._base_version(others, items), last
        undecided = MergeRules(lambda clash: None, correction=correction)
        return merge(self._program.runner, *versions, undecided, traced)

    def _item_history(self) -> ItemHistory | None:
        """The history of each fact, where both have changed one collection."""
        bases = self._merge_base.bases
        mine, theirs = self._merge_base.mine.commits, self._merge_base.theirs.commits
        if not (bases and mine and theirs) or self._merge_base.overlaps:
            return None
        names = contested_names(self._program.runner, self._history, mine, theirs)
        if not names:
            return None
        return ItemHistory(self._program, self._history, [*bases, self.head, self._tip], names)

    def _merge(self, base: LoadedVersion, terms: MergeRules, traced: Sides | None) -> LoadedVersion:
        mine = self._program.current()
        try:
            merged = merge(self._program.runner, base, mine, self._theirs, terms, traced)
        except BadReply as error:
            self._decisions.require_all_made()
            raise SelfmodError(
                f"Both sides changed the program, and the changes do not work together. {error} "
                "Nothing changed. Undo or mend the change on one side, and sync again."
            ) from error
        self._decisions.require_all_made()
        if len(_MARKER.findall(merged.text)) > len(_MARKER.findall(mine.text)):
            raise SelfmodError(
                f"The version at {self._remote} holds git's conflict markers, so nothing changed. "
                "Mend it where it was made, and sync from there."
            )
        return merged

    def _notes(self, merged: LoadedVersion, terms: MergeRules) -> tuple[str, ...]:
        """What arrived, for the person. After a `forget` it never quotes the side left behind."""
        merge_base = self._merge_base
        if merge_base.clean == "mine":
            return ()
        if merge_base.warnings:
            return tuple(f"There: {line}" for line in merged.since(self._theirs).summary())
        authors = merge_base.theirs.authors
        arrived = f"{count(len(merge_base.theirs.commits), 'version')} from {authors}."
        shared = ["Rows that both sides imported count once."] if terms.correction else []
        return arrived, *shared, *self._decisions.notes(), *terms.notes()

    def locked(self) -> AbstractContextManager[None]:
        return self._program.locked()

    def rebuilt(self, proposal: Proposal) -> Proposal:
        is_fresh = self._program.current().content == proposal.base
        if is_fresh and self._fetched.commit_named("HEAD") == self.head:
            return proposal
        self._compare_histories()
        return self.propose()

    def revised(self, proposal: Proposal, content: bytes) -> Proposal:
        revised = self._program.revised(proposal, content)
        return replace(revised, warnings=proposal.warnings, needs=revised.needs | proposal.needs)

    def commit(self, proposal: Proposal) -> str | None:
        program, repository = self._program, self._remote.repository
        clean = self._merge_base.clean
        if clean != "mine":
            self._remote.admit(self._fetched, self._tip)
        head = self._on_the_clean_side(proposal) if clean else self._on_both_sides(proposal)
        moves: Moves = {current_branch(repository): (self.head, head)}
        if clean == "theirs":
            erase_local_copies(program.path)
        if clean:
            copies = repository.refs("refs/remotes", "refs/selfmod")
            moves |= {ref: (old, "") for ref, old in copies.items()}
        program.move(proposal.base, proposal.content, moves, erases=bool(clean))
        self._drop_waiting_syncs()
        self.head = head
        return head if proposal.content != proposal.base else None

    def _on_both_sides(self, proposal: Proposal) -> str:
        """The new head of an ordinary sync: their tip, or a merge commit."""
        if not self._merge_base.mine.commits and proposal.content == self._theirs.content:
            return self._tip
        return self._make_commit([self.head, self._tip], proposal.message(), proposal)

    def _on_the_clean_side(self, proposal: Proposal) -> str:
        """The new head after a `forget`. It has one parent, to leave the other history behind."""
        mine, theirs = self._merge_base.mine, self._merge_base.theirs
        start, kept, absorbed = self._program.current(), self.head, theirs.known - mine.known
        if self._merge_base.clean == "theirs":
            start, kept, absorbed = self._theirs, self._tip, mine.known - theirs.known
        if not absorbed and proposal.content == start.content:
            return kept
        changes = self._program.runner.load(proposal.content).since(start).summary()
        message = CommitMessage(
            "sync", proposal.origin.request, changes, absorbs=tuple(sorted(absorbed))
        )
        return self._make_commit([kept], message, proposal)

    def _make_commit(self, parents: list[str], message: CommitMessage, proposal: Proposal) -> str:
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


class _UnattendedMerge(RemoteMerge):
    """A merge that nobody watches. It leaves nothing in `pending`, and notes what it takes in."""

    def propose(self) -> Proposal:
        mine, theirs = self._merge_base.mine, self._merge_base.theirs
        if theirs.forgettings - mine.forgettings:
            raise NeedsPerson("forgotten there")
        if self._merge_base.warnings:
            raise NeedsPerson("forgotten here" if mine.forgettings else "rewritten")
        try:
            proposal = super().propose()
        except _OpenConflicts as error:
            raise NeedsPerson("conflict") from error
        if "code" in proposal.needs:
            raise NeedsPerson("code")
        if proposal.needs:
            raise NeedsPerson("instructions" if "instructions" in proposal.needs else "loss")
        return proposal

    def commit(self, proposal: Proposal) -> str | None:
        before = self.head
        if commit := super().commit(proposal):
            arrival = auto_sync.Arrival(before, self._tip, commit)
            auto_sync.note_arrival(self._program.records, arrival)
        return commit


class _Decisions:
    """How each clash was settled. The person is asked once, however often the merge is made."""

    def __init__(self, approver: Approver | None) -> None:
        self._approver = approver
        self._made: dict[Clash, Side] = {}

    def choose(self, clash: Clash) -> Side:
        if clash not in self._made:
            self._made[clash] = self._approver.chooses(clash) if self._approver else "mine"
        return self._made[clash]

    def require_all_made(self) -> None:
        if self._made and not self._approver:
            listed = [
                f"  {clash.label}: here {_brief(clash.mine)}, there {_brief(clash.theirs)}"
                + (f", or with both changes {_brief(clash.both)}" if clash.both else "")
                for clash in list(self._made)[:_MOST_LISTED]
            ]
            advice = "Nothing changed. Run `selfmod sync` in a terminal to settle each conflict."
            raise _OpenConflicts("\n".join(["Both sides changed the same thing:", *listed, advice]))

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


def _push_hint(refusal: str) -> str:
    if "checked out branch" not in refusal:
        return ""
    return "It is a working copy: run `sync` there too, or let both use a bare repository. "


def _brief(side: str | None) -> str:
    return "its removal" if side is None else shorten(one_line(side), 100)
