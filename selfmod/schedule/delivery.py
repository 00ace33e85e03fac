"""Getting a reminder to the user. It stays on the agenda until its notifier has taken it."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from selfmod.outside import CommandFailed, Unanswered
from selfmod.schedule.agenda import cancel, editing
from selfmod.schedule.entries import Reminder
from selfmod.schedule.report import Report

_WAITS = [timedelta(minutes=each) for each in (1, 5, 15, 60)]
_MOST_KEPT = 100
_KEPT = "`selfmod schedule PROGRAM` lists the reminder."


def deliver(program: Path, reminder: Reminder, now: datetime, report: Report) -> None:
    if not reminder.tries:
        report(program, reminder.text, "plain")
    tried = replace(reminder, tries=reminder.tries + 1, is_being_sent=False, due=None)
    try:
        if reminder.is_being_sent:
            raise Unanswered("selfmod was stopped while it ran")
        if _store(program, replace(tried, is_being_sent=True, due=now)):
            reminder.notifier.send(reminder.text)
    except Unanswered as error:
        tried.problem = f"The notification may not have arrived: {error}."
    except CommandFailed as error:
        tried.problem = f"The notification failed: {error}."
        tried.due = now + _WAITS[reminder.tries] if reminder.tries < len(_WAITS) else None
    else:
        cancel(program, reminder.id)
        return
    if not (tried.due and reminder.tries):
        again = "It is tried again" if tried.due else "It is not tried again"
        report(program, f"{tried.problem} {again}; {_KEPT}", "warning" if tried.due else "error")
    _store(program, tried)


def _store(program: Path, reminder: Reminder) -> bool:
    """False if it was cancelled meanwhile."""
    with editing(program) as agenda:
        agenda.reminders = [
            reminder if each.id == reminder.id else each for each in agenda.reminders
        ]
        given_up = [each for each in agenda.reminders if not each.due]
        for each in given_up[1 : 1 - _MOST_KEPT]:  # the oldest are listed, and cancelled, as one
            given_up[0].text += f"\n{each.text}"
            agenda.remove(each.id)
        return agenda.reminder(reminder.id) is not None
