"""One program's schedules and undelivered reminders, kept with its other records."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.lock import exclusive
from selfmod.program.records import Records
from selfmod.schedule.entries import Reminder, Schedule
from selfmod.times.timing import real_clock

RECORD = "schedules"


@dataclass
class Agenda:
    schedules: list[Schedule] = field(default_factory=list)
    reminders: list[Reminder] = field(default_factory=list)

    @classmethod
    def read(cls, program: Path) -> "Agenda":
        records = Records(program)
        fields = records.read(RECORD)
        try:
            return cls(
                [Schedule.read(each) for each in fields.get("schedules", ())],
                [Reminder.read(each) for each in fields.get("reminders", ())],
            )
        except (KeyError, TypeError, ValueError) as error:
            file = records.folder / f"{RECORD}.json"
            raise SetupError(f"{file} is damaged. Restore it or delete it.") from error

    @property
    def entries(self) -> list[Schedule | Reminder]:
        return [*self.schedules, *self.reminders]

    def schedule(self, identifier: str) -> Schedule | None:
        return next((each for each in self.schedules if each.id == identifier), None)

    def reminder(self, identifier: str) -> Reminder | None:
        return next((each for each in self.reminders if each.id == identifier), None)

    def remove(self, identifier: str) -> None:
        self.schedules = [each for each in self.schedules if each.id != identifier]
        self.reminders = [each for each in self.reminders if each.id != identifier]


@contextmanager
def editing(program: Path) -> Iterator[Agenda]:
    """Never held while a command runs, so the user need not wait for one."""
    records = Records(program)
    records.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with exclusive(records.folder):
        agenda = Agenda.read(program)
        yield agenda
        if agenda.entries:
            schedules = [each.fields() for each in agenda.schedules]
            reminders = [each.fields() for each in agenda.reminders]
            records.write(RECORD, schedules=schedules, reminders=reminders)
        else:
            (records.folder / f"{RECORD}.json").unlink(missing_ok=True)


def cancel(program: Path, identifier: str) -> None:
    with editing(program) as agenda:
        agenda.remove(identifier)


def erase_texts(program: Path) -> None:
    """Whatever may hold the user's words goes. A reminder says so, since one may now be missed."""
    with editing(program) as agenda:
        gone: list[Schedule | Reminder] = [each for each in agenda.schedules if each.call.arguments]
        gone += agenda.reminders
        for each in gone:
            agenda.remove(each.id)
        for kept in agenda.schedules:
            kept.problem, kept.started = "", kept.started and replace(kept.started, output="")
        if gone:
            text = (
                f"Something was forgotten on another computer, so {program} has lost its "
                "undelivered reminders, and its schedules that had arguments. Make them again."
            )
            agenda.reminders.append(Reminder(text, gone[0].notifier, real_clock()))
