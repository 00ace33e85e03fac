"""When each item is next reviewed, and the table that shows whether the sweep keeps up."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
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
_GRACE = 900  # seconds for which an item may be due without being late


@dataclass(frozen=True, slots=True)
class Slot:
    """When an item is next to be reviewed, and why."""

    item: str
    cadence: str
    due: float
    why: str
    failed: float  # when its last review did, if it did

    @property
    def is_news(self) -> bool:
        """Whether it is due for another cause than its time, or a model that is new to it."""
        return self.why not in ("its time", "new model")

    def reviewed_at(self, moment: float) -> "Slot":
        return Slot(self.item, self.cadence, moment + CADENCES[self.cadence][1], "its time", 0)


def schedule(audit: Audit, recipe: str, models: Collection[str], now: float) -> list[Slot]:
    """A slot for every item, by the time at which it is due."""
    news = {item: name for name in reversed(_NEWS) for item in audit.found[name]}
    news = {item: f"commit {lines[0]}" for item, lines in audit.commits.items()} | news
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
    return sorted(slots, key=lambda slot: slot.due)


def _outdated(head: Head, recipe: str, models: Collection[str]) -> str:
    if not head.reviewed:
        return "never reviewed"
    if head.recipe != recipe:
        return "new prompt or schema"
    return "" if all(model in head.models for model in models) else "new model"


def queue(slots: list[Slot], now: float) -> list[Slot]:
    """What is due, in order. The cadences take turns, and what failed goes behind in its own."""
    due = sorted((slot for slot in slots if slot.due <= now), key=lambda slot: slot.failed)
    lines = ([slot for slot in due if slot.cadence == name] for name in CADENCES)
    return [slot for turn in zip_longest(*lines) for slot in turn if slot]


def status_table(slots: list[Slot], now: float) -> list[list[str]]:
    """A header, a row for each cadence, and a row for all."""
    table = [["Cadence", "Items", "Due", "Late", "On schedule", "Longest wait"]]
    for name in (*CADENCES, "all"):
        waits = [now - slot.due for slot in slots if name in (slot.cadence, "all")]
        due, late = sum(wait >= 0 for wait in waits), sum(wait > _GRACE for wait in waits)
        share = f"{100 * (len(waits) - late) // len(waits)}%" if waits else "-"
        longest = str(timedelta(seconds=int(max(waits)))) if due else "-"
        table.append([name, f"{len(waits):,}", f"{due:,}", f"{late:,}", share, longest])
    return table
