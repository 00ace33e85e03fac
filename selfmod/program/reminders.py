"""Reading reminders from a program's data, and checking those that a proposal sets.

A record at any depth reminds if it has a field `remind`:

    todos = [{"what": "call the dentist", "remind": datetime(2027, 1, 3, 9, 0), "done": False}]
    bills = {"rent": Bill(amount=900, remind="every month on the 1st at 9")}
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, cached_property
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from selfmod.errors import SetupError
from selfmod.program.version import LoadedVersion
from selfmod.source.diff.facts import shared_ends
from selfmod.source.syntax import parsing
from selfmod.source.values import Value, show
from selfmod.text import one_line, shorten
from selfmod.timing import Timing, machine_zone, moment_of, wall_clock
from selfmod.turn.reminders import NewReminder, time_in_words

REMIND, DUE, DONE = "remind", "due", "done"
_NONE, _REMIND = Value("None", "None"), Value("str", REMIND)
_ITEMS = attrgetter("items")
_MORNING = time(9)
_LONGEST_TEXT = 1_000
_MESSAGE_FIELDS = "what", "text", "title", "task", "todo", "message", "description", "note"
_TIME_TYPES = "datetime", "date", "str", "object", "Any"
_NOT_DONE = "false", "no", "n", "0"  # as an imported table may have it
_FORMS = (
    'Give a datetime, as from when("tomorrow at 9"), or repeating words such as '
    '"every monday at 9", or None.'
)


class DataRecord(NamedTuple):
    """A dict or dataclass in a program's data. `trail` names what it stands in, outermost first."""

    value: Value
    trail: tuple[str, ...]
    remind: Value  # None as a value, if it has none or only empty text

    @classmethod
    def of(cls, value: Value, trail: tuple[str, ...] = ()) -> "DataRecord":
        remind = value.items[value.keys.index(_REMIND)] if _REMIND in value.keys else _NONE
        return cls(value, trail, _NONE if remind.kind == "str" and remind.is_blank else remind)

    def field(self, name: str) -> Value | None:
        key, keys = _key(name), self.value.keys
        return self.value.items[keys.index(key)] if key in keys else None

    @property
    def has_time(self) -> bool:
        return self.remind.kind != "None"

    @property
    def is_done(self) -> bool:
        done = self.field(DONE)
        return not (done is None or done.is_blank or done.text.lower() in _NOT_DONE)

    @property
    def text(self) -> str:
        """What its reminder says. A mere name, such as "Ann", gets that of its collection too."""
        words, is_message = _words_of(self.value)
        parts = [*self.trail[is_message:], words]
        return shorten(one_line(": ".join(filter(None, parts))), _LONGEST_TEXT)


class UnreadableTime(ValueError):
    """A value that gives no time. Its message says why, and what to write."""

    def __init__(self, message: str, is_about_time: bool = False) -> None:
        super().__init__(message)
        self.is_about_time = is_about_time  # and so cannot have another meaning


class TimeReader:
    """Reads the times in records, as they stand at `now` in this computer's zone."""

    def __init__(self, now: datetime) -> None:
        self.now = now.astimezone(UTC)
        self._repeats: dict[str, Timing] = {}

    @cached_property
    def zone(self) -> ZoneInfo:
        return machine_zone()

    def wall(self, moment: datetime) -> datetime:
        return wall_clock(moment, self.zone)

    def read(self, value: Value) -> datetime | Timing:
        """The moment that a `remind` names, or how it repeats. Raises UnreadableTime."""
        if written := written_time(value):
            return self.moment(written)
        if value.kind != "str":
            raise UnreadableTime(f"That is no time to remind at. {_FORMS}")
        if value.text not in self._repeats:
            self._repeats[value.text] = self._repeat(value.text)
        return self._repeats[value.text]

    def first(self, value: Value) -> datetime:
        """The moment that a `remind` names or, if it repeats, its next one."""
        when = self.read(value)
        return when if isinstance(when, datetime) else when.next_after(self.now)

    def moment(self, written: date) -> datetime:
        """A day means its morning."""
        if not isinstance(written, datetime):
            written = datetime.combine(written, _MORNING)
        if not 1900 < written.year < 9999:
            raise UnreadableTime(f"That year is out of reach. {_FORMS}", is_about_time=True)
        return written.astimezone(UTC) if written.tzinfo else moment_of(written, self.zone)

    def _repeat(self, words: str) -> Timing:
        from selfmod.when import AmbiguousTime, read_repeat, read_when

        try:
            return read_repeat(words, self.now)
        except SetupError as error:
            cause = str(error)
        try:
            read_when(words, self.now)
        except SetupError as error:
            raise UnreadableTime(cause, isinstance(error, AmbiguousTime)) from error
        raise UnreadableTime(cause, is_about_time=True)


def written_time(value: Value) -> date | None:
    """The date or datetime that a value is, or that it spells as in "2027-01-03 09:00"."""
    is_spelt = value.kind == "str" and value.text[4:5] == "-"
    if not (is_spelt or value.kind in ("date", "datetime")):
        return None
    text = value.text.strip() if is_spelt else value.text.partition(" ")[0]
    with suppress(ValueError):
        return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
    return None


def records_with(field: str, version: LoadedVersion) -> Iterator[DataRecord]:
    """The version's records that have this field, at any depth."""
    for name, value in version.data.items():
        if _may_have(field, name, version):
            yield from _records(_key(field), value, (name,))


def timed_records(version: LoadedVersion) -> list[DataRecord]:
    """The records whose `remind` is not None, whether or not they are done."""
    return [record for record in records_with(REMIND, version) if record.has_time]


def new_reminders(old: LoadedVersion, new: LoadedVersion, now: datetime) -> tuple[NewReminder, ...]:
    """The reminders that `new` has and `old` had not. One with other wording is not new."""
    before, after = _differing(old, new)
    reader, found = TimeReader(now), []
    try:
        present = reader.wall(reader.now) if after else now
    except SetupError:  # the zone has no name, which must not stop a sync or an undo
        return ()
    for record in _surplus(_open(after), _open(before)):
        repeat = "" if written_time(record.remind) else record.remind.text
        try:
            first = reader.wall(reader.first(record.remind))
        except UnreadableTime as error:
            if not error.is_about_time and _has_another_meaning(record, old, reader):
                continue
            first = None
        found.append(NewReminder(record.text, first, repeat, present))
    return tuple(sorted(found, key=lambda reminder: not reminder.is_coming))


def reminder_faults(old: LoadedVersion, new: LoadedVersion, now: datetime) -> list[str]:
    """A sentence for each of the first few new values of `remind` that are unreadable or past."""
    before, after = _differing(old, new)
    reader, faults = TimeReader(now), list[str]()
    excused = set()
    for record in _surplus(_open(after), before):
        lead = f"`remind` is {shorten(show(record.remind), 60)} for {shorten(record.text, 40)!r}."
        try:
            first = reader.first(record.remind)
        except UnreadableTime as error:
            kind = record.trail[0], record.remind.kind
            if not error.is_about_time and (
                kind in excused or _has_another_meaning(record, old, reader)
            ):
                excused.add(kind)
            else:
                faults.append(f"{lead} {error}")
        else:
            if first <= reader.now - timedelta(minutes=1):
                present = time_in_words(reader.wall(reader.now), None).removeprefix("on ")
                cure = "Give a later time, or ask the user."
                if written_time(record.remind) == reader.wall(reader.now).date():
                    cure = 'A day means 09:00, so give when("later today").'
                faults.append(f"{lead} That is past: it is now {present}. {cure}")
        if len(faults) == 3:
            break
    return faults


def _has_another_meaning(record: DataRecord, old: LoadedVersion, reader: TimeReader) -> bool:
    """Whether the program was already using `remind` for something like this, and not for times."""
    name, kind = record.trail[0], record.remind.kind
    held = old.data.get(name, _NONE)
    is_entry = held.kind == "dict" and len(record.trail) == 1
    if is_entry and kind == "str" and _REMIND not in held.keys:
        return True  # one more entry of a table, such as a vocabulary
    for earlier in timed_records(old):
        if earlier.remind.kind == kind and (kind != "str" or earlier.trail[0] == name):
            try:
                reader.read(earlier.remind)
            except UnreadableTime as error:
                if not error.is_about_time:
                    return True
    return any(
        isinstance(member, ast.AnnAssign)
        and ast.unparse(member.target) == REMIND
        and parsing.mentioned([member.annotation]).isdisjoint(_TIME_TYPES)
        for statement in old.outline.of_kind("class")
        if statement.name == record.value.text
        for member in ast.iter_child_nodes(statement.node)
    )


def _open(records: Iterable[DataRecord]) -> list[DataRecord]:
    return [record for record in records if not record.is_done]


def _surplus(records: Sequence[DataRecord], earlier: Sequence[DataRecord]) -> list[DataRecord]:
    """The records that are left once each earlier one has been paired with one of its time."""
    same = Counter((record.remind, record.text) for record in earlier)
    others = []
    for record in records:
        if same[key := (record.remind, record.text)]:
            same[key] -= 1
        else:
            others.append(record)
    reworded = Counter(remind for remind, _ in same.elements())
    left = []
    for record in others:
        if reworded[record.remind]:
            reworded[record.remind] -= 1
        else:
            left.append(record)
    return left


def _differing(old: LoadedVersion, new: LoadedVersion) -> tuple[list[DataRecord], list[DataRecord]]:
    """Each version's records with a time, less those at the ends of a collection that both have."""
    sides: tuple[list[DataRecord], list[DataRecord]] = [], []
    for name in old.data | new.data:
        if not (_may_have(REMIND, name, old) or _may_have(REMIND, name, new)):
            continue
        values = old.data.get(name, _NONE), new.data.get(name, _NONE)
        is_record = any(_REMIND in value.keys for value in values)
        head, tail = (0, 0) if is_record else shared_ends(values[0].items, values[1].items)
        for side, value in zip(sides, values, strict=True):
            found = _records(_REMIND, value.without_ends(head, tail), (name,))
            side.extend(record for record in found if record.has_time)
    return sides


@cache
def _key(name: str) -> Value:
    return Value("str", name)


def _may_have(field: str, name: str, version: LoadedVersion) -> bool:
    """A search of the wire is far quicker than a walk."""
    if name in version.large:
        return version.large[name].may_have_key(field)
    wire = version.wires.get(name)
    return name in version.data if wire is None else f'"{field}"' in wire


def _records(field: Value, value: Value, trail: tuple[str, ...]) -> Iterator[DataRecord]:
    if field in value.keys:
        yield DataRecord.of(value, trail)
    if not any(map(_ITEMS, value.items)):
        return
    words = None
    for at, item in enumerate(value.items):
        if not item.items:
            continue
        inner = trail
        if value.keys:
            words = _words_of(value)[0] if words is None else words
            # In {"name": "kitchen", "tasks": [...]}, the name says enough.
            key = value.keys[at].text if item.keys or not words else ""
            inner = (*trail, *filter(None, (words, key)))
        yield from _records(field, item, inner)


def _words_of(record: Value) -> tuple[str, bool]:
    """What a person would call a record, and whether that is a message and not only a name."""
    texts = {
        key.text.lower(): item.text
        for key, item in zip(record.keys, record.items, strict=True)
        if item.kind == "str" and item.text.strip() and key.text not in (REMIND, DUE, DONE, "id")
    }
    message = next((texts[name] for name in _MESSAGE_FIELDS if name in texts), "")
    if message:
        return ": ".join(filter(None, (texts.get("name"), message))), True
    return texts.get("name") or next(iter(texts.values()), ""), False
