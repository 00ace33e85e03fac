"""Reading iCalendar's events and tasks as todos. `calendar_export` writes them."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from heapq import merge
from typing import Any
from zoneinfo import ZoneInfo

from selfmod.errors import MissingExtra, SelfmodError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, Value
from selfmod.tables.input_file import InputFile
from selfmod.tables.json_format import cell_text, nested_in
from selfmod.tables.personal.calendar_export import events_of
from selfmod.tables.personal.content_lines import component_text
from selfmod.tables.personal.details import FoundRecord, Mentions, Placement, note_bookkeeping
from selfmod.tables.personal.recurrence import RepeatRule
from selfmod.tables.personal.todos import MORNING, TODO, add_done, add_due, add_hour, day_of
from selfmod.tables.reading import Reading
from selfmod.tables.table import Cell, Destination, Remarks, Table, quoted, require_few_enough
from selfmod.text import one_line, shorten
from selfmod.timing import machine_zone, real_clock, wall_clock

MOST_OCCURRENCES = 60  # of one repeat that become a todo each
_YEARS_AHEAD = 2
_TIMES = {"DTSTART", "DTEND", "DUE", "DURATION", "COMPLETED", "RECURRENCE-ID", "RDATE", "EXDATE"}
_READ = {"SUMMARY", "STATUS", "RRULE", *_TIMES}
_BOOKKEEPING = re.compile(
    r"UID|DTSTAMP|CREATED|LAST-MODIFIED|SEQUENCE|TRANSP|CLASS|COLOR|IMAGE|RELATED-TO|X-.*"
)
_LABELS = {
    "DESCRIPTION": "notes",
    "LOCATION": "place",
    "ATTENDEE": "with",
    "CATEGORIES": "tags",
    "URL": "link",
    "ATTACH": "attached",
    "X-GOOGLE-CONFERENCE": "call",
}


@dataclass(frozen=True)
class _Component:
    """A VEVENT or VTODO. `source` is icalendar's, and `start` is a task's due date."""

    source: Any
    title: str
    start: date | None
    length: timedelta

    @property
    def is_task(self) -> bool:
        return bool(self.source.name == "VTODO")

    @property
    def uid(self) -> str:
        return str(self.source.get("UID", ""))

    @property
    def zone(self) -> tzinfo | None:
        return getattr(self.start, "tzinfo", None)

    @property
    def first(self) -> date | None:
        """The start that the file gives, wherever a repeat has moved it since."""
        return getattr(self.source.get("DUE") or self.source.get("DTSTART"), "dt", None)

    def all(self, name: str) -> list[Any]:
        return _values(self.source, name)

    def says(self, when: object) -> str:
        """What the file says of one of its times, or of its rule, in the file's own zones."""
        texts = [list(map(_text, self.all(name))) for name in _LABELS]
        return f"{self.title} {self.first} {when} {self.length} {texts}"

    def wall(self, moment: date) -> datetime:
        """A time by its own zone's clock. A day stands for its own time of day on that day."""
        if not isinstance(moment, datetime):
            clock = self.start.time() if isinstance(self.start, datetime) else time()
            return datetime.combine(moment, clock)
        if not isinstance(self.start, datetime):
            return datetime.combine(moment, time())
        there = moment.astimezone(self.zone or machine_zone()) if moment.tzinfo else moment
        return there.replace(tzinfo=None)

    def moved_to(self, wall: datetime) -> "_Component":
        is_timed = isinstance(self.start, datetime)
        return replace(self, start=wall.replace(tzinfo=self.zone) if is_timed else wall.date())


def read_calendar(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks
) -> Generator[Progress, None, Table]:
    """A row for each event and task, and for some repeats a row for each time to come."""
    yield Progress("Reading")
    placement = Placement(TODO, into, reading)
    reader = _CalendarReader(placement, into)
    components = list(_components(component_text(file, "VCALENDAR", remarks), reader.mentions))
    own, components = _exported_from(into, components)
    for component in components:
        if "RECURRENCE-ID" in component.source:
            reader.replaced[component.uid].append(component.source["RECURRENCE-ID"].dt)
    todos: list[FoundRecord] = []
    for at, component in enumerate(components):
        if at % 200 == 0:
            require_few_enough(len(todos))
            yield Progress("Reading", at, len(components))
        try:
            todos += reader.todos(component)
        except (ValueError, OverflowError) as error:
            raise SelfmodError(f"{quoted(component.title)} has a faulty time: {error}.") from error
    reader.mentions.tell(remarks)
    note_bookkeeping(reader.left_out, remarks)
    table = placement.table(todos, incidental=("remind", "done"))
    blank = [""] * len(own)
    references = [*table.references, *blank] if table.references else ()
    sources = [*table.sources, *blank]
    return replace(table, rows=table.rows + own, references=references, sources=sources)


def _components(text: str, mentions: Mentions) -> Iterator[_Component]:
    try:
        from icalendar import Calendar
    except ImportError as error:
        raise MissingExtra("Reading iCalendar", "files") from error

    try:
        # As bytes, since the library takes some text for the name of a file.
        calendars = Calendar.from_ical(text.strip().encode(), multiple=True) if text.strip() else []
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SelfmodError(f"It is not iCalendar: {shorten(str(error), 200)}") from error
    for source in (part for calendar in calendars for part in calendar.subcomponents):
        title = one_line(" ".join(map(str, _values(source, "SUMMARY")))) or "(no title)"
        if source.name in ("VEVENT", "VTODO"):
            yield _component(source, title)
        elif source.name != "VTIMEZONE":
            mentions.add("Left out {} that is no event or task", "entry", f"{source.name} {title}")


def _component(source: Any, title: str) -> _Component:
    for name, cause in source.errors:
        if name is None or name in _TIMES or name == "RRULE":
            raise SelfmodError(f"{quoted(title)} has a faulty {name or 'line'}: {cause}")
    times = {}
    for name in _TIMES.intersection(source) - {"RDATE", "EXDATE"}:
        times[name] = getattr(source[name], "dt", None)
        if not isinstance(times[name], timedelta if name == "DURATION" else date):
            raise SelfmodError(f"{quoted(title)} has a faulty {name}, or more than one.")
    start, end = times.get("DTSTART"), times.get("DTEND")
    length = times.get("DURATION") or timedelta()
    if start and str(source.get("X-MICROSOFT-CDO-ALLDAYEVENT")).upper() == "TRUE":
        start, end = _whole_day(start), end and _whole_day(end)
    if source.name == "VTODO":
        due = times.get("DUE") or (start + length if start and length else None)
        return _Component(source, title, due or (start if "RRULE" in source else None), timedelta())
    if isinstance(start, datetime) and isinstance(end, datetime):
        length = end.astimezone(UTC) - start.astimezone(UTC)
    elif start and end:
        length = day_of(end) - day_of(start)
    return _Component(source, title, start, max(length, timedelta()))


def _whole_day(midnight: date) -> date:
    """The day that starts then. Outlook may write a midnight in another zone than its own."""
    return day_of(midnight + timedelta(hours=12))


def _exported_from(
    into: Destination, components: list[_Component]
) -> tuple[list[Cell], list[_Component]]:
    """The collection's own records whose export is in the file, and the file's other components.

    An event says less than its record, so reading it would give another one.
    """
    is_records = into.kind != "dict" and all(item.kind in MAPPINGS for item in into.items)
    if not (is_records and any(part.uid.endswith("@selfmod") for part in components)):
        return [], components
    exported = events_of(into.name, Value.list_of(into.items), Mentions(), takes_done=True)
    events = {event.uid: event for event in exported}
    own, others = {}, []
    for component in components:
        event = events.get(component.uid)
        is_repeat = "RRULE" in component.source
        if event and event.is_same(component.title, component.start, is_repeat):
            own[event.at] = nested_in(cell_text(into.items[event.at]))
        else:
            others.append(component)
    return list(own.values()), others


class _CalendarReader:
    """Turns one file's components into todos, in this computer's time."""

    def __init__(self, placement: Placement, into: Destination) -> None:
        self._placement, self._into, self._zone = placement, into, machine_zone()
        self._now = real_clock()
        self._today = wall_clock(self._now, self._zone).date()
        self.mentions, self.left_out = Mentions(), set[str]()
        self.replaced = defaultdict[str, list[date]](list)  # by UID, the times that were changed

    def todos(self, component: _Component) -> list[FoundRecord]:
        if str(component.source.get("STATUS", "")).upper() == "CANCELLED":
            self.mentions.add("Left out {} marked as cancelled", "event", component.title)
            return []
        if component.start and (component.all("RRULE") or component.all("RDATE")):
            return self._series(component, component.wall(component.start))
        return [self._single(component, "; ".join(map(_text, component.all("RRULE"))))]

    def _local(self, moment: date) -> date:
        if isinstance(moment, datetime) and moment.tzinfo:
            return wall_clock(moment, self._zone)
        return moment

    def _after(self, start: date, span: timedelta) -> date:
        """The local time that is so much later."""
        if isinstance(start, datetime) and start.tzinfo:
            start = start.astimezone(UTC)
        return self._local(start + span)

    def _last_day(self, component: _Component, start: date) -> date:
        """An event's end is not part of it."""
        tick = timedelta(seconds=1) if isinstance(start, datetime) else timedelta(1)
        return day_of(self._after(start, max(component.length - tick, timedelta())))

    def _single(self, component: _Component, repeat: str = "") -> FoundRecord:
        source, start = component.source, component.start
        todo = FoundRecord(component.title, reference=component.uid, source=component.says(start))
        done = None
        if start:
            end, last = self._after(start, component.length), self._last_day(component, start)
            add_due(todo, self._local(start), self._placement, end)
            if isinstance(end, datetime) and end.date() > day_of(self._local(start)):
                todo.add("until", f"{end:%Y-%m-%d %H:%M}")
            elif last > day_of(self._local(start)):
                todo.add("until", last.isoformat())
            if last < self._today and not component.is_task and self._placement.column("done"):
                self.mentions.add("Marked {} in the past as done", "event", component.title)
                done = last
        if _is_completed(component):
            stated = self._local(source["COMPLETED"].dt) if "COMPLETED" in source else None
            done = day_of(stated) if stated else min(day_of(start or self._today), self._today)
        if component.is_task and "DTSTART" in source and source["DTSTART"].dt != start:
            todo.add("not before", "" if repeat else str(self._local(source["DTSTART"].dt))[:16])
        add_done(todo, done, self._placement)
        now = wall_clock(self._now, self._zone)
        alarms = [] if done else self._alarms(component)
        if coming := [alarm for alarm in alarms if alarm > now]:
            todo.implied["remind"] = f"{coming[0]:%Y-%m-%d %H:%M}"
        if coming and not self._placement.column("remind"):
            self.mentions.add("No field `remind` takes the alarms of {}", "event", component.title)
        elif len(alarms) > len(coming[:1]):
            sentence = "Left out alarms that are past, or come after another, of {}"
            self.mentions.add(sentence, "event", component.title)
        todo.add("repeats", repeat)
        return self._described(todo, component)

    def _alarms(self, component: _Component) -> list[datetime]:
        """The local times of its alarms, in order."""
        alarms = set()
        for alarm in component.source.walk("VALARM"):
            trigger = alarm.get("TRIGGER")
            when = getattr(trigger, "dt", None)
            if isinstance(when, timedelta):
                is_from_end = trigger.params.get("RELATED", "").upper() == "END"
                start = component.start
                if component.is_task and not is_from_end and "RRULE" not in component.source:
                    start = getattr(component.source.get("DTSTART"), "dt", start)
                if start and not isinstance(start, datetime):
                    start = datetime.combine(start, time())
                when = start and self._after(start, when + component.length * is_from_end)
            elif "RRULE" in component.source and component.start != component.first:
                continue  # a fixed time is for the first of a repeat
            if isinstance(when, datetime) and str(alarm.get("ACTION", "")).upper() != "NONE":
                alarms.add(self._local(when))
        return sorted(alarm for alarm in alarms if isinstance(alarm, datetime))

    def _described(self, todo: FoundRecord, component: _Component) -> FoundRecord:
        """The todo, with whatever else the component says."""
        source = component.source
        written = source.get("DUE") or source.get("DTSTART")
        is_floating = isinstance(component.start, datetime) and not component.zone
        if is_floating and (unknown := written.params.get("TZID")):
            todo.add("time zone", unknown)
            sentence = "Kept the time as it is written for {} in an unknown zone"
            self.mentions.add(sentence, "event", component.title)
        if "RANGE" in getattr(source.get("RECURRENCE-ID"), "params", ()):
            todo.add("changed", "this time and all later ones")
            sentence = "Only one time is moved of {} whose later times move too"
            self.mentions.add(sentence, "repeat", component.title)
        if str(source.get("STATUS", "")).upper() in ("TENTATIVE", "IN-PROCESS"):
            todo.add("status", str(source["STATUS"]).lower())
        for name in sorted(source, key=lambda name: (name != "LOCATION", name == "DESCRIPTION")):
            if name not in _LABELS and _BOOKKEEPING.fullmatch(name):
                self.left_out.add(name)
            elif name not in _READ:
                texts = [_text(value) for value in component.all(name)]
                if "" in texts and name == "ATTACH":
                    self.left_out.add(name)
                text = ", ".join(filter(None, texts))
                if (name, text) not in (("PRIORITY", "0"), ("PERCENT-COMPLETE", "0")):
                    todo.add(_LABELS.get(name, name.lower()), text)
        return todo

    def _series(self, component: _Component, start: datetime) -> list[FoundRecord]:
        """A repeat as one todo with repeating words, or as a todo for each time to come."""
        texts = [_text(rule) for rule in component.all("RRULE")]
        rule = RepeatRule(texts[0], start) if texts else None
        if _is_completed(component):
            return [self._single(component, "; ".join(texts))]
        skipped = {*_dates(component, "EXDATE"), *map(component.wall, self.replaced[component.uid])}
        try:
            last, coming = self._occurrences(component, start, rule, skipped)
            if texts[1:] or "EXRULE" in component.source:
                raise ValueError("it has several rules")
        except ValueError:
            sentence = "Kept only the first time of {}, with its rule in the text"
            self.mentions.add(sentence, "repeat", component.title)
            return [self._single(component, "; ".join(texts))]
        is_long = len(coming) > MOST_OCCURRENCES or (rule and not rule.ends)
        is_held = rule and self._is_held_as_words(component, rule)
        if rule and (is_long or is_held):
            extras = [wall for wall in _extras(component, rule) if wall not in skipped]
            wall = next((wall for wall in coming if wall not in extras), last if is_held else None)
            if wall and (todo := self._repeating(component, wall, rule, skipped)):
                others = map(component.moved_to, extras)
                return [todo, *(self._single(one) for one in others if not self._is_over(one))]
        if component.is_task and start not in (*skipped, *coming):
            coming.insert(0, start)  # it is overdue
        if len(coming) > MOST_OCCURRENCES:
            near = [wall for wall in coming[1:] if wall.year <= self._today.year + _YEARS_AHEAD]
            coming = [coming[0], *near][:MOST_OCCURRENCES]
            sentence = "No `remind` can hold {}, so only the next times are kept"
            self.mentions.add(sentence, "repeat", f"{component.title}, to {coming[-1].date()}")
        elif coming:
            self.mentions.add("Made a row for each time to come of {}", "repeat", component.title)
        elif last:
            self.mentions.add("Kept the last time of {} that ended", "repeat", component.title)
        else:
            self.mentions.add("Left out {} with no time left in it", "repeat", component.title)
        described = f"{self._in_prose(rule)} {_span(rule)}" if rule else ""
        walls = coming or ([last] if last else [])
        return [self._single(component.moved_to(wall), described) for wall in walls]

    def _is_held_as_words(self, component: _Component, rule: RepeatRule) -> bool:
        """Whether an import that saw more of its times to come has made it one todo."""
        span = f"repeats: {_span(rule)}"
        return any(span in text and component.title in text for text in self._held_repeats)

    @cached_property
    def _held_repeats(self) -> list[str]:
        return [text for text in map(cell_text, self._into.items) if "repeats: from " in text]

    def _in_prose(self, rule: RepeatRule) -> str:
        """Its days in words if those are exact, or else the rule as it is written."""
        if rule.in_words(MORNING, self._zone, rule.start.replace(tzinfo=self._zone)):
            return rule.days_in_words()
        return ";".join(f"{name}={part}" for name, part in rule.parts.items())

    def _occurrences(
        self,
        component: _Component,
        start: datetime,
        rule: RepeatRule | None,
        skipped: set[datetime],
    ) -> tuple[datetime | None, list[datetime]]:
        """The last time that is over, and those to come: at most one more than can be kept."""
        until = None
        if rule and "UNTIL" in rule.parts:
            until = component.wall(component.all("RRULE")[0]["UNTIL"][0])
        runs = merge(sorted([start, *_dates(component, "RDATE")]), rule.runs(until) if rule else ())
        last, coming = None, list[datetime]()
        long_ago = self._today - component.length - timedelta(2)
        for wall in runs:
            if wall in skipped or wall in coming[-1:]:
                continue
            if wall.date() < long_ago or self._is_over(component.moved_to(wall)):
                last = wall
            elif len(coming) > MOST_OCCURRENCES:
                break
            else:
                coming.append(wall)
        return last, coming

    def _is_over(self, component: _Component) -> bool:
        return bool(component.start and self._last_day(component, component.start) < self._today)

    def _repeating(
        self, component: _Component, wall: datetime, rule: RepeatRule, skipped: set[datetime]
    ) -> FoundRecord | None:
        """The todo that repeats, whose next time is `wall`. None if no words say it."""
        component, zone = component.moved_to(wall), self._zone_for(component)
        if zone is None:
            return None
        is_timed = isinstance(component.start, datetime)
        clock, alarms = wall.time() if is_timed else MORNING, self._alarms(component)
        if is_timed:
            alarms = [component.wall(alarm.replace(tzinfo=self._zone)) for alarm in alarms]
        same_day = [alarm.time() for alarm in alarms if alarm.date() == wall.date()]
        words = rule.in_words(min(same_day, default=clock).replace(second=0), zone, self._now)
        takes_words = "str" in (self._placement.kinds("remind") or {"str"})
        needs_day = self._placement.kinds("due") and not self._placement.column("remind")
        if not (words and takes_words) or needs_day:
            return None
        says = component.says(rule.parts)
        todo = FoundRecord(component.title, reference=component.uid, source=says)
        if is_timed:
            add_hour(todo, wall, wall + component.length, zone.key * (zone is not self._zone))
        if component.length > timedelta(1):
            todo.add("lasts", str(component.length).removesuffix(", 0:00:00"))
        if component.is_task and component.first:
            todo.add("due", day_of(self._local(component.first)).isoformat())
        todo.add("remind", words)
        add_done(todo, None, self._placement)
        if not alarms:
            sentence = "Only a reminder can repeat, so there is one for {} with no alarm"
            self.mentions.add(sentence, "event", component.title)
        elif len(alarms) > len(same_day[:1]):
            sentence = "A repeat reminds once, on its own day, so other alarms are left out of {}"
            self.mentions.add(sentence, "event", component.title)
        if rule.ends:
            todo.add("repeats", _span(rule))
            sentence = "The end of {} is only in the text, so it reminds until you stop it"
            self.mentions.add(sentence, "repeat", component.title)
        for day in sorted(other.date() for other in skipped if other.date() >= self._today):
            sentence = "A repeat cannot skip a day, so it still reminds on {} cancelled or moved"
            self.mentions.add(sentence, "day", f"{component.title} on {day}")
        return self._described(todo, component)

    def _zone_for(self, component: _Component) -> ZoneInfo | None:
        """The zone that its repeat follows: the local one if their clocks agree all year."""
        zone = component.zone
        days = (self._now + timedelta(days) for days in range(0, 371, 7))
        if not zone or all(
            day.astimezone(zone).utcoffset() == day.astimezone(self._zone).utcoffset()
            for day in days
        ):
            return self._zone
        return zone if isinstance(zone, ZoneInfo) and zone.key else None


def _values(source: Any, name: str) -> list[Any]:
    found = source.get(name, [])
    return found if isinstance(found, list) else [found]


def _is_completed(component: _Component) -> bool:
    status = str(component.source.get("STATUS", "")).upper()
    return status == "COMPLETED" or (not status and "COMPLETED" in component.source)


def _dates(component: _Component, name: str) -> list[datetime]:
    """The times in its EXDATE or RDATE lines, by its own clock. Of a period, that is the start."""
    moments = (value.dt for line in component.all(name) for value in line.dts)
    return [component.wall(when[0] if isinstance(when, tuple) else when) for when in moments]


def _extras(component: _Component, rule: RepeatRule) -> list[datetime]:
    """Its times that the rule does not give: RDATEs, and a start on another day."""
    listed = {rule.start, *_dates(component, "RDATE")}
    return sorted(listed.difference(rule.runs(max(listed))))


def _span(rule: RepeatRule) -> str:
    since = f"from {rule.start.date()}"
    if until := rule.parts.get("UNTIL"):
        return f"{since} until {until[:4]}-{until[4:6]}-{until[6:8]}"
    return f"{since}, {rule.parts['COUNT']} times" if rule.ends else since


def _text(value: Any) -> str:
    """A property's value as a person would read it. Empty for an attached file's bytes."""
    parameters = getattr(value, "params", {})
    if str(parameters.get("ENCODING", "")).upper() == "BASE64":
        return ""
    if not isinstance(value, str) and hasattr(value, "cats"):  # a faulty value is a str
        return ", ".join(map(str, value.cats))
    written = value if isinstance(value, str | int) else value.to_ical()
    text = re.sub(r"(?i)^mailto:", "", written.decode() if type(written) is bytes else str(written))
    name = parameters.get("CN", text)
    return text if name == text else f"{name} <{text}>"
