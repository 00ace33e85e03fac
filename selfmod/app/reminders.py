"""Reminders for a person who is present: those that have come, and what the day holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path

from selfmod.daemon.presence import is_running
from selfmod.errors import SelfmodError
from selfmod.git.lock import claimed
from selfmod.paths import data_folder
from selfmod.program import outbox
from selfmod.program.reminder_marks import MARKS, ReminderMarks
from selfmod.program.reminders import (
    DONE,
    DUE,
    DataRecord,
    TimeReader,
    UnreadableTime,
    records_with,
    timed_records,
    written_time,
)
from selfmod.program.schedules import RECORD, Agenda, Reminder, cancel
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.state.jobs import AFTER_AN_ERROR, file_version
from selfmod.state.records import Records
from selfmod.timing import NEVER, Clock, real_clock

_NO_DAEMON = (
    "No daemon is running, so reminders come only in a chat.\n"
    "To get them at any time: selfmod watch --install"
)
_BETWEEN_LOOKS = timedelta(seconds=30)  # at a reminder that is left to a daemon, which may stop


class ReminderFeed:
    """The reminders that one chat shows, of a program or a workspace.

    A running daemon still sends each, since nobody may be at the desk. So the chat learns what is
    due from its own copy of the marks and from the copies of a crontab's messages, and takes off
    the agenda only what no daemon will send.
    """

    def __init__(self, subject: StoredProgram | Path, clock: Clock = real_clock) -> None:
        self._program = None if isinstance(subject, Path) else subject
        self._path = subject if isinstance(subject, Path) else subject.path
        self._clock, self._folder = clock, Records(self._path).folder
        self._version: LoadedVersion | None = None
        self._records: list[DataRecord] = []
        self._marks: ReminderMarks | None = None
        self._shown: set[tuple[str, datetime | None]] = set()
        self._earlier: tuple[Reminder, ...] = ()  # the messages from before the chat
        self._looked_at: object = None
        self._again = clock()

    def has_news(self) -> bool:
        return self._clock() >= self._again or self._files() != self._looked_at

    def news(self) -> Iterator[Reminder]:
        """What to show. Each leaves the agenda only once the caller has asked for the next."""
        now, is_opening = self._clock(), self._looked_at is None
        self._looked_at, self._again = self._files(), now + AFTER_AN_ERROR
        due, again = self._due(now)
        yield from self._unshown(due)
        messages = outbox.latest_messages(self._path)
        if is_opening:
            self._earlier = messages
        yield from self._unshown([message for message in messages if message not in self._earlier])
        waiting = Agenda.read(self._path).reminders
        has_daemon = bool(waiting) and is_running()
        for reminder in waiting:
            has_failed = reminder.problem and not reminder.is_being_sent
            is_seen = is_opening and has_failed  # so it need not be tried again
            is_for_daemon = reminder.due and (
                reminder.notifier.words or (has_daemon and not is_seen)
            )
            if has_failed or not is_for_daemon:
                yield from self._unshown([reminder])
            if is_for_daemon or not self._take(reminder):
                again = min(again, now + _BETWEEN_LOOKS)
        self._again = again

    def _due(self, now: datetime) -> tuple[list[Reminder], datetime]:
        """The records' reminders that have come since the last call, and when the next does."""
        if self._program:
            with suppress(SelfmodError):  # a broken file, which the next turn reports
                if (version := self._program.on_disk()) is not self._version:
                    self._version, self._records = version, timed_records(version)
        if self._version is None:
            return [], NEVER
        outbox.queue_due(self._path, self._records, now)
        self._marks = self._marks or Records(self._path).load(MARKS, ReminderMarks)
        due, again = self._marks.take_due(self._records, now)
        return outbox.as_reminders(due, now), again

    def _unshown(self, reminders: list[Reminder]) -> Iterator[Reminder]:
        for reminder in reminders:
            if (key := (reminder.id, reminder.meant_for)) not in self._shown:
                self._shown.add(key)
                yield reminder

    def _take(self, reminder: Reminder) -> bool:
        with claimed(self._folder / f"{RECORD}.lock") as is_ours:
            if is_ours and Agenda.read(self._path).reminder(reminder.id) == reminder:
                cancel(self._path, reminder.id)
            return is_ours

    def _files(self) -> object:
        stored = [file_version(self._folder / f"{name}.json") for name in (RECORD, outbox.MESSAGES)]
        return stored, self._program and file_version(self._path)


def advice_on_daemon() -> tuple[str, ...]:
    """How to start a daemon, the first time that this is asked on a computer while none runs."""
    with suppress(OSError):
        if not is_running():
            (data_folder() / "advised-of-watch").touch(0o600, exist_ok=False)
            return (_NO_DAEMON,)
    return ()


@dataclass(frozen=True)
class Outstanding:
    """A record that is overdue or due today. `wall` is a date if it has no time of day."""

    text: str
    wall: date


@dataclass(frozen=True)
class DayPlan:
    """What is overdue, the latest first; what is due today; and reminders that cannot come."""

    today: date
    overdue: list[Outstanding]
    coming: list[Outstanding]
    unreadable: list[DataRecord]


def day_plan(version: LoadedVersion, now: datetime) -> DayPlan:
    """The records that are not done, and are due or remind by the end of today.

    A reminder that has come is overdue only if its record has a `done` to say otherwise, and no
    `due`.
    """
    reader = TimeReader(now)
    present = reader.wall(reader.now)
    plan, horizon = DayPlan(present.date(), [], [], []), str(present.date() + timedelta(days=2))
    untimed = (record for record in records_with(DUE, version) if not record.has_time)
    has_readable, unreadable = False, list[DataRecord]()
    for record in (*timed_records(version), *untimed):
        if record.is_done:
            continue
        due, remind = _due_time(record, reader), None
        try:
            if record.remind.kind == "str" or (
                record.has_time and record.remind.text[:10] <= horizon
            ):
                remind = reader.wall(reader.first(record.remind))
            has_readable |= record.has_time
        except UnreadableTime as error:
            if record.remind.kind == "str":
                (plan.unreadable if error.is_about_time else unreadable).append(record)
        if due and (due < present if isinstance(due, datetime) else due < plan.today):
            plan.overdue.append(Outstanding(record.text, due))
        elif remind and present < remind and remind.date() == plan.today:
            plan.coming.append(Outstanding(record.text, remind))
        elif due and _as_datetime(due).date() == plan.today:
            plan.coming.append(Outstanding(record.text, due))
        elif remind and remind <= present and record.field(DONE) and not due:
            plan.overdue.append(Outstanding(record.text, remind))
    plan.overdue.sort(key=lambda entry: _as_datetime(entry.wall), reverse=True)
    plan.coming.sort(key=lambda entry: _as_datetime(entry.wall))
    # Where none is a time, `remind` means something else.
    return replace(plan, unreadable=plan.unreadable + unreadable * has_readable)


def _due_time(record: DataRecord, reader: TimeReader) -> date | None:
    value = record.field(DUE)
    due = written_time(value) if value else None
    if isinstance(due, datetime) and due.tzinfo:
        with suppress(UnreadableTime):
            return reader.wall(reader.moment(due))
        return None
    return due


def _as_datetime(wall: date) -> datetime:
    """A day counts as its end."""
    return wall if isinstance(wall, datetime) else datetime.combine(wall, datetime.max.time())
