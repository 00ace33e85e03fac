"""When each item is next reviewed, and the README's table that shows whether the sweep keeps up."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from itertools import zip_longest

from selfmod.storage import replace_file
from selfmod.sweep.audit import Audit
from selfmod.sweep.journal import Journal
from selfmod.sweep.records import Head, moment_of, seconds_of, text_of
from selfmod.sweep.review import spending
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, inert, one_line

# PART: When each item is next reviewed, and in what order.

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


# PART: The table in a sweep's README that shows whether it keeps to its schedule.

_START, _END = "<!-- status: selfmod rewrites this -->", "<!-- end of status -->"
_GRACE = 900  # seconds for which an item may be due without being late


def rows(slots: list[Slot], now: float) -> list[list[str]]:
    table = [["Cadence", "Items", "Due", "Late", "On schedule", "Longest wait"]]
    for name in (*CADENCES, "all"):
        waits = [now - each.due for each in slots if name in (each.cadence, "all")]
        due, late = sum(each >= 0 for each in waits), sum(each > _GRACE for each in waits)
        share = f"{100 * (len(waits) - late) // len(waits)}%" if waits else "-"
        longest = str(timedelta(seconds=int(max(waits)))) if due else "-"
        table.append([name, f"{len(waits):,}", f"{due:,}", f"{late:,}", share, longest])
    return table


def write(sweep: Sweep, slots: list[Slot], now: float, troubles: list[str]) -> None:
    header, *table = rows(slots, now)
    late = table[-1][3]
    verdict = "keeping to its schedule" if late == "0" else f"behind its schedule, with {late} late"
    closes, spent = Journal(sweep.root).closes_in_a_day(), sum(spending(sweep.state).values())
    said = (html.escape(inert(one_line(sweep.tokens.scrub(each)))) for each in troubles if each)
    lines = [
        f"At {moment_of(now)} the sweep is {'in trouble' if any(troubles) else verdict}.",
        f"In 24 hours it closed {count(closes, 'item')} and spent ${spent:.2f} at known prices.",
        "",
        *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *table)),
        *(f"\n    {each}" for each in said),
    ]
    block, path = "\n".join([_START, *lines, _END]), sweep.root / "README.md"
    text = text_of(path) if path.exists() else ""
    before, *after = re.split(f"(?s){_START}.*?{_END}", text, maxsplit=1)
    text = f"{before}{block}{after[0]}" if after else f"{text}\n{block}\n"
    replace_file(path, text.encode())
