"""Running the entries of a workspace's crontab, each of which only points to a spec."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from selfmod.check.rules import cron
from selfmod.check.rules.cron import CRONTAB, CronEntry
from selfmod.check.tree import Tree
from selfmod.errors import SetupError
from selfmod.git.lock import claimed
from selfmod.state.jobs import AFTER_AN_ERROR, Level, Report, cause_of, file_version
from selfmod.state.records import Records
from selfmod.timing import (
    NEVER,
    Clock,
    machine_zone,
    next_by_cron,
    real_clock,
    shown,
    zone_named,
)
from selfmod.turn.proposal import Outcome

Run = Callable[[str, str], Outcome]  # given a spec and a task
_RECORD = "crontab"


@dataclass(frozen=True)
class _Job:
    when: str
    zone: ZoneInfo
    spec: str

    def __str__(self) -> str:
        return f"{self.when} {self.zone.key} {self.spec}"

    def after(self, now: datetime) -> datetime:
        return next_by_cron(self.when, self.zone, now)


class Crontab:
    def __init__(self, workspace: Path, clock: Clock = real_clock) -> None:
        self._workspace, self._clock = workspace, clock
        self._file = workspace / CRONTAB
        self._records = Records(workspace.resolve())
        self._stamp: object = None
        self._quiet_until = NEVER
        self._faults: list[str] = []

    def run_due(self, run: Run, report: Report) -> None:
        """For a daemon to call every second. While nothing is due, it reads no file."""
        stamp = file_version(self._file)
        if stamp == self._stamp and self._clock() < self._quiet_until:
            return
        self._stamp, self._quiet_until = stamp, self._clock()
        try:
            with claimed(self._records.folder / f"{_RECORD}.lock") as is_ours:
                if is_ours:
                    jobs, faults = self._read()
                    self._complain(faults, report)
                    upcoming = self._run_jobs(jobs, run, report)
                    self._quiet_until = min(
                        upcoming, self._clock() + AFTER_AN_ERROR if faults else NEVER
                    )
        except Exception as error:
            self._complain([*self._faults, f"{CRONTAB} is not run. {cause_of(error)}"], report)
            self._quiet_until = self._clock() + AFTER_AN_ERROR

    def _complain(self, faults: list[str], report: Report) -> None:
        said, self._faults = self._faults, list(dict.fromkeys(faults))
        for fault in self._faults:
            if fault not in said:
                report(self._workspace, fault, "error")

    def _read(self) -> tuple[list[_Job], list[str]]:
        tree, jobs, faults = Tree(self._workspace), [], []
        if self._stamp and tree.document(CRONTAB) is None:
            raise SetupError("It cannot be read. Check its size and permissions.")
        for entry in cron.entries(tree, [CRONTAB]):
            try:
                jobs.append(_job(tree, entry, self._clock()))
            except SetupError as error:
                faults.append(f"{CRONTAB}:{entry.line} is not run. {error}")
        return list(dict.fromkeys(jobs)), faults

    def _run_jobs(self, jobs: list[_Job], run: Run, report: Report) -> datetime:
        """Returns when the next is due. A run is recorded first, so it never happens twice."""
        stored = self._records.read(_RECORD)
        if spec := stored.get("running"):
            sentence = f"The run of {spec} was interrupted, and is not repeated."
            report(self._workspace, sentence, "warning")
        known = {name: datetime.fromisoformat(at) for name, at in stored.get("due", {}).items()}
        due = {str(job): known.get(str(job)) or job.after(self._clock()) for job in jobs}
        if due != known or spec:
            self._store(due, "")
        for job in jobs:
            if (moment := due[str(job)]) <= self._clock():
                due[str(job)] = job.after(self._clock())
                self._store(due, job.spec)
                outcome = run(job.spec, f"Do the run that was due on {shown(moment, job.zone)}.")
                self._store(due, "")
                report(self._workspace, *_told(job.spec, outcome))
        return min(due.values(), default=NEVER)

    def _store(self, due: dict[str, datetime], running: str) -> None:
        moments = {name: moment.isoformat() for name, moment in due.items()}
        self._records.write(_RECORD, due=moments, running=running)


def _job(tree: Tree, entry: CronEntry, now: datetime) -> _Job:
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
    job = _Job(entry.when, zone_named(entry.zone) if entry.zone else machine_zone(), entry.spec)
    job.after(now)
    return job


def _told(spec: str, outcome: Outcome) -> tuple[str, Level]:
    if outcome.error or outcome.status in ("failed", "rejected"):
        return f"{spec} failed. {outcome.error or ''}".rstrip(), "error"
    if outcome.pending:
        return f"{spec} waits for `selfmod pending approve {outcome.pending}`.", "warning"
    said = [*outcome.changes, *outcome.notes, *outcome.hints, outcome.output.strip()]
    return "\n".join([f"Ran {spec}.", *filter(None, said)]), "plain"
