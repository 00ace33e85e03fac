"""Writing a collection's dated items as iCalendar events. Phones' calendars ignore VTODO."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from selfmod.errors import MissingExtra, SetupError
from selfmod.source.values import MAPPINGS, SEQUENCES, Value
from selfmod.tables.dates import time_in
from selfmod.tables.json_format import cell_text, key_text
from selfmod.tables.personal.details import Mentions, title_and_rest
from selfmod.tables.personal.recurrence import rule_for
from selfmod.tables.personal.todos import MORNING, TODO, day_of, hour_in
from selfmod.tables.table import first_matching
from selfmod.text import inert, one_line
from selfmod.timing import machine_zone, moment_of, real_clock, wall_clock

_USUAL_LENGTH = timedelta(hours=1)
_BIRTHDAYS = "birthday bday birth_date date_of_birth dob born anniversary"
_NOT_DONE = "false", "no", "n", "0"
_ZONE_YEARS = 30  # for which a zone's changes of clock are written out


@dataclass(frozen=True)
class CalendarEvent:
    """An event to write. `start` is a day, or a time with its zone."""

    summary: str
    start: date
    length: timedelta
    description: str = ""
    rule: str = ""
    alarm: timedelta | None = None  # from the start
    uid: str = ""
    at: int = 0  # the index of its item

    def is_same(self, summary: str, start: date | None, repeats: bool) -> bool:
        """Whether an event with its UID is unchanged. A repeat's first day moves with time."""
        if one_line(self.summary) != summary or repeats != bool(self.rule):
            return False
        return str(start)[10:19] == str(self.start)[10:19] if repeats else start == self.start


def write_calendar(name: str, collection: Value) -> Iterator[str]:
    """A calendar with an event for each item that has a date and is not done."""
    try:
        from icalendar import Calendar, Timezone
    except ImportError as error:
        raise MissingExtra("Writing iCalendar", "files") from error

    events, now = events_of(name, collection, Mentions()), real_clock()
    if not events:
        raise SetupError(f"`{name}` has nothing for a calendar: no item has a date and is open.")
    calendar = Calendar()
    calendar.add("prodid", "-//selfmod//EN")
    calendar.add("version", "2.0")
    zones = {getattr(event.start, "tzinfo", None) for event in events if event.rule}
    for zone in sorted(filter(None, zones), key=str):
        span = date(now.year - 1, 1, 1), date(now.year + _ZONE_YEARS, 1, 1)
        calendar.add_component(Timezone.from_tzinfo(zone, str(zone), *span))
    opening, ending, _ = calendar.to_ical().decode().rpartition("END:VCALENDAR\r\n")
    yield opening
    for event in events:
        yield _component(event, now).to_ical().decode()
    yield ending


def calendar_contents(name: str, collection: Value) -> tuple[int, list[str]]:
    """How many of the items a calendar holds, and sentences on those that it does not."""
    mentions = Mentions()
    return len({event.at for event in events_of(name, collection, mentions)}), mentions.sentences()


def _component(event: CalendarEvent, now: datetime) -> Any:
    from icalendar import Alarm, Event, vRecur

    start, component = event.start, Event()
    if isinstance(start, datetime) and not event.rule:
        start = start.astimezone(UTC)
    component.add("uid", event.uid)
    component.add("dtstamp", now)
    component.add("summary", event.summary)
    component.add("dtstart", start)
    component.add("dtend", start + event.length)
    if event.description:
        component.add("description", event.description)
    if event.rule:
        component.add("rrule", vRecur.from_ical(event.rule))
    if event.alarm is not None:
        alarm = Alarm()
        alarm.add("action", "DISPLAY")
        alarm.add("description", event.summary)
        alarm.add("trigger", event.alarm)
        component.add_component(alarm)
    return component


def events_of(
    name: str, collection: Value, mentions: Mentions, takes_done: bool = False
) -> list[CalendarEvent]:
    """The collection's events. Whatever gives none is mentioned."""
    events: list[CalendarEvent] = []
    seen = Counter[str]()
    for at, item in enumerate(collection.items):
        key = collection.key_at(at)
        record = _DatedRecord(name, item, key and key_text(collection, key))
        # The first with a title goes by that alone, so that its event moves when its date does.
        identity = record.title + f"\n{record.due}" * bool(seen[record.title])
        seen[identity] += 1
        if record.is_done and not takes_done:
            mentions.add("Left out {} marked as done", "item", record.title)
            continue
        for event in record.events(mentions):
            text = f"{name}\n{identity}\n{seen[identity]}\n{bool(event.rule)}"
            uid = hashlib.sha256(text.encode()).hexdigest()[:32]
            events.append(replace(event, uid=f"{uid}@selfmod", at=at))
    return events


class _DatedRecord:
    """An item of any shape, as what it is, when it is, and the rest."""

    def __init__(self, name: str, item: Value, key: str | None) -> None:
        fields = {name.removesuffix("s"): item}
        if item.kind in MAPPINGS:
            fields = {key_text(item, field): value for field, value in item.entries().items()}
        elif item.kind in SEQUENCES and not _month_and_day(item):
            fields = {str(number): value for number, value in enumerate(item.items, 1)}
        self._fields = fields if key is None else {"key": Value("str", key)} | fields
        done = self._take(f"done {TODO.synonyms['done']}")
        self.is_done = not (done.is_blank or done.text.lower() in _NOT_DONE)
        self._remind = self._take("remind")
        days = [field for field, value in self._fields.items() if _moment(value)]
        yearly = [field for field, value in self._fields.items() if _month_and_day(value)]
        self._yearly = _first(_BIRTHDAYS, [*yearly, *days])
        days = [field for field in days if field != self._yearly]
        declared = _first("due due_date deadline", self._fields)
        when = declared or _first(TODO.synonyms["due"], days) or next(iter(days), "")
        self.due = _moment(self._fields.pop(when)) if when in days else None
        texts = [field for field, value in self._fields.items() if value.kind == "str"]
        texts = [field for field in texts if self._fields[field].text and field != self._yearly]
        titled = _first(f"what {TODO.synonyms['what']}", texts) or next(iter(texts), "")
        text = self._fields.pop(titled).text.strip() if titled else ""
        self.title, self._rest = title_and_rest(_writable(text or name))

    def _take(self, names: str) -> Value:
        return self._fields.pop(_first(names, self._fields), Value("None"))

    def events(self, mentions: Mentions) -> Iterator[CalendarEvent]:
        repeats = self._remind.kind == "str" and self._remind.text and not _moment(self._remind)
        series = self._series() if repeats else None
        if repeats and not series:
            sentence = "Left out {} that a calendar cannot repeat"
            mentions.add(sentence, "reminder", f"{self.title}: {self._remind.text}")
        single = self._birthday() if self._yearly and not series else self._single()
        if series and single and day_of(series.start) == day_of(single.start):
            single = None
        if not (single or repeats):
            mentions.add("Left out {} with no date", "item", self.title)
        yield from filter(None, (single, series))

    def _event(self, start: date) -> CalendarEvent:
        """The event that starts then, with the item's other fields as its description."""
        texts = ((field, cell_text(value)) for field, value in self._fields.items())
        lines = [self._rest, *(f"{field}: {text}" for field, text in texts if text.strip("[]{}"))]
        description = _writable("\n".join(lines).strip())
        return CalendarEvent(self.title, start, self._length(start), description)

    def _length(self, start: date) -> timedelta:
        """How long it lasts: to an end that its text gives, as an import writes one."""
        written = re.match(r"until: ([-\d :]+)", self._rest)
        until = _moment(Value("str", written[1])) if written else None
        if not isinstance(start, datetime):
            return timedelta(1) + (max(day_of(until), start) - start if until else timedelta())
        if isinstance(until, datetime) and (end := _zoned(until, time())) > start:
            return end.astimezone(UTC) - start.astimezone(UTC)
        hour = hour_in(self.title)
        ends = re.match(r"ends: (\d\d:\d\d)", self._rest)
        if (
            hour
            and hour.start == start.time()
            and (clock := time_in(ends[1]) if ends else hour.end)
        ):
            return (datetime.combine(start, clock, start.tzinfo) - start) % timedelta(1)
        return _USUAL_LENGTH

    def _single(self) -> CalendarEvent | None:
        remind = _moment(self._remind)
        start = self.due or remind
        if start is None:
            return None
        hour = hour_in(self.title)
        if hour and not hour.has_zone:
            if not isinstance(start, datetime):
                start = datetime.combine(start, hour.start)
            elif not self.due:  # an hour before the reminder's must be on some other day
                start = datetime.combine(start, max(hour.start, start.time()), start.tzinfo)
        event = self._event(_zoned(start, time()) if isinstance(start, datetime) else start)
        if remind is None:
            return event
        alarm, begins = _zoned(remind, MORNING), _zoned(start, time())
        return replace(event, alarm=alarm.astimezone(UTC) - begins.astimezone(UTC))

    def _series(self) -> CalendarEvent | None:
        from selfmod.when import read_repeat

        now = real_clock()
        try:
            timing = read_repeat(self._remind.text, now)
        except SetupError:
            return None
        midnight = datetime.combine(wall_clock(now, timing.zone), time())
        first = timing.next_after(moment_of(midnight, timing.zone) - timedelta(seconds=1))
        rule = rule_for(timing, first)
        if rule is None:
            return None
        start = alarm = first.astimezone(timing.zone)
        hour = hour_in(self.title)
        is_its_zone = hour and (not hour.has_zone or timing.zone.key in self.title)
        if hour and is_its_zone and hour.start >= alarm.time():
            start = datetime.combine(alarm, hour.start, timing.zone)
        return replace(self._event(start), rule=rule, alarm=alarm - start)

    def _birthday(self) -> CalendarEvent:
        """The yearly event. It tells nothing else of the person, since calendars get shared."""
        value, born = self._fields[self._yearly], self._take("born")
        day = _moment(value) or _month_and_day(value)
        assert day is not None
        with suppress(ValueError):
            day = day.replace(year=int(born.text)) if born.kind == "int" else day
        rule = "FREQ=YEARLY" + ";BYMONTH=2;BYMONTHDAY=-1" * ((day.month, day.day) == (2, 29))
        occasion = "Anniversary" if self._yearly == "anniversary" else "Birthday"
        return CalendarEvent(f"{occasion}: {self.title}", day_of(day), timedelta(1), rule=rule)


def _first(names: str, fields: Collection[str]) -> str:
    """The field with the earliest of these names, or ""."""
    return first_matching(names.split(), fields)


def _moment(value: Value) -> date | None:
    """The date or datetime that a value is, or spells in ISO form."""
    if value.kind not in ("date", "datetime", "str") or value.text[4:5] != "-":
        return None
    text = value.text.strip() if value.kind == "str" else value.text.partition(" ")[0]
    with suppress(ValueError):
        moment = date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        return moment if 1 < moment.year < 9999 else None
    return None


def _month_and_day(value: Value) -> date | None:
    """The day in a leap year for a pair such as (3, 22)."""
    if [part.kind for part in value.items] == ["int", "int"] and value.kind in SEQUENCES:
        with suppress(ValueError, OverflowError):
            return date(2000, *(int(part.text) for part in value.items))
    return None


def _zoned(moment: date, clock: time) -> datetime:
    """A moment with its zone, or else this computer's. A day stands for `clock` on it."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, clock)
    return moment if moment.tzinfo else moment.replace(tzinfo=machine_zone())


def _writable(text: str) -> str:
    """The text without control characters, which iCalendar has no way to hold."""
    return inert(re.sub(r"\r\n?", "\n", text))
