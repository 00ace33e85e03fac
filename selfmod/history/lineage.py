"""How two histories are related, when either may have been rewritten."""

from collections import Counter
from dataclasses import dataclass

from selfmod.history.objects import Commit, commits
from selfmod.history.repository import Repository


@dataclass(frozen=True)
class Lineage:
    """`mine` and `theirs` are the commits that only one side has, oldest first.

    `twins` is the latest version that both have under different hashes: mine, then theirs.
    """

    mine: list[Commit]
    theirs: list[Commit]
    twins: tuple[str, str] | None

    @classmethod
    def of(cls, repository: Repository, mine: str, theirs: str) -> "Lineage":
        my, their = commits(repository, mine, f"^{theirs}"), commits(repository, theirs, f"^{mine}")
        first, second = _by_identity(my), _by_identity(their)
        pairs = [(first[key].hash, second[key].hash) for key in first if key in second]
        is_rewritten = any(map(_forgets, my + their)) or any(
            key[0] for key in first.keys() & second
        )
        return cls(my, their, pairs[-1] if pairs and is_rewritten else None)

    @property
    def i_forgot(self) -> bool:
        return bool(_forgettings(self.mine) - _forgettings(self.theirs))

    @property
    def they_forgot(self) -> bool:
        return bool(_forgettings(self.theirs) - _forgettings(self.mine))


def brings_back_rewritten(repository: Repository, head: str, arriving: list[Commit]) -> bool:
    """Whether any of these is a version that a `forget` has replaced."""
    forgetting = repository.git("rev-list", "-1", "--grep=^Selfmod-Kind: forget$", head, "--")
    replaced = (
        {each.message.id for each in commits(repository, forgetting)} if forgetting else set()
    )
    return any(each.message.id in replaced for each in arriving if each.message.id)


def _forgets(commit: Commit) -> bool:
    return commit.message.kind == "forget"


def _forgettings(listed: list[Commit]) -> set[str]:
    return {each.message.id for each in listed if _forgets(each)}


def _by_identity(listed: list[Commit]) -> dict[tuple[str, bytes, int], Commit]:
    """A commit made by hand has no id, so its author and time stand for one."""
    seen: Counter[tuple[str, bytes]] = Counter()
    found = {}
    for each in listed:
        key = (each.message.id, b"") if each.message.id else ("", each.author)
        seen[key] += 1
        found[*key, seen[key]] = each
    return found
