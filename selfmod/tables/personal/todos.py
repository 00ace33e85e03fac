"""What calendars and task managers share: a todo's fields, and the hour that its text holds."""

import re
from datetime import date, datetime, time
from typing import NamedTuple

from selfmod.tables.personal.details import FoundRecord, Placement, RecordKind

TODO = RecordKind(
    title="what",
    text="notes",
    synonyms={
        "what": "title task todo summary subject text name event item description",
        "notes": "note description details comment",
        "due": "due_date deadline when start day date starts on",
        "remind": "reminder",
        "done": "completed finished is_done complete",
        "place": "location where",
        "tags": "labels categories",
        "time": "hour",
    },
    usual=("what", "due", "remind", "done"),
    keys=("due",),
)
MORNING = time(9)
_CLOCK = re.compile(
    r"(?<![\w:.,-])(?:[Aa]t )?(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d))?"
    r"(?: ?(?P<half>[aApP])\.?[mM]\b\.?)?(?:-(?P<end>(?:[01]\d|2[0-3]):[0-5]\d))?(?![\w:-])"
    r"(?P<zone> (?:UTC|[A-Z]{1,3}T|[A-Z][a-z]+/\w+)\b)?"
)


class WrittenHour(NamedTuple):
    """The time of an appointment, as its text gives it."""

    start: time
    end: time | None
    has_zone: bool


def hour_in(title: str) -> WrittenHour | None:
    """The one time that a title plainly names: "at 14:30" or "3pm", but not "at 7:30"."""
    if re.search(r"\b\d\d? (to|till|until|-) \d", title):  # the hour in "2 to 3pm" is the end
        return None
    hours = []
    for found in _CLOCK.finditer(title):
        hour = int(found["hour"])
        if found["half"] and 1 <= hour <= 12:
            hour = hour % 12 + 12 * (found["half"] in "pP")
        elif not re.match(r"(?i)at [012]\d:\d\d|[012]\d:\d[05]", found[0]) or hour > 23:
            continue
        end = time.fromisoformat(found["end"]) if found["end"] else None
        hours.append(WrittenHour(time(hour, int(found["minute"] or 0)), end, bool(found["zone"])))
    return hours[0] if len(hours) == 1 else None


def add_hour(todo: FoundRecord, start: datetime, end: date | None = None, zone: str = "") -> None:
    """Put the hour in the title, unless that says the same already."""
    is_short = isinstance(end, datetime) and end > start and end.date() == start.date()
    until = f"{end:%H:%M}" if is_short else ""
    written = hour_in(todo.title)
    if not (written and written.start == start.time()):
        todo.title += f" at {start:%H:%M}{until and '-'}{until} {zone}".rstrip()
    elif until not in todo.title:
        todo.add("ends", until)


def add_due(todo: FoundRecord, due: date, placement: Placement, end: date | None = None) -> None:
    """Add the day, and its hour wherever the collection has room for it."""
    if not isinstance(due, datetime):
        todo.add("due", due.isoformat())
    elif "datetime" in placement.kinds("due"):
        todo.add("due", f"{due:%Y-%m-%d %H:%M}")
        if isinstance(end, datetime) and end > due and end.date() == due.date():
            todo.add("end", f"{end:%Y-%m-%d %H:%M}")
    else:
        todo.add("due", due.date().isoformat())
        if placement.column("time"):
            todo.implied["time"] = f"{due:%H:%M}"
        add_hour(todo, due, end)


def add_done(todo: FoundRecord, day: date | None, placement: Placement) -> None:
    """Add the day on which it was done, or with None that it is open."""
    if "bool" in placement.kinds("done"):
        todo.implied["done"] = day is not None
    elif day and placement.column("done"):
        todo.add("done", day.isoformat())
    elif day:
        todo.add("done", "yes")


def day_of(moment: date) -> date:
    return moment.date() if isinstance(moment, datetime) else moment
