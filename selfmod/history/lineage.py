"""How two histories are related, when either may have been rewritten."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from selfmod.history.objects import Commit, commits
from selfmod.history.repository import Repository


@dataclass(frozen=True)
class Branch:
    """The commits that only one of the two histories has, oldest first."""

    commits: list[Commit]

    @cached_property
    def by_id(self) -> dict[str, Commit]:
        """A commit made by hand has no id, so its author and time stand for one."""
        seen: Counter[bytes] = Counter()
        found = {}
        for each in self.commits:
            seen[each.author] += not each.message.id
            stand_in = hashlib.sha256(b"%s %d" % (each.author, seen[each.author])).hexdigest()[:12]
            if each.message.kind != "forget":
                found[each.message.id or stand_in] = each
        return found

    @cached_property
    def known(self) -> set[str]:
        """The ids of the versions that it has, or has absorbed."""
        return {*self.by_id, *(name for each in self.commits for name in each.message.absorbs)}

    @property
    def forgettings(self) -> set[str]:
        return {each.message.id for each in self.commits if each.message.kind == "forget"}

    def latest_shared_with(self, other: "Branch") -> list[str]:
        """Its last commits that the other has too, under another hash."""
        shared = [commit for name, commit in self.by_id.items() if name in other.known]
        earlier = {parent for each in shared for parent in each.parents}
        return [each.hash for each in shared if each.hash not in earlier]


def branches(repository: Repository, mine: str, theirs: str) -> tuple[Branch, Branch]:
    return Branch(commits(repository, mine, f"^{theirs}")), Branch(
        commits(repository, theirs, f"^{mine}")
    )


def last_forgetting(repository: Repository, *selection: str) -> str:
    return repository.git("rev-list", "-1", "--grep=^Selfmod-Kind: forget$", *selection, "--")


def brings_back_rewritten(repository: Repository, head: str, arriving: Branch) -> bool:
    """Whether any of its versions is one that a `forget` has replaced."""
    forgetting = last_forgetting(repository, head)
    replaced = (
        {each.message.id for each in commits(repository, forgetting)} if forgetting else set()
    )
    return not replaced.isdisjoint(arriving.by_id)


def merge_bases(repository: Repository, one: str, *others: str) -> list[str]:
    return repository.ask("merge-base", "--all", one, *others).split()
