"""A program's schedules and undelivered reminders: making them, and keeping them on disk.

The dataclasses here are a stored format: see docs/formats.md. `daemon.reminders` runs them.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.lock import exclusive
from selfmod.paths import data_folder
from selfmod.program.grants import whole_code_digest
from selfmod.program.runner import why_unconfined
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import Signature, ToolCall, UnknownCommand, argument_fault
from selfmod.state.notifier import Notifier
from selfmod.state.records import Records
from selfmod.state.trust import Pin, digest
from selfmod.storage import load_record, save_record
from selfmod.timing import Timing, machine_zone, real_clock, wall_clock, zone_named
from selfmod.turn.approval import Policy
from selfmod.turn.kinds import KINDS
from selfmod.turn.proposal import Proposal
from selfmod.turn.reminders import time_in_words
from selfmod.when import read_when

T = TypeVar("T")

FORMAT = 2  # version 1 has no repeats that count from a day, and opens as it is
RECORD = "schedules"
_LATE = timedelta(minutes=5)
_CURE = "Read the program, then type the same schedule again to approve that."


def _new_id() -> str:
    return os.urandom(3).hex()


@dataclass(frozen=True)
class Approval:
    """What typing a schedule approved: its command, with the code and grants that it had then."""

    command_code: str  # a digest of the code that the command reaches
    program_code: str
    access: Access

    @classmethod
    def of(cls, program: StoredProgram, command: str) -> "Approval":
        version = program.current()
        return cls(
            _command_code(version, command), whole_code_digest(version), program.runner.grants
        )

    def require_loadable(self, program: StoredProgram) -> None:
        """Refuse changed code that would run unconfined. Call it first: loading runs a program."""
        with program.path.open("rb") as file:
            sketch = program.runner.sketch(file.read(MAX_PROGRAM_BYTES + 1))
        is_approved = Pin(code=self.program_code).covers(lambda: whole_code_digest(sketch))
        if not is_approved and why_unconfined(program.path):
            raise SelfmodError(f"The code has changed, and would run unconfined. {_CURE}")

    def policy_for(self, program: StoredProgram, command: str, proposal: Proposal) -> Policy:
        """What a run may do. Changed code gets what `--yes` gives, and is refused any more."""
        if proposal.is_effect and program.runner.grants - self.access:
            raise SelfmodError(f"The program has been granted more since. {_CURE}")
        if Pin(code=self.command_code).covers(lambda: _command_code(program.current(), command)):
            return Policy(yes=True, allow=frozenset(KINDS))
        if proposal.needs:
            does = "use the grants" if proposal.is_effect else "remove or replace much"
            raise SelfmodError(f"Its code has changed, and it would {does}. {_CURE}")
        return Policy(yes=True)


@dataclass
class Started:
    """The note that a run writes before it changes anything: see `state.once`."""

    output: str
    reaches_outside: bool


@dataclass
class Schedule:
    """A command of the program's that runs at a time, once or again and again."""

    when: str  # as typed
    timing: Timing
    due: datetime | None  # None once it has failed for good
    call: ToolCall
    notifier: Notifier
    approval: Approval
    started: Started | None = None
    problem: str = ""
    id: str = field(default_factory=_new_id)

    @property
    def texts(self) -> list[str]:
        """Whatever in it may hold the user's words."""
        printed = self.started.output if self.started else ""
        words = " ".join([self.call.name, *self.call.arguments])
        return [self.when, words, " ".join(self.notifier.words), printed, self.problem]


@dataclass
class Reminder:
    """What a run printed or a record says, kept until a notifier or a chat has taken it."""

    text: str
    notifier: Notifier
    due: datetime | None  # None once it is no longer tried
    tries: int = 0
    is_being_sent: bool = False
    problem: str = ""
    id: str = field(default_factory=_new_id)
    meant_for: datetime | None = None  # the time in its record

    def said(self, now: datetime) -> str:
        """Its text and, if it comes late, when it was due."""
        if self.meant_for is None or now - self.meant_for < _LATE:
            return self.text
        zone = machine_zone()
        when = time_in_words(wall_clock(self.meant_for, zone), wall_clock(now, zone).date())
        first, newline, rest = self.text.partition("\n")
        return f"{first} (was due {when}){newline}{rest}"

    @property
    def texts(self) -> list[str]:
        """Whatever in it may hold the user's words."""
        return [self.text, " ".join(self.notifier.words), self.problem]


@dataclass
class Agenda:
    """One program's schedules and undelivered reminders. Change it through `editing`."""

    schedules: list[Schedule] = field(default_factory=list)
    reminders: list[Reminder] = field(default_factory=list)

    @classmethod
    def read(cls, program: Path) -> "Agenda":
        return _load(Records(program).file(RECORD), cls) or cls()

    @property
    def entries(self) -> list[Schedule | Reminder]:
        return [*self.schedules, *self.reminders]

    def schedule(self, identifier: str) -> Schedule | None:
        return next((schedule for schedule in self.schedules if schedule.id == identifier), None)

    def reminder(self, identifier: str) -> Reminder | None:
        return next((reminder for reminder in self.reminders if reminder.id == identifier), None)

    def remove(self, identifier: str) -> None:
        self.schedules = [kept for kept in self.schedules if kept.id != identifier]
        self.reminders = [kept for kept in self.reminders if kept.id != identifier]


@contextmanager
def editing(program: Path) -> Iterator[Agenda]:
    """Lock, read and then save the agenda. Never hold it while a command runs: the user waits."""
    records = Records(program)
    records.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with exclusive(records.folder):
        agenda = Agenda.read(program)
        yield agenda
        if agenda.entries:
            fields = asdict(agenda, dict_factory=_with_times_as_text)
            save_record(records.file(RECORD), FORMAT, fields, program=str(program))
        else:
            records.file(RECORD).unlink(missing_ok=True)


def add(
    program: StoredProgram, when: str, call: ToolCall, notifier: Notifier, now: datetime
) -> tuple[Schedule, Schedule | None]:
    """Store a schedule, and return it with what it was before, if it was there already.

    One that was there gets only a new approval and any new notifier. What is wrong with a schedule
    is raised here, and not left until it is due.
    """
    timing, due = read_when(when, now)
    _require_runnable(program, call)
    new = Schedule(when, timing, due, call, notifier, Approval.of(program, call.name))
    with editing(program.path) as agenda:
        for old in agenda.schedules:
            # "every 2 weeks", typed again on another day, has another start.
            is_retyped = timing.repeats and (old.when, old.timing.zone) == (when, timing.zone)
            is_same = old.timing == timing and (timing.repeats or old.due == due)
            if old.call == call and (is_retyped or is_same):
                before = replace(old)
                old.notifier = notifier if notifier.words else old.notifier
                old.approval, old.problem = new.approval, ""
                return old, before
        agenda.schedules.append(new)
    return new, None


def _require_runnable(program: StoredProgram, call: ToolCall) -> None:
    version = program.current()
    try:
        version.require_command(call.name)
    except UnknownCommand as error:
        raise SetupError(str(error)) from error
    signature = next((command for command in version.commands if command.name == call.name), None)
    problem = signature and (
        _miscount(signature, call) or argument_fault(signature, call.arguments, True)
    )
    if problem and not _works(program, call):
        raise SetupError(problem)


def _miscount(signature: Signature, call: ToolCall) -> str:
    taken, given = signature.parameters, len(call.arguments)
    takes_rest = bool(taken) and (taken[-1].takes_many or taken[-1].annotation in ("", "str"))
    required = sum(parameter.is_required for parameter in taken)
    if given >= required and (takes_rest or given <= len(taken)):
        return ""
    names = [
        parameter.name.upper() if parameter.is_required else f"[{parameter.name.upper()}]"
        for parameter in taken
    ]
    return f"`{call.name}` takes {' '.join(names) or 'no arguments'}."


def _works(program: StoredProgram, call: ToolCall) -> bool:
    """Whether a trial run passes: a dispatcher may take what the signatures do not."""
    try:
        return not program.runner.unconfined and bool(program.run(call))
    except BadReply:
        return False


def cancel(program: Path, identifier: str) -> None:
    with editing(program) as agenda:
        agenda.remove(identifier)


def erase_texts(program: Path) -> None:
    """Remove whatever may hold the user's words, and leave a reminder that says so."""
    with editing(program) as agenda:
        gone: list[Schedule | Reminder] = [
            *(schedule for schedule in agenda.schedules if schedule.call.arguments),
            *agenda.reminders,
        ]
        for entry in gone:
            agenda.remove(entry.id)
        for kept in agenda.schedules:
            kept.problem, kept.started = "", kept.started and replace(kept.started, output="")
        if gone:
            text = (
                f"Something was forgotten on another computer, so {program} has lost its "
                "undelivered reminders, and its schedules that had arguments. Make them again."
            )
            agenda.reminders.append(Reminder(text, gone[0].notifier, real_clock()))


def _command_code(version: LoadedVersion, command: str) -> str:
    """The digest of the code that a command reaches. A new command beside it is no change."""
    if version.language:
        return whole_code_digest(version)
    outline = version.outline
    code = [part for part in outline.code() if part.kind != "import"]
    always = [part.node for part in code if part.kind != "function"]
    named = [part.name for part in code if f"_{part.name}".endswith(f"_{command}")]
    reached = outline.reachable([*named, *parsing.mentioned(always)])
    used = [part for part in code if part.kind != "function" or part.name in reached]
    return digest(outline.text[part.start : part.end] for part in used)


def record_files(name: str) -> list[str]:
    """Where each of this user's programs keeps the record of this name, if it has one."""
    top = data_folder() / "programs"
    try:
        return [f"{top}/{key}/{name}.json" for key in os.listdir(top)]
    except OSError:
        return []


@dataclass(frozen=True)
class _Header:
    program: str


def program_of(record_file: Path) -> Path | None:
    """Whose record this is. None if the file has gone."""
    header = _load(record_file, _Header)
    return Path(header.program) if header else None


def _load(file: Path, kind: type[T]) -> T | None:
    """Like `load_record`, for a record that holds time zones."""
    import msgspec

    if (fields := load_record(file, FORMAT, dict)) is None:
        return None
    try:
        return msgspec.convert(fields, kind, dec_hook=lambda _, name: zone_named(name))
    except msgspec.ValidationError as error:
        raise SetupError(f"{file} is damaged. Restore it or delete it.") from error


def _with_times_as_text(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """msgspec knows no zones, and would write `Z` where the format has `+00:00`."""
    zones = {name: value.key for name, value in fields if isinstance(value, ZoneInfo)}
    times = {name: value.isoformat() for name, value in fields if isinstance(value, datetime)}
    return dict(fields) | zones | times
