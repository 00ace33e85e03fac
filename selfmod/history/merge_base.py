"""Where the two sides of a sync count their changes from, even if either has been rewritten."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from selfmod.git.objects import (
    Commit,
    commits,
    merge_bases,
)
from selfmod.git.remote import Remote, current_branch
from selfmod.git.repository import Repository
from selfmod.git.versions import History
from selfmod.source.merge.facts import Side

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
class Branch:
    """The commits that only one of the two histories has, oldest first."""

    commits: list[Commit]

    @cached_property
    def by_id(self) -> dict[str, Commit]:
        """Its versions by id. A commit made by hand has none, so its author and time serve."""
        seen: Counter[bytes] = Counter()
        found = {}
        for commit in self.commits:
            seen[commit.author] += not commit.message.id
            stand_in = hashlib.sha256(b"%s %d" % (commit.author, seen[commit.author])).hexdigest()[
                :12
            ]
            if commit.message.kind != "forget":
                found[commit.message.id or stand_in] = commit
        return found

    @cached_property
    def known(self) -> set[str]:
        """The ids of the versions that it has, or has absorbed."""
        return {*self.by_id, *(name for commit in self.commits for name in commit.message.absorbs)}

    @property
    def authors(self) -> str:
        """Who made its commits, each named once."""
        names = (commit.author.partition(b" <")[0] for commit in self.commits)
        return b", ".join(dict.fromkeys(names)).decode(errors="replace")

    @property
    def forgettings(self) -> set[str]:
        """The ids of the commits that mark a `forget`."""
        return {commit.message.id for commit in self.commits if commit.message.kind == "forget"}

    def latest_shared_with(self, other: "Branch") -> list[str]:
        """Its last commits that the other has too, under another hash."""
        shared = [commit for name, commit in self.by_id.items() if name in other.known]
        earlier = {parent for commit in shared for parent in commit.parents}
        return [commit.hash for commit in shared if commit.hash not in earlier]


@dataclass(frozen=True)
class MergeBase:
    """What only each side has, the versions that both count from, and what to warn of."""

    mine: Branch
    theirs: Branch
    bases: list[str]  # commits, none of which comes from another
    warnings: tuple[str, ...] = ()
    clean: Side | None = None  # after a `forget`: the only side whose history may be kept
    overlaps: bool = False  # one change may be on both sides


def find_merge_base(history: History, remote: Remote, tip: str) -> MergeBase:
    """The merge base of this history and the remote's `tip`.

    git's own answer serves unless a `forget` or a person has rewritten a side. Then the versions
    are matched by their ids.
    """
    repository = history.repository
    mine = Branch(commits(repository, history.head, f"^{tip}"))
    theirs = Branch(commits(repository, tip, f"^{history.head}"))
    bases = merge_bases(repository, history.head, tip)
    my_shared, their_shared = mine.latest_shared_with(theirs), theirs.latest_shared_with(mine)
    i_forgot = bool(mine.forgettings - theirs.forgettings)

    def counted_from(
        more: list[str], *warnings: str, clean: Side | None = None, overlaps: bool = False
    ) -> MergeBase:
        # `more` are further bases, which git cannot see because their hashes differ.
        latest = (
            repository.git("merge-base", "--independent", *more, *bases).split() if more else bases
        )
        return MergeBase(mine, theirs, latest, warnings, clean, overlaps or not latest)

    if my_shared and theirs.forgettings - mine.forgettings:
        warnings = [_THEY_FORGOT.format(remote), *([_BOTH_FORGOT] if i_forgot else [])]
        return counted_from(my_shared, *warnings, *_other_refs(repository), clean="theirs")
    if their_shared and i_forgot:
        return counted_from(their_shared, _I_FORGOT.format(remote), clean="mine")
    if _brings_back_rewritten(repository, history.head, theirs):
        return counted_from([], _REJOINED.format(remote), overlaps=True)
    synced = repository.commit_named(remote.synced_ref)
    for place, side in (("here", history.head), (f"at {remote}", tip)):
        if synced and not repository.is_ancestor(synced, side):
            return counted_from([synced], _REWRITTEN.format(place))
    if my_shared and _contents(history, my_shared) == _contents(history, their_shared):
        return counted_from(my_shared)
    if any(mine.by_id[name].message.id for name in mine.by_id.keys() & theirs.by_id):
        return counted_from([], _REWRITTEN.format("on one side"), overlaps=True)
    roots = [] if bases else [mine.commits[0].hash, theirs.commits[0].hash]
    seed = roots[:1] if len(_contents(history, roots)) == 1 else []  # started apart, but alike
    return counted_from(seed, *([_SINCE_FORGETTING.format(remote)] if i_forgot else []))


def last_forgetting(repository: Repository, *selection: str) -> str:
    """The latest commit that marks a `forget`, or nothing."""
    return repository.git("rev-list", "-1", "--grep=^Selfmod-Kind: forget$", *selection, "--")


def _brings_back_rewritten(repository: Repository, head: str, arriving: Branch) -> bool:
    """Whether any of its versions is one that a `forget` has replaced."""
    if not (forgetting := last_forgetting(repository, head)):
        return False
    replaced = {commit.message.id for commit in commits(repository, forgetting)}
    return not replaced.isdisjoint(arriving.by_id)


def _contents(history: History, hashes: list[str]) -> set[bytes | None]:
    return set(map(history.content, hashes))


def _other_refs(repository: Repository) -> list[str]:
    refs = repository.refs("refs/heads", "refs/tags").keys() - {current_branch(repository)}
    return [_STILL_HELD.format(", ".join(sorted(refs)))] if refs else []
