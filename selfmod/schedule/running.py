"""One run of a schedule. Killed at any point, it is neither lost nor done twice."""

from dataclasses import replace
from pathlib import Path

from selfmod.errors import BadReply, SelfmodError
from selfmod.program.subject import StoredProgram
from selfmod.schedule.agenda import editing
from selfmod.schedule.entries import Reminder, Schedule, Started
from selfmod.times.timing import Clock
from selfmod.turn.events import Delivered, Event, follow
from selfmod.turn.proposal import Outcome
from selfmod.turn.settle import settle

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
        return follow(settle(program, proposal, policy, None), self._keep_output)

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
