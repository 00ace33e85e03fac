"""Merging a remote's versions into the program, as a proposal to approve."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from selfmod.errors import BadReply, SelfmodError
from selfmod.git.message import CommitMessage
from selfmod.git.objects import (
    Branch,
    Commit,
    branches,
    brings_back_rewritten,
    make_commit,
    merge_bases,
)
from selfmod.git.remote import Remote, current_branch
from selfmod.git.repository import Repository, require_no_other_work, require_only_the_program
from selfmod.git.tracked_file import Moves
from selfmod.git.versions import History
from selfmod.history.forget import erase_every_trace
from selfmod.program.candidate import Sides, merge
from selfmod.program.item_history import ItemHistory, contested_names
from selfmod.program.subject import Loader, StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.merge.facts import Clash, Side, Terms
from selfmod.text import count, one_line, shorten
from selfmod.turn import pending
from selfmod.turn.approval import Approver
from selfmod.turn.proposal import Origin, Proposal

# PART: The common ground of a sync: the versions that both sides' changes count from.

_I_FORGOT = (
    "{} still holds what was forgotten here. Its history will be replaced by this one, and its "
    "new versions become one. If they name the forgotten thing anew, it shows in this summary."
)
_THEY_FORGOT = (
    "Something was forgotten at {}. The history here will be replaced by that one, and the "
    "versions that only this side has become one. This program's typed requests and pending "
    "proposals are cleared."
)
_BOTH_FORGOT = (
    "Something was forgotten here too. Unless it was the same thing, it comes back with that "
    "history: run that `forget` again afterwards."
)
_STILL_HELD = "These keep the old history until you delete them and run `forget` here: {}."
_SINCE_FORGETTING = (
    "Something was forgotten here since the last sync. {} never had it from this side, but may "
    "name it too: read what arrives."
)
_REJOINED = (
    "The history at {} has been joined again, by hand, with versions from before a `forget`. "
    "What was forgotten comes back with them: run that `forget` again afterwards."
)
_REWRITTEN = (
    "The history {} was rewritten by hand. Both histories will be kept, on both sides, with "
    "whatever was taken out of either."
)


@dataclass(frozen=True)
class MergeBase:
    mine: Branch
    theirs: Branch
    bases: list[str]  # commits, none of which comes from another
    warnings: tuple[str, ...] = ()
    clean: Side | None = None  # after a `forget`: the only side whose history may be kept
    overlaps: bool = False  # one change may be on both sides


def common_ground(history: History, remote: Remote, tip: str) -> MergeBase:
    repository = history.repository
    mine, theirs = branches(repository, history.head, tip)
    bases = merge_bases(repository, history.head, tip)
    my_twins, their_twins = mine.latest_shared_with(theirs), theirs.latest_shared_with(mine)
    i_forgot = bool(mine.forgettings - theirs.forgettings)

    def ground(
        more: list[str], *warnings: str, clean: Side | None = None, overlaps: bool = False
    ) -> MergeBase:
        latest = (
            repository.git("merge-base", "--independent", *more, *bases).split() if more else bases
        )
        return MergeBase(mine, theirs, latest, warnings, clean, overlaps or not latest)

    if my_twins and theirs.forgettings - mine.forgettings:
        warnings = [_THEY_FORGOT.format(remote), *([_BOTH_FORGOT] if i_forgot else [])]
        return ground(my_twins, *warnings, *_other_refs(repository), clean="theirs")
    if their_twins and i_forgot:
        return ground(their_twins, _I_FORGOT.format(remote), clean="mine")
    if brings_back_rewritten(repository, history.head, theirs):
        return ground([], _REJOINED.format(remote), overlaps=True)
    synced = repository.commit_named(remote.synced_ref)
    for place, side in (("here", history.head), (f"at {remote}", tip)):
        if synced and not repository.is_ancestor(synced, side):
            return ground([synced], _REWRITTEN.format(place))
    if my_twins and _contents(history, my_twins) == _contents(history, their_twins):
        return ground(my_twins)
    if any(mine.by_id[name].message.id for name in mine.by_id.keys() & theirs.by_id):
        return ground([], _REWRITTEN.format("on one side"), overlaps=True)
    roots = [] if bases else [mine.commits[0].hash, theirs.commits[0].hash]
    seed = roots[:1] if len(_contents(history, roots)) == 1 else []  # started apart, but alike
    return ground(seed, *([_SINCE_FORGETTING.format(remote)] if i_forgot else []))


def _contents(history: History, commits: list[str]) -> set[bytes | None]:
    return set(map(history.content, commits))


def _other_refs(repository: Repository) -> list[str]:
    refs = repository.refs("refs/heads", "refs/tags").keys() - {current_branch(repository)}
    return [_STILL_HELD.format(", ".join(sorted(refs)))] if refs else []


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
