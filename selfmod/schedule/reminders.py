"""Running whatever is due, of all of this user's programs."""

import os
from datetime import datetime
from functools import cache
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.lock import claimed
from selfmod.places import data_folder
from selfmod.program.records import FORMAT, Records
from selfmod.schedule.agenda import RECORD, Agenda, editing
from selfmod.schedule.delivery import deliver
from selfmod.schedule.entries import Schedule
from selfmod.schedule.polling import Stamp, cause_of, stamp_of
from selfmod.schedule.report import Report
from selfmod.schedule.running import ScheduledRun
from selfmod.storage import read_record
from selfmod.times.timing import AGAIN, NEVER, Clock, real_clock


def run_due(report: Report) -> None:
    """For a daemon to call every second. While nothing is due, it reads no file."""
    _scheduler().run_due(report)


@cache
def _scheduler() -> "Scheduler":
    return Scheduler()


class Scheduler:
    def __init__(self, clock: Clock = real_clock) -> None:
        self._clock = clock
        self._quiet: dict[str, tuple[Stamp, datetime]] = {}  # each record as it was, and until when
        self._held: dict[str, tuple[object, datetime]] = {}  # likewise each schedule's approval
        self._said: dict[str, str] = {}  # the last complaint about each record and schedule

    def run_due(self, report: Report) -> None:
        for file, stamp in _record_files():
            known, until = self._quiet.get(file, (None, NEVER))
            if stamp == known and self._clock() < until:
                continue
            subject = Path(file)
            try:
                subject = _program_of(subject)
                until = self._attend(subject, report)
                self._said.pop(file, None)
            except Exception as error:
                self._complain(file, subject, cause_of(error), report)
                until = self._clock() + AGAIN
            self._quiet[file] = stamp, until

    def _attend(self, program: Path, report: Report) -> datetime:
        """Returns when there is next something to do."""
        if self._next(Agenda.read(program)) <= self._clock():
            with claimed(Records(program).folder / f"{RECORD}.lock") as is_ours:
                if not is_ours:
                    return self._clock()
                self._deliver(program, report)
                for schedule in sorted(Agenda.read(program).schedules, key=self._time_of):
                    if self._time_of(schedule) <= self._clock():
                        self._run(program, schedule, report)
                        self._deliver(program, report)
        return self._next(Agenda.read(program))

    def _next(self, agenda: Agenda) -> datetime:
        reminders = (each.due for each in agenda.reminders if each.due)
        return min([*map(self._time_of, agenda.schedules), *reminders], default=NEVER)

    def _time_of(self, schedule: Schedule) -> datetime:
        approval, until = self._held.get(schedule.id, (None, NEVER))
        return until if approval == schedule.approval else schedule.due or NEVER

    def _run(self, program: Path, schedule: Schedule, report: Report) -> None:
        name = f"Schedule {schedule.id} (`{schedule.call.name}`)"
        self._held.pop(schedule.id, None)
        try:
            problem = ScheduledRun(program, schedule, self._clock).carry_out()
        except Exception as error:
            self._held[schedule.id] = schedule.approval, self._clock() + AGAIN
            self._complain(schedule.id, program, f"{name} is held. {cause_of(error)}", report)
            with editing(program) as agenda:
                if stored := agenda.schedule(schedule.id):
                    stored.problem = cause_of(error)
            return
        if problem:
            self._complain(schedule.id, program, f"{name} failed. {problem}", report)
        else:
            self._said.pop(schedule.id, None)

    def _deliver(self, program: Path, report: Report) -> None:
        for reminder in Agenda.read(program).reminders:
            if reminder.due and reminder.due <= self._clock():
                deliver(program, reminder, self._clock(), report)

    def _complain(self, about: str, subject: Path, sentence: str, report: Report) -> None:
        if self._said.get(about) != sentence:
            self._said[about] = sentence
            report(subject, sentence, "error")


def _record_files() -> list[tuple[str, Stamp]]:
    top = data_folder() / "programs"
    try:
        files = [f"{top}/{key}/{RECORD}.json" for key in os.listdir(top)]
    except OSError:
        return []
    return [(file, stamp) for file in files if (stamp := stamp_of(file))]


def _program_of(file: Path) -> Path:
    fields = read_record(file, FORMAT)
    if fields is None:  # its last schedule was cancelled just now
        return file
    if not isinstance(fields.get("program"), str):
        raise SetupError(f"{file} is damaged. Restore it or delete it.")
    return Path(fields["program"])
