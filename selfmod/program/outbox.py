"""Putting due reminders on a program's agenda, from which a daemon or a chat delivers them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from selfmod.program.reminder_marks import DueReminder, editing_marks
from selfmod.program.reminders import DataRecord
from selfmod.program.schedules import Agenda, Reminder, cancel, editing
from selfmod.state.notifier import Notifier
from selfmod.state.records import Records
from selfmod.state.trust import digest
from selfmod.text import count, shorten

_MOST_SEPARATE = 5  # at one time, so that no phone rings a hundred times
_MOST_JOINED = 50
MESSAGES = "messages"
_MOST_MESSAGES = 10


@dataclass(frozen=True)
class _Messages:
    """The stored record: a copy of the latest messages, which stays when a daemon has sent them."""

    latest: tuple[Reminder, ...] = ()


def queue_due(program: Path, records: Sequence[DataRecord], now: datetime) -> datetime:
    """Put the records' due reminders on the agenda, and return when to do so again.

    The agenda is saved before the marks. After a crash between the two, a reminder is queued again
    under the same id, and takes its own place. So does a repeat that is still waiting there.
    """
    with editing_marks(program) as marks:
        due, again = marks.take_due(records, now)
        if due:
            with editing(program) as agenda:
                for reminder in as_reminders(due, now):
                    waiting = agenda.reminder(reminder.id)
                    if not (waiting and waiting.meant_for == reminder.meant_for):
                        agenda.remove(reminder.id)
                        agenda.reminders.append(reminder)
    _cancel_done(program, records)
    return again


def _cancel_done(program: Path, records: Sequence[DataRecord]) -> None:
    """Cancel each undelivered reminder whose record has since been marked done."""
    if waiting := [reminder for reminder in Agenda.read(program).reminders if reminder.meant_for]:
        done = {record.text for record in records if record.is_done}
        done -= {record.text for record in records if not record.is_done}
        for reminder in waiting:
            if reminder.text in done:
                cancel(program, reminder.id)


def as_reminders(due: list[DueReminder], now: datetime) -> list[Reminder]:
    """A reminder for each or, if there are many, one that lists them, the latest first."""
    if len(due) <= _MOST_SEPARATE:
        return [
            Reminder(text, Notifier(), now, id=key, meant_for=moment) for moment, key, text in due
        ]
    lines = [shorten(reminder.text, 200) for reminder in due[: -_MOST_JOINED - 1 : -1]]
    more = [f"and {len(due) - len(lines):,} more"] * (len(due) > len(lines))
    text = "\n".join([count(len(due), "reminder"), *lines, *more])
    key = digest(sorted(reminder.key for reminder in due))[:8]
    return [Reminder(text, Notifier(), now, id=key, meant_for=due[-1].moment)]


def queue(subject: Path, text: str, now: datetime) -> None:
    """Put a message on the agenda of a program or workspace, and leave a copy for open chats."""
    message = Reminder(text, Notifier(), now)
    with editing(subject) as agenda:
        agenda.reminders.append(message)
    latest = *latest_messages(subject), message
    Records(subject).save(MESSAGES, _Messages(latest[-_MOST_MESSAGES:]))


def latest_messages(subject: Path) -> tuple[Reminder, ...]:
    return Records(subject).load(MESSAGES, _Messages).latest
