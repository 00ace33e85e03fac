"""Running the entries of a workspace's crontab, each of which only points to a spec."""

import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from selfmod.check.rules import cron
from selfmod.check.rules.cron import CRONTAB, CronEntry
from selfmod.check.tree import Tree
from selfmod.daemon.budget import CapReached, Unavailable
from selfmod.errors import SetupError
from selfmod.folder.agent.trust import Untrusted
from selfmod.folder.workspace import heartbeat
from selfmod.git.lock import claimed
from selfmod.models.interface import ModelError
from selfmod.program import outbox
from selfmod.state.jobs import (
    AFTER_AN_ERROR,
    Backoff,
    Complaints,
    Job,
    JobScheduler,
    Level,
    Next,
    Report,
    cause_of,
    file_version,
)
from selfmod.state.once import Attempt, Once
from selfmod.state.records import Records
from selfmod.timing import NEVER, Clock, machine_zone, next_by_cron, real_clock, shown, zone_named
from selfmod.turn.proposal import Outcome

RunSpec = Callable[[str, str], Outcome]  # given a spec and a task
DEFERRALS = Unavailable, ModelError, Untrusted  # for which a run waits, and is tried again
_AFTER_A_CAP = Backoff(900)
_TRYING_AGAIN = Backoff(60, 60, 300, 900)
_RECORD = "crontab"


@dataclass(frozen=True)
class _Entry:
    """A sound line of the crontab. Its text is the key under which its next run is stored."""

    when: str
    zone: ZoneInfo
    spec: str

    def __str__(self) -> str:
        return f"{self.when} {self.zone.key} {self.spec}"

    def after(self, now: datetime) -> datetime:
        return next_by_cron(self.when, self.zone, now)


@dataclass
class _Progress:
    """The stored record: when each entry runs next, and the spec that is under way."""

    due: dict[str, str] = field(default_factory=dict)
    running: str = ""
    waiting: list[str] = field(default_factory=list)  # deferred, as the user has been told


class Crontab:
    """One workspace's crontab. Runs that were missed happen once, and none happens twice."""

    def __init__(self, workspace: Path, clock: Clock = real_clock) -> None:
        self._workspace, self._clock = workspace, clock
        self._records = Records(workspace.resolve())
        self._jobs, self._complaints = JobScheduler(clock), Complaints()
        self._held: dict[_Entry, datetime] = {}  # deferred, each with the time of its next try
        self._deferrals = Counter[_Entry]()  # in a row
        self._waiting: set[str] = set()

    def run_due(self, run_spec: RunSpec, report: Report) -> None:
        """Run what is due. A daemon calls it every second: until then, it reads no file."""

        def on_error(error: Exception) -> None:
            fault = f"{CRONTAB} is not run. {cause_of(error)}"
            self._complaints.update([*self._complaints.standing, fault], self._workspace, report)

        run, version = partial(self._run, run_spec, report), file_version(self._workspace / CRONTAB)
        self._jobs.offer(Job(CRONTAB, run, version=version, on_error=on_error))
        self._jobs.run_due()

    def _run(self, run_spec: RunSpec, report: Report) -> Next:
        with claimed(self._records.folder / f"{_RECORD}.lock") as is_ours:
            if not is_ours:
                return timedelta()
            entries, faults = self._read()
            self._complaints.update(faults, self._workspace, report)
            due = self._resume(entries, report)
            for entry in entries:
                if self._next_try(entry, due) <= self._clock():
                    self._run_entry(entry, due, run_spec, report)
            tries = [self._next_try(entry, due) for entry in entries]
            return min([*tries, self._clock() + AFTER_AN_ERROR if faults else NEVER])

    def _next_try(self, entry: _Entry, due: dict[_Entry, datetime]) -> datetime:
        return max(due[entry], self._held.get(entry, due[entry]))

    def _read(self) -> tuple[list[_Entry], list[str]]:
        """The sound entries, and what is wrong with the others."""
        tree, entries, faults = Tree(self._workspace), [], []
        if file_version(self._workspace / CRONTAB) and tree.document(CRONTAB) is None:
            raise SetupError("It cannot be read. Check its size and permissions.")
        for written in cron.entries(tree, [CRONTAB]):
            try:
                entries.append(_checked(tree, written, self._clock()))
            except SetupError as error:
                faults.append(f"{CRONTAB}:{written.line} is not run. {error}")
        return list(dict.fromkeys(entries)), faults

    def _resume(self, entries: list[_Entry], report: Report) -> dict[_Entry, datetime]:
        """When each entry is due. A new one waits for its first time."""
        stored = self._records.load(_RECORD, _Progress)
        self._waiting = set(stored.waiting) & set(map(str, entries))
        known = {name: datetime.fromisoformat(moment) for name, moment in stored.due.items()}
        due = {entry: known.get(str(entry)) or entry.after(self._clock()) for entry in entries}

        def tell_interrupted(_: Attempt[Outcome]) -> None:
            sentence = f"The run of {stored.running} was interrupted, and is not repeated."
            report(self._workspace, sentence, "warning")
            self._send(sentence)
            self._store(due)

        if stored.running:
            Once(tell_interrupted).recover()
        elif known.keys() != set(map(str, entries)):
            self._store(due)
        return due

    def _run_entry(
        self, entry: _Entry, due: dict[_Entry, datetime], run_spec: RunSpec, report: Report
    ) -> None:
        was_due, was_told = due[entry], str(entry) in self._waiting
        task = (
            f"Do the run that was due on {shown(was_due, entry.zone)}. Its result goes to the user."
        )
        self._held.pop(entry, None)
        self._waiting.discard(str(entry))
        due[entry] = entry.after(self._clock())
        if self._has_nothing_to_do(entry.spec):
            return self._store(due)

        def confirm(attempt: Attempt[Outcome]) -> None:
            assert attempt.result
            report(self._workspace, *_told(entry.spec, attempt.result))
            self._send_result(entry.spec, attempt.result)
            self._store(due)

        try:
            Once(confirm).run(
                partial(self._store, due, running=entry.spec), partial(run_spec, entry.spec, task)
            )
        except DEFERRALS as error:  # nothing of the run was saved, so it stays due
            self._deferrals[entry] += 1
            backoff = _AFTER_A_CAP if isinstance(error, CapReached) else _TRYING_AGAIN
            self._held[entry] = backoff.next_try(self._clock(), self._deferrals[entry]) or NEVER
            due[entry], message = was_due, f"{entry.spec} waits. {error}"
            self._waiting.add(str(entry))
            self._store(due)
            if self._deferrals[entry] == 1:
                report(self._workspace, message, "error")
            if not was_told:
                self._send(message)
        else:
            del self._deferrals[entry]

    def _has_nothing_to_do(self, spec: str) -> bool:
        checklist = Tree(self._workspace).document(spec) if spec == heartbeat.HEARTBEAT else None
        return checklist is not None and heartbeat.is_blank(checklist.text)

    def _send_result(self, spec: str, outcome: Outcome) -> None:
        text = _message(spec, outcome)
        if text and spec == heartbeat.HEARTBEAT:
            message = heartbeat.SentMessage.of(outcome, text, self._clock())
            if not heartbeat.is_repeat(self._records, message):
                self._send(text)
                heartbeat.note_sent(self._records, message)
        elif text:
            self._send(text)

    def _send(self, text: str) -> None:
        outbox.queue(self._workspace.resolve(), text, self._clock())

    def _store(self, due: dict[_Entry, datetime], running: str = "") -> None:
        moments = {str(entry): moment.isoformat() for entry, moment in due.items()}
        self._records.save(_RECORD, _Progress(moments, running, sorted(self._waiting)))


def _checked(tree: Tree, entry: CronEntry, now: datetime) -> _Entry:
    if not entry.when:
        raise SetupError("Write `MIN HOUR DAY MONTH WEEKDAY SPEC` or `@daily SPEC`.")
    written = posixpath.normpath(entry.payload.strip("`\"'"))
    paths = written, f"operations/{written}"
    if not any(entry.spec in (path, f"{path}/README.md") for path in paths):
        raise SetupError(
            "An entry only names a spec. "
            "Move the behaviour to a README.md under `operations/`, and leave only that path here."
        )
    if not tree.exists(entry.spec):
        raise SetupError(f"`{entry.spec}` does not exist. Correct the path, or remove the entry.")
    zone = zone_named(entry.zone) if entry.zone else machine_zone()
    next_by_cron(entry.when, zone, now)  # raises if the time is no good
    return _Entry(entry.when, zone, entry.spec)


def _told(spec: str, outcome: Outcome) -> tuple[str, Level]:
    if outcome.error or outcome.status in ("failed", "rejected"):
        return f"{spec} failed. {outcome.error or ''}".rstrip(), "error"
    if outcome.pending:
        return f"{spec} waits for `selfmod pending approve {outcome.pending}`.", "warning"
    said = [*outcome.changes, *outcome.notes, *outcome.hints, outcome.output.strip()]
    return "\n".join([f"Ran {spec}.", *filter(None, said)]), "plain"


def _message(spec: str, outcome: Outcome) -> str:
    """What the user is sent: the run's words, or else what it changed or why it did not."""
    told, level = _told(spec, outcome)
    is_heartbeat = spec == heartbeat.HEARTBEAT
    result = heartbeat.alert_in(outcome.output) if is_heartbeat else outcome.output.strip()
    words = "\n".join([result, *outcome.notes]).strip()
    if level != "plain":
        return f"{words}\n{told}".strip()
    return words or (told if outcome.changes and not is_heartbeat else "")
