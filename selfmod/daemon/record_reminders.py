"""Watching the `remind` fields of all this user's programs. No command or model is run."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.program import outbox, schedules
from selfmod.program.grants import whole_code_digest
from selfmod.program.reminder_marks import MARKS, ReminderMarks
from selfmod.program.reminders import REMIND, DataRecord, timed_records
from selfmod.program.runner import why_unconfined
from selfmod.program.subject import StoredProgram
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.state.jobs import (
    AFTER_AN_ERROR,
    Complaints,
    Job,
    JobScheduler,
    Level,
    Next,
    Report,
    cause_of,
    file_version,
)
from selfmod.timing import NEVER, Clock

_ZONE_FILE = "/etc/localtime"


class RecordReminders:
    """A job for each program that selfmod has opened here, which queues its due reminders."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._jobs = clock, JobScheduler(clock)
        self._programs: dict[str, _WatchedProgram] = {}
        self._zone_file = file_version(_ZONE_FILE)

    def queue_due(self, report: Report) -> None:
        """A daemon calls it every second: until one is due or is changed, it reads no program."""
        self._follow_zone()
        known, self._programs = self._programs, {}
        for file in schedules.record_files(MARKS):
            if file in known or file_version(file):
                self._programs[file] = known.get(file) or _WatchedProgram(Path(file), self._clock)
        self._jobs.offer_only(program.job(report) for program in self._programs.values())
        self._jobs.run_due()

    def _follow_zone(self) -> None:
        """A laptop that travels changes its zone under a daemon that runs for weeks."""
        if (version := file_version(_ZONE_FILE)) != self._zone_file:
            import tzlocal

            self._zone_file = version
            with suppress(LookupError, ValueError, OSError):  # `machine_zone` reports it
                tzlocal.reload_localzone()
            self._jobs.offer_only([])


class _WatchedProgram:
    """One program, whose records are read again whenever its file changes."""

    def __init__(self, marks: Path, clock: Clock) -> None:
        self._marks, self._clock = marks, clock
        self._path: Path | None = None  # until the marks have told whose they are
        self._records: list[DataRecord] | None = None
        self._read_at: object = None  # the file's version
        self._complaints = Complaints()

    def job(self, report: Report) -> Job:
        def warn(subject: Path, text: str, _: Level) -> None:
            report(subject, f"Its reminders cannot be read. {text}", "warning")

        def on_error(error: Exception) -> None:
            self._complaints.update([cause_of(error)], self._path or self._marks, warn)

        version = self._path and file_version(self._path)
        return Job(self._marks, partial(self._run, warn), version=version, on_error=on_error)

    def _run(self, warn: Report) -> Next:
        path = self._path = self._path or schedules.program_of(self._marks)
        if not (path and (version := file_version(path))):
            return NEVER
        faults = []
        try:
            if version != self._read_at:
                self._records, self._read_at = _read(path), version
        except SelfmodError as error:  # those that it had before still come
            faults = [str(error)]
        now = self._clock()
        again: datetime = now + AFTER_AN_ERROR if faults else NEVER
        if self._records is not None:
            again = min(again, outbox.queue_due(path, self._records, now))
        self._complaints.update(faults, path, warn)
        return again


def _read(path: Path) -> list[DataRecord]:
    """Loading runs a program's top level, so with no confinement its code must be known."""
    with path.open("rb") as file:
        content = file.read(MAX_PROGRAM_BYTES + 1)
    if REMIND.encode() not in content:
        return []
    program = StoredProgram(path)
    opened = program.records.load(MARKS, ReminderMarks).code
    if whole_code_digest(program.runner.sketch(content)) != opened and why_unconfined(path):
        raise SelfmodError(
            "Its code is new, and would run unconfined. Read it, and then open a chat on it."
        )
    return timed_records(program.runner.load(content))
