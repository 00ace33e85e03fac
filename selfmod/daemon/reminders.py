"""Running the schedules that are due, of all this user's programs, and delivering reminders."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.lock import claimed
from selfmod.paths import data_folder
from selfmod.program.schedules import RECORD, Agenda, Reminder, Schedule, Started, cancel, editing
from selfmod.program.subject import StoredProgram
from selfmod.state.jobs import AFTER_AN_ERROR, Report, cause_of, file_version
from selfmod.state.records import FORMAT, Records
from selfmod.storage import read_record
from selfmod.subprocesses import CommandFailed, Unanswered
from selfmod.timing import NEVER, Clock, real_clock
from selfmod.turn.approval import settle
from selfmod.turn.events import Delivered, Event, follow
from selfmod.turn.proposal import Outcome

# PART: Getting a reminder to the user. It stays on the agenda until its notifier has taken it.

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


# PART: One run of a schedule. Killed at any point, it is neither lost nor done twice.

_CUT_SHORT = "It was interrupted, and may have reached outside, so it is not repeated."


class ScheduledRun:
    def __init__(self, path: Path, schedule: Schedule, clock: Clock) -> None:
        self._program, self._schedule, self._clock = StoredProgram(path), schedule, clock
        # The commit's note, by which a run that was cut short knows whether it was saved.
        self._note = f"Schedule {schedule.id}, due {schedule.due}"
        self._has_started = False

    def carry_out(self) -> str:
        """Returns why the command failed, if it did. If this raises, the run is still due."""
        program, schedule = self._program, self._schedule
        if not program.path.is_file():
            raise SelfmodError("The program is gone. Put it back, or cancel the schedule.")
        schedule.approval.require_loadable(program)
        with program.locked():
            if schedule.started and schedule.started.reaches_outside:
                return self._finish(schedule.started.output, _CUT_SHORT)
            if schedule.started and self._was_saved():
                return self._finish(schedule.started.output, "")
            outcome = self._run()
            waits = outcome.pending and f"It waits for `selfmod pending approve {outcome.pending}`."
            output = "\n".join([outcome.output.rstrip(), *outcome.hints])
            return self._finish(output, outcome.error or waits or "")

    def _was_saved(self) -> bool:
        search = "--max-count=1", "--format=%H", "--fixed-strings", f"--grep={self._note}"
        return bool(self._program.file.repository.git("log", *search))

    def _run(self) -> Outcome:
        program, call, approval = self._program, self._schedule.call, self._schedule.approval
        program.current()
        is_unconfined = bool(program.runner.unconfined)
        if is_unconfined and not self._start(Started("", reaches_outside=True)):
            return Outcome("rejected")
        try:
            proposal = replace(program.run(call), notes=(self._note,))
        except BadReply as error:
            return Outcome.of_error(error)
        if proposal.is_idle:
            return Outcome("unchanged", hints=proposal.hints, output=proposal.output)
        policy = approval.policy_for(program, call.name, proposal)
        if not self._start(Started(proposal.output, proposal.is_effect or is_unconfined)):
            return Outcome("rejected")
        return follow(settle(program, proposal, policy), self._keep_output)

    def _keep_output(self, event: Event) -> None:
        if isinstance(event, Delivered):
            self._start(Started(event.output, reaches_outside=True))

    def _start(self, started: Started) -> bool:
        """False if the schedule was cancelled meanwhile."""
        with editing(self._program.path) as agenda:
            if stored := agenda.schedule(self._schedule.id):
                stored.started, self._has_started = started, True
        return stored is not None

    def _finish(self, output: str, problem: str) -> str:
        now = self._clock()
        with editing(self._program.path) as agenda:
            stored, text = agenda.schedule(self._schedule.id), output.replace("\r\n", "\n").strip()
            if text and (stored or self._has_started):
                agenda.reminders.append(Reminder(text, self._schedule.notifier, now))
            if stored:
                stored.started, stored.problem = None, problem
                stored.due = stored.timing.after(stored.due or now, now)
                if not (stored.due or problem):
                    agenda.remove(stored.id)
        return problem


# PART: Running whatever is due, of all of this user's programs.


def run_due(report: Report) -> None:
    """For a daemon to call every second. While nothing is due, it reads no file."""
    _scheduler().run_due(report)


@cache
def _scheduler() -> "Scheduler":
    return Scheduler()


class Scheduler:
    def __init__(self, clock: Clock = real_clock) -> None:
        self._clock = clock
        self._quiet: dict[
            str, tuple[object, datetime]
        ] = {}  # each record as it was, and until when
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
                until = self._clock() + AFTER_AN_ERROR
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
            self._held[schedule.id] = schedule.approval, self._clock() + AFTER_AN_ERROR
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


def _record_files() -> list[tuple[str, object]]:
    top = data_folder() / "programs"
    try:
        files = [f"{top}/{key}/{RECORD}.json" for key in os.listdir(top)]
    except OSError:
        return []
    return [(file, stamp) for file in files if (stamp := file_version(file))]


def _program_of(file: Path) -> Path:
    fields = read_record(file, FORMAT)
    if fields is None:  # its last schedule was cancelled just now
        return file
    if not isinstance(fields.get("program"), str):
        raise SetupError(f"{file} is damaged. Restore it or delete it.")
    return Path(fields["program"])
