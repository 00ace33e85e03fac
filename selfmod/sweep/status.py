"""The table in a sweep's README that shows whether it keeps to its schedule."""

import html
import re
from datetime import timedelta

from selfmod.storage import replace_file
from selfmod.sweep.budget import spending
from selfmod.sweep.journal import Journal
from selfmod.sweep.records import moment_of
from selfmod.sweep.schedule import CADENCES, Slot
from selfmod.sweep.settings import text_of
from selfmod.sweep.sweep import Sweep
from selfmod.text import count, inert, one_line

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
    closes, spent = Journal(sweep.root).closes_in_a_day(), sum(spending(sweep.records).values())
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
