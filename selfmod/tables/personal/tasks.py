"""A task manager's table as todos: Todoist, TickTick, Asana, Trello, Outlook, Notion and others."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from selfmod.errors import MissingExtra, SetupError
from selfmod.tables.dates import moment_in, serial_moment, time_in
from selfmod.tables.personal.details import (
    ColumnDates,
    FoundRecord,
    Mentions,
    Placement,
    note_bookkeeping,
    text_rows,
)
from selfmod.tables.personal.recurrence import RepeatRule
from selfmod.tables.personal.todos import MORNING, TODO, add_done, add_due, day_of
from selfmod.tables.reading import Reading
from selfmod.tables.table import Destination, Remarks, Table, first_matching, loose_name, matching
from selfmod.text import one_line
from selfmod.timing import machine_zone, real_clock, wall_clock, zone_named

# The headings that each part of a task goes by, the likeliest first.
_HEADINGS = {
    "what": "what title task task_name card_name subject todo to_do content summary name item",
    "due": "due due_date due_on due_at date deadline when",
    "done": "done completed complete due_complete is_completed finished checked done? completed?",
    "done on": "completed_at completed_time date_completed completed_on completed_date "
    "completion_date",
    "status": "status state",
    "notes": "notes note description card_description content details",
    "remind": "remind reminder reminder_date",
    "remind at": "reminder_time",
    "reminds": "reminder_on/off",
    "repeat": "repeat repeats recurrence",
    "zone": "timezone",
    "all day": "is_all_day",
    "floating": "is_floating",
    "archived": "archived",
    "id": "task_id card_id id",
    "parent": "parent_id",
}
_BOOKKEEPING = re.compile(
    r"(list|board)id|(column)?order|viewmode|kind|ischecklist|datelang|indent|type|iscollapsed"
    r"|lastmodified|last(edited(time|by)|activitydate)|schedule\+priority|(vote|comment)count"
    r"|attachmentcount"
)
_LABELS = {"listname": "list", "foldername": "folder", "boardname": "board"}
_UNSET = {"", "0/0/00", "none", "0", "0%", "false", "normal", "0 hours", "0.000"}
_YES = {"yes", "y", "true", "1", "x", "✓", "✔", "✅", "[x]", "checked", "100%"}
_YES |= {"done", "completed", "complete", "finished", "closed", "resolved", "ja", "oui", "wahr"}
_NO = {"", "no", "n", "false", "0", "[ ]", "unchecked", "open", "todo", "to do", "not started", "-"}
_NO |= {"nein", "non", "falsch"}
_CANCELLED = {"cancelled", "canceled", "won't do", "abandoned"}
_TICKTICK_STATUS = {"0": "", "1": "done", "2": "done", "-1": "cancelled"}


def adapt_tasks(
    table: Table, into: Destination, reading: Reading, remarks: Remarks
) -> Table | None:
    """A table of tasks, for records that can be done or remind. None if it fits them as it is."""
    placement = Placement(TODO, into)
    if not (placement.has_title and (placement.column("done") or placement.column("remind"))):
        return None
    columns: dict[str, str] = {}
    for part, headings in _HEADINGS.items():
        free = [column for column in table.columns if column not in columns.values()]
        if found := first_matching(headings.split(), free):
            columns[part] = found
    rows = text_rows(table) if "what" in columns and not table.is_mapping else None
    if not rows or _fits_already(rows, columns, into):
        return None
    reader = _TaskReader(
        table, columns, into, placement, ColumnDates(table, into, reading, remarks)
    )
    todos = reader.todos(rows)
    reader.mentions.tell(remarks)
    note_bookkeeping(reader.left_out, remarks)
    return placement.table(todos, incidental=("remind", "done"))


def _fits_already(rows: list[dict[str, str]], columns: dict[str, str], into: Destination) -> bool:
    """Whether the table was made for these records: its columns are their fields, in their form."""
    fields = into.shape.item.fields
    for part in ("what", "due", "done", "done on", "status"):
        if part not in columns:
            continue
        name = matching(columns[part], fields)
        if name is None:
            return False
        kinds = fields[name].shape.kinds
        cells = filter(None, (row[columns[part]] for row in rows))
        if kinds == {"date"} and not all(moment_in(cell) or serial_moment(cell) for cell in cells):
            return False
    return True


class _TaskReader:
    """Turns the rows of one table into todos. `columns` says which holds each part of a task."""

    def __init__(
        self,
        table: Table,
        columns: dict[str, str],
        into: Destination,
        placement: Placement,
        dates: ColumnDates,
    ) -> None:
        self._table, self._columns, self._placement, self._dates = table, columns, placement, dates
        self._fields = into.shape.item.fields
        self._is_todoist = "TYPE" in table.columns and bool(
            {"CONTENT", "INDENT"} & {*table.columns}
        )
        self._is_ticktick = "all day" in columns
        self._now, self._zone = real_clock(), machine_zone()
        self.mentions = Mentions()
        own = [column for column in table.columns if matching(column, self._fields)]
        self.left_out = [
            column
            for column in table.columns
            if _BOOKKEEPING.fullmatch(loose_name(column)) or column == columns.get("id")
            if column not in own and (column.lower() not in ("type", "kind") or self._is_known)
        ]
        parts = {column for part, column in columns.items() if part != "id"}
        self._others = [name for name in table.columns if name not in {*parts, *self.left_out}]
        self._row: dict[str, str] = {}
        self._at = 0

    @property
    def _is_known(self) -> bool:
        return self._is_todoist or self._is_ticktick

    def _cell(self, part: str) -> str:
        return self._row.get(self._columns.get(part, ""), "")

    def todos(self, rows: list[dict[str, str]]) -> list[FoundRecord]:
        titles = {row.get(self._columns.get("id", "")): row[self._columns["what"]] for row in rows}
        todos: list[FoundRecord] = []
        section, parents = "", list[str]()
        for self._at, self._row in enumerate(rows):
            kind = self._row["TYPE"].lower() if self._is_todoist else "task"
            title = self._cell("what")
            if kind == "section":
                section = title
            elif kind == "note" and todos:
                todos[-1].add("comment", title)
                todos[-1].source += title
            elif kind == "meta":
                self.left_out.append(title)
            elif any(self._row.values()) and (todo := self._todo()):
                indent = self._row.get("INDENT", "")
                parents[int(indent) - 1 if indent.isdigit() else 0 :] = [title]
                parent = titles.get(self._cell("parent")) if self._cell("parent") else None
                todo.add("part of", parents[-2] if parents[1:] else parent)
                todo.add("section", section)
                cells = [cell for name, cell in self._row.items() if name not in self.left_out]
                todo.source = repr([section, parents, cells])
                todos.append(todo)
        return todos

    def _todo(self) -> FoundRecord | None:
        title = one_line(self._cell("what")) or "(no title)"
        line = self._table.lines[self._at] if self._table.lines else 0
        # TickTick numbers its rows afresh in each export.
        todo = FoundRecord(title, [], line, "" if self._is_ticktick else self._cell("id"))
        status = self._cell("status")
        status = _TICKTICK_STATUS.get(status, status) if self._is_ticktick else status
        if status.lower() in _CANCELLED:
            self.mentions.add("Left out {} marked as cancelled", "task", title)
            return None
        due = self._add_due(todo)
        done = self._day_done(todo, status, due)
        add_done(todo, done, self._placement)
        self._add_reminder(todo, due, is_open=not done)
        todo.add("notes", self._cell("notes"))
        if status.lower() not in _YES | _NO or self._placement.column("status"):
            todo.add("status", status)
        for column in self._others:
            text, name = self._row[column], loose_name(column)
            is_default = (self._is_todoist and (name, text) == ("priority", "4")) or (
                name == "startdate" and text == self._cell("due")
            )
            if matching(column, self._fields) or not (is_default or text.lower() in _UNSET):
                todo.add(_LABELS.get(name, column.lower()), self._shown(text))
        return todo

    def _shown(self, text: str) -> str:
        """The text, but a timestamp as the local time."""
        with suppress(ValueError, OverflowError):
            if "T" in text and (moment := datetime.fromisoformat(text)).tzinfo:
                return f"{wall_clock(moment, self._zone):%Y-%m-%d %H:%M}"
        return text

    def _its_zone(self) -> ZoneInfo | None:
        with suppress(SetupError):
            return zone_named(self._cell("zone")) if self._cell("zone") else None
        return None

    def _moment(self, part: str) -> date | None:
        """A cell's date, or its date and local time."""
        text = self._cell(part)
        if self._is_ticktick:
            with suppress(ValueError):
                return self._of_ticktick(datetime.fromisoformat(text), part)
        text = re.sub(r" \(?(?:GMT|UTC)([-+])(\d\d?)(?::(\d\d))?\)?$", _as_offset, text)
        moment = self._dates.read(text, self._columns[part], self._at) if text else None
        if not isinstance(moment, datetime):
            return moment
        zone = moment.tzinfo or self._its_zone()
        return wall_clock(moment.replace(tzinfo=zone), self._zone) if zone else moment

    def _of_ticktick(self, moment: datetime, part: str) -> date:
        """TickTick writes every time in UTC, even the midnight that stands for a whole day."""
        zone = self._its_zone()
        if part == "due" and self._cell("all day").lower() == "true":
            nearest = moment.astimezone(UTC) + timedelta(hours=12)
            return (wall_clock(moment, zone) if zone else nearest).date()
        is_floating = part == "due" and self._cell("floating").lower() == "true"
        return wall_clock(moment, zone if zone and is_floating else self._zone)

    def _add_due(self, todo: FoundRecord) -> date | None:
        text = self._cell("due")
        due = self._moment("due")
        if due:
            add_due(todo, due, self._placement)
        elif text.lower() not in _UNSET and not self._repeating_words(text):
            self._keep_as_text(todo, "date as written", text)
        return due

    def _keep_as_text(self, todo: FoundRecord, label: str, text: str) -> None:
        todo.add(label, text)
        self.mentions.add("Kept {} in the text, unread, so that it sets no day", "date", text)

    def _day_done(self, todo: FoundRecord, status: str, due: date | None) -> date | None:
        """The day on which it was done, or None while it is open."""
        marks = self._cell("done"), self._cell("done on")
        stated = self._moment("done on") or self._moment("done")
        is_done = any(word.lower() in _YES for word in (status, *marks, self._cell("archived")))
        if self._is_ticktick and not is_done:
            return None  # one that was opened again keeps its time of completion
        if stated:
            return day_of(stated)
        for mark in marks:
            if mark.lower() not in _YES | _NO | _UNSET:
                todo.add("marked", mark)
                self.mentions.add("Found {} under done that is neither yes nor no", "mark", mark)
        if not is_done:
            return None
        if "bool" not in self._placement.kinds("done"):
            sentence = "The file has no day for {} done, so that is the day due, or else today"
            self.mentions.add(sentence, "task", todo.title)
        today = wall_clock(self._now, self._zone).date()
        return min(day_of(due), today) if due else today

    def _repeating_words(self, text: str) -> str | None:
        """The text as a `remind`, if it repeats and needs no guess at when it starts."""
        from selfmod.when import read_repeat

        zone = self._its_zone()
        if zone and zone.key != self._zone.key and re.search(r"\d(:\d\d| ?[ap]m)| at ", text):
            text += f" {zone.key}"
        with suppress(SetupError):
            return text if text[:1].isalpha() and read_repeat(text, self._now) else None
        return None

    def _add_reminder(self, todo: FoundRecord, due: date | None, is_open: bool) -> None:
        start = datetime.combine(due, time()) if due else None
        start = due if isinstance(due, datetime) else start
        repeat = self._cell("repeat") if self._cell("repeat").lower() not in _UNSET | _NO else ""
        words = self._repeating_words(repeat) or self._repeating_words(self._cell("due"))
        if start and "FREQ=" in repeat and not (rule := RepeatRule(repeat, start)).ends:
            with suppress(ValueError):
                clock = start.time() if isinstance(due, datetime) else MORNING
                words = rule.in_words(clock, self._zone, self._now)
        if repeat and not words:
            todo.add("repeats", repeat)
            self.mentions.add("Kept {} in the text, so that it does not remind", "repeat", repeat)
        text = self._cell("remind")
        is_set = text.lower() not in _UNSET and self._cell("reminds").lower() != "false"
        if words:
            todo.add("remind", words)
            todo.add("reminder as written", text if is_set else "")
        elif is_set and (words := self._repeating_words(text)):
            todo.add("remind", words)
        elif is_set and not (alarms := self._alarms(start)):
            self._keep_as_text(todo, "reminder as written", text)
        elif is_set and is_open:
            now = wall_clock(self._now, self._zone)
            if coming := [alarm for alarm in alarms if alarm > now]:
                todo.add("remind", f"{min(coming):%Y-%m-%d %H:%M}")
            if len(alarms) > len(coming[:1]):
                sentence = "Left out reminders that are past, or come after another, of {}"
                self.mentions.add(sentence, "task", todo.title)

    def _alarms(self, start: datetime | None) -> list[datetime]:
        """The times of its reminders. TickTick's count from the task's own, as in -PT30M."""
        if start and (spans := re.findall(r"-?P[\dTWDHMS]{2,}", self._cell("remind"))):
            try:
                from icalendar import vDuration
            except ImportError as error:
                raise MissingExtra("Reading TickTick's reminders", "files") from error
            with suppress(ValueError, OverflowError):
                read: Callable[[str], timedelta] = vDuration.from_ical
                return [start + read(span) for span in spans]
        moment = self._moment("remind")
        if moment is None or isinstance(moment, datetime):
            return [moment] if moment else []
        return [datetime.combine(moment, time_in(self._cell("remind at")) or MORNING)]


def _as_offset(found: re.Match[str]) -> str:
    """Notion's "(GMT+1)" as "+01:00"."""
    return f"{found[1]}{int(found[2]):02}:{found[3] or '00'}"
