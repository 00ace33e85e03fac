"""When each item is next reviewed, and in what order."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest

from selfmod.sweep.audit import Audit
from selfmod.sweep.records import Head, seconds_of

HOUR, DAY = 3_600, 86_400
# For each cadence: how long ago the last activity may have been, and the time between reviews.
CADENCES = {
    "hourly": (2 * DAY, HOUR),
    "daily": (30 * DAY, DAY),
    "weekly": (180 * DAY, 7 * DAY),
    "monthly": (float("inf"), 30 * DAY),
}
_NEWS = "changed", "commented", "amended", "reopened"


@dataclass(frozen=True, slots=True)
class Slot:
    item: str
    cadence: str
    due: float
    why: str
    failed: float  # when its last review did, if it did

    def reviewed_at(self, moment: float) -> "Slot":
        return Slot(self.item, self.cadence, moment + CADENCES[self.cadence][1], "its time", 0)


def schedule(audit: Audit, recipe: str, models: Collection[str], now: float) -> list[Slot]:
    """Every item, by the time at which it is due."""
    news = {item: name for name in reversed(_NEWS) for item in audit.found[name]}
    slots = []
    for item, head in audit.heads.items():
        updated, reviewed = audit.listed[item].updated, seconds_of(head.reviewed)
        why = news.get(item) or _outdated(head, recipe, models)
        is_news = why in ("changed", "commented", "reopened", "never reviewed")
        active = min(updated if is_news else seconds_of(head.active), now)
        cadence = next(name for name, (age, _) in CADENCES.items() if now - active <= age)
        due = min(reviewed, now) + CADENCES[cadence][1]
        if why:
            due = min(active if is_news else reviewed, now)
        slots.append(Slot(item, cadence, due, why or "its time", seconds_of(head.failed)))
    return sorted(slots, key=lambda each: each.due)


def _outdated(head: Head, recipe: str, models: Collection[str]) -> str:
    if not head.reviewed:
        return "never reviewed"
    if head.recipe != recipe:
        return "new prompt or schema"
    return "" if all(each in head.models for each in models) else "new model"


def queue(slots: list[Slot], now: float) -> list[Slot]:
    """The cadences take turns, so that none is starved. What failed goes to the back of its own."""
    due = sorted((each for each in slots if each.due <= now), key=lambda each: each.failed)
    lines = ([each for each in due if each.cadence == name] for name in CADENCES)
    return [each for turn in zip_longest(*lines) for each in turn if each]
