"""Running the schedules that are due, of all this user's programs, and delivering reminders."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from selfmod.daemon.presence import is_running
from selfmod.daemon.record_reminders import RecordReminders
from selfmod.errors import BadReply, SelfmodError
from selfmod.git.lock import claimed
from selfmod.program import schedules
from selfmod.program.schedules import RECORD, Agenda, Reminder, Schedule, Started, editing
from selfmod.program.subject import StoredProgram
from selfmod.state.jobs import (
    AFTER_AN_ERROR,
    Backoff,
    Complaints,
    Job,
    JobScheduler,
    Next,
    Report,
    cause_of,
    file_version,
)
from selfmod.state.notifier import Notifier
from selfmod.state.once import Attempt, Once
from selfmod.state.records import Records
from selfmod.subprocesses import CommandFailed, Unanswered
from selfmod.timing import NEVER, Clock, real_clock
from selfmod.turn.approval import settle
from selfmod.turn.events import Delivered, Event, follow
from selfmod.turn.proposal import Outcome

_SENDING_AGAIN = Backoff(60, 300, 900, 3_600, gives_up=True)
_MOST_KEPT = 100  # of the reminders that were given up
_KEPT = "the next chat shows the reminder."
_NO_NOTIFIER = "There is no notifier, so it waits for the next chat."
_CUT_SHORT = "It was interrupted, and may have reached outside, so it is not repeated."


@dataclass(frozen=True)
class Delivery:
    """How a daemon delivers what has no notifier of its own."""

    notifier: Notifier = field(default_factory=Notifier)
    is_attended: bool = False  # its log is on a terminal, where a person sees it

    def leaves(self, reminder: Reminder) -> bool:
        """Whether it is for another daemon, which was told how to reach the user."""
        return not (reminder.notifier.words or self.notifier.words) and is_running("with-notifier")


class ProgramSchedules:
    """The schedules of all this user's programs and their reminders, with a job for each agenda."""

    def __init__(self, clock: Clock = real_clock, delivery: Delivery | None = None) -> None:
        self._clock, self._jobs = clock, JobScheduler(clock)
        self._delivery, self._records = delivery or Delivery(), RecordReminders(clock)
        self._agendas: dict[str, AgendaRunner] = {}

    def run_due(self, report: Report) -> None:
        """Run what is due. A daemon calls it every second: until then, it reads no file."""
        self._records.queue_due(report)
        jobs = []
        for file in schedules.record_files(RECORD):
            if version := file_version(file):
                if file not in self._agendas:
                    self._agendas[file] = AgendaRunner(Path(file), self._clock, self._delivery)
                jobs.append(self._agendas[file].job(version, report))
        self._jobs.offer_only(jobs)
        self._jobs.run_due()


class AgendaRunner:
    """Works through one program's agenda, which no other daemon does meanwhile."""

    def __init__(self, file: Path, clock: Clock, delivery: Delivery) -> None:
        self._file, self._clock, self._delivery = file, clock, delivery
        self._program = file  # until the file has told whose it is
        self._runs = JobScheduler(clock)
        self._complaints = Complaints()
        self._schedules_complaints = defaultdict[str, Complaints](Complaints)

    def job(self, version: object, report: Report) -> Job:
        def on_error(error: Exception) -> None:
            self._complaints.update([cause_of(error)], self._program, report)

        return Job(self._file, partial(self._run, report), version=version, on_error=on_error)

    def _run(self, report: Report) -> Next:
        self._program = self._file
        if not (program := schedules.program_of(self._file)):
            return None  # its last schedule has just been cancelled
        self._program = program
        if self._read(report) <= self._clock():
            with claimed(Records(program).folder / f"{RECORD}.lock") as is_ours:
                if not is_ours:
                    return timedelta()
                self._deliver_due(report)
                self._read(report)  # another daemon may have had the lock since
                self._runs.run_due()
        upcoming = self._read(report)
        self._complaints.update([], self._program, report)
        return upcoming

    def _read(self, report: Report) -> datetime:
        """Make a job of each schedule, and return when there is next something to do."""
        agenda = Agenda.read(self._program)
        self._runs.offer_only(
            Job(
                schedule.id,
                partial(self._run_schedule, schedule, report),
                schedule.due or NEVER,
                version=(schedule.due, schedule.approval),
            )
            for schedule in agenda.schedules
        )
        reminders = (reminder.due for reminder in agenda.reminders if reminder.due)
        return min([self._runs.next_time(), *reminders])

    def _run_schedule(self, schedule: Schedule, report: Report) -> Next:
        """One that cannot run is held, and is tried each minute or once it is approved anew."""
        program, complaints = self._program, self._schedules_complaints[schedule.id]
        name = f"Schedule {schedule.id} (`{schedule.call.name}`)"
        try:
            problem = ScheduledRun(program, schedule, self._clock).carry_out()
        except Exception as error:
            complaints.update([f"{name} is held. {cause_of(error)}"], program, report)
            with editing(program) as agenda:
                if stored := agenda.schedule(schedule.id):
                    stored.problem = cause_of(error)
            return self._clock() + AFTER_AN_ERROR
        complaints.update([f"{name} failed. {problem}"] if problem else [], program, report)
        self._deliver_due(report)
        return None

    def _deliver_due(self, report: Report) -> None:
        for reminder in Agenda.read(self._program).reminders:
            now, delivery = self._clock(), self._delivery
            if reminder.due and reminder.due <= now and not delivery.leaves(reminder):
                deliver(self._program, reminder, delivery, now, report)


class _Cancelled(Exception):
    """The user took it off the agenda before it could start."""


class ScheduledRun:
    """One run of a schedule. Killed at any point, it is neither lost nor done twice."""

    def __init__(self, path: Path, schedule: Schedule, clock: Clock) -> None:
        self._program, self._schedule, self._clock = StoredProgram(path), schedule, clock
        self._commit_note = f"Schedule {schedule.id}, due {schedule.due}"
        self._has_started = False
        self._problem = ""

    def carry_out(self) -> str:
        """Run it, and return why its command failed, if it did. If this raises, it is still due."""
        program, started = self._program, self._schedule.started
        if not program.path.is_file():
            raise SelfmodError("The program is gone. Put it back, or cancel the schedule.")
        self._schedule.approval.require_loadable(program)
        once = Once(self._confirm, None if started and started.reaches_outside else self._was_saved)
        with program.locked(), suppress(_Cancelled):
            if not (started and once.recover()):
                self._run(once)
        return self._problem

    def _run(self, once: Once[Outcome]) -> None:
        """A confined command changes nothing until it is settled, so only that needs a note."""
        program, call, approval = self._program, self._schedule.call, self._schedule.approval
        program.current()
        if is_unconfined := bool(program.runner.unconfined):
            self._note(Started("", reaches_outside=True))
        try:
            proposal = replace(program.run(call), notes=(self._commit_note,))
        except BadReply as error:
            self._finish_with(Outcome.of_error(error))
            return
        if proposal.is_idle:
            self._finish_with(Outcome("unchanged", hints=proposal.hints, output=proposal.output))
            return
        policy = approval.policy_for(program, call.name, proposal)
        once.run(
            partial(self._note, Started(proposal.output, proposal.is_effect or is_unconfined)),
            lambda: follow(settle(program, proposal, policy), self._keep_output),
        )

    def _note(self, started: Started) -> None:
        with editing(self._program.path) as agenda:
            if stored := agenda.schedule(self._schedule.id):
                stored.started, self._has_started = started, True
        if not stored:
            raise _Cancelled

    def _keep_output(self, event: Event) -> None:
        if isinstance(event, Delivered):
            with suppress(_Cancelled):  # too late to stop it
                self._note(Started(event.output, reaches_outside=True))

    def _was_saved(self) -> bool:
        search = "--max-count=1", "--format=%H", "--fixed-strings", f"--grep={self._commit_note}"
        return bool(self._program.file.repository.git("log", *search))

    def _confirm(self, attempt: Attempt[Outcome]) -> None:
        if attempt.result:
            self._finish_with(attempt.result)
        elif started := self._schedule.started:
            self._finish(started.output, _CUT_SHORT if attempt.fate == "in doubt" else "")

    def _finish_with(self, outcome: Outcome) -> None:
        waits = outcome.pending and f"It waits for `selfmod pending approve {outcome.pending}`."
        output = "\n".join([outcome.output.rstrip(), *outcome.hints])
        self._finish(output, outcome.error or waits or "")

    def _finish(self, output: str, problem: str) -> None:
        """In one write, make a reminder of the output and move the schedule on."""
        now, self._problem = self._clock(), problem
        with editing(self._program.path) as agenda:
            stored, text = agenda.schedule(self._schedule.id), output.replace("\r\n", "\n").strip()
            if text and (stored or self._has_started):
                agenda.reminders.append(Reminder(text, self._schedule.notifier, now))
            if stored:
                stored.started, stored.problem = None, problem
                stored.due = stored.timing.after(stored.due or now, now)
                if not (stored.due or problem):
                    agenda.remove(stored.id)


def deliver(
    program: Path, reminder: Reminder, delivery: Delivery, now: datetime, report: Report
) -> None:
    """Hand a reminder to its notifier. It stays on the agenda until that has taken it."""
    tried = replace(reminder, tries=reminder.tries + 1, is_being_sent=False, due=None)

    def note() -> None:
        if not _store(program, replace(tried, is_being_sent=True, due=now)):
            raise _Cancelled

    def confirm(attempt: Attempt[None]) -> None:
        if attempt.fate == "done":
            schedules.cancel(program, reminder.id)
            return
        if attempt.fate == "failed":
            tried.problem = f"The notification failed: {attempt.error}."
            tried.due = _SENDING_AGAIN.next_try(now, tried.tries)
        else:
            cause = attempt.error or "selfmod was stopped while it ran"
            tried.problem = f"The notification may not have arrived: {cause}."
        if not (tried.due and reminder.tries):  # of a row of failures, the first and the last
            again = "It is tried again" if tried.due else "It is not tried again"
            report(program, f"{tried.problem} {again}; {_KEPT}", "error")
        _store(program, tried)

    notifier = reminder.notifier if reminder.notifier.words else delivery.notifier
    text = reminder.said(now)
    if not (reminder.tries or program.is_dir()):  # a crontab logs its own results
        report(program, text, "plain")
    if not (notifier.exists or delivery.is_attended):
        _store(program, replace(tried, problem=_NO_NOTIFIER))
        return
    once = Once(confirm, failures=(CommandFailed, Unanswered))
    with suppress(_Cancelled):
        once.run(note, partial(notifier.send, text), reminder.is_being_sent)


def _store(program: Path, reminder: Reminder) -> bool:
    """Update a reminder on the agenda. False if it was cancelled meanwhile."""
    with editing(program) as agenda:
        agenda.reminders = [reminder if old.id == reminder.id else old for old in agenda.reminders]
        given_up = [kept for kept in agenda.reminders if not kept.due]
        for surplus in given_up[1 : 1 - _MOST_KEPT]:  # the oldest are listed, and cancelled, as one
            given_up[0].text += f"\n{surplus.text}"
            agenda.remove(surplus.id)
        return agenda.reminder(reminder.id) is not None
