"""Settling what both sides of a sync changed."""

from collections.abc import Iterator

from selfmod.errors import SelfmodError
from selfmod.source.merge import Clash, Side
from selfmod.text import one_line, shorten
from selfmod.turn.policy import Approver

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
