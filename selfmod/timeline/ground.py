"""The common ground of a sync: the version that both sides' changes count from."""

from dataclasses import dataclass

from selfmod.history.lineage import Lineage, brings_back_rewritten
from selfmod.history.remote import Remote
from selfmod.history.versions import History
from selfmod.source.merge import Side

_I_FORGOT = (
    "{} still holds what was forgotten here. Its history will be replaced by this one, and its "
    "new versions become one. If they name the forgotten thing anew, it shows below."
)
_THEY_FORGOT = (
    "Something was forgotten at {}. The history here will be replaced by that one, the versions "
    "that only this side has become one, and this program's typed requests are cleared."
)
_BOTH_FORGOT = (
    " Something was forgotten here too. Unless it was the same thing, it comes back with that "
    "history: run that `forget` again afterwards."
)
_SINCE_FORGETTING = (
    "Something was forgotten here since the last sync. {} never had it from this side, but may "
    "name it too: read what arrives."
)
_REJOINED = (
    "The history at {} has been joined again, by hand, with versions from before a `forget`. "
    "What was forgotten comes back with them: run that `forget` again afterwards."
)
_REWRITTEN = (
    "The history {} was rewritten by hand since the last sync. Both histories are kept, and "
    "changes count from that sync."
)


@dataclass(frozen=True)
class Ground:
    base: str  # a commit, or nothing if the two have none in common
    warning: str = ""
    clean: Side | None = None  # after a `forget`: the only side whose history may be kept


def common_ground(history: History, lineage: Lineage, remote: Remote, tip: str) -> Ground:
    repository, twins = history.repository, lineage.twins
    synced = repository.commit_named(remote.synced_ref)
    if twins and lineage.they_forgot:
        base = synced if synced and repository.is_ancestor(twins[0], synced) else twins[0]
        return Ground(base, _THEY_FORGOT.format(remote) + _BOTH_FORGOT * lineage.i_forgot, "theirs")
    if twins and lineage.i_forgot:
        return Ground(twins[1], _I_FORGOT.format(remote), "mine")
    if brings_back_rewritten(repository, history.head, lineage.theirs):
        return Ground(repository.ask("merge-base", history.head, tip), _REJOINED.format(remote))
    for place, side in (("here", history.head), (f"at {remote}", tip)):
        if synced and not repository.is_ancestor(synced, side):
            return Ground(synced, _REWRITTEN.format(place))
    if twins and _hold_the_same(history, *twins):
        return Ground(twins[0])
    base = repository.ask("merge-base", history.head, tip)
    if not base and _hold_the_same(history, lineage.mine[0].hash, lineage.theirs[0].hash):
        base = lineage.mine[0].hash  # started apart, from one seed
    return Ground(base, _SINCE_FORGETTING.format(remote) if lineage.i_forgot else "")


def _hold_the_same(history: History, first: str, second: str) -> bool:
    return history.content(first) == history.content(second)
