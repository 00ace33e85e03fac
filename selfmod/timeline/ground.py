"""The common ground of a sync: the versions that both sides' changes count from."""

from dataclasses import dataclass

from selfmod.history.lineage import Branch, branches, brings_back_rewritten, merge_bases
from selfmod.history.remote import Remote, current_branch
from selfmod.history.repository import Repository
from selfmod.history.versions import History
from selfmod.source.merge import Side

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
