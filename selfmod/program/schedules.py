"""A program's schedules and undelivered reminders: making them, and keeping them on disk."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.git.lock import exclusive
from selfmod.program.grants import code_texts
from selfmod.program.runner import why_unconfined
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import Signature, ToolCall, UnknownCommand, misfit
from selfmod.state.notifier import Notifier
from selfmod.state.records import Records
from selfmod.timing import Timing, real_clock, zone_named
from selfmod.turn.approval import Policy
from selfmod.turn.kinds import KINDS
from selfmod.turn.proposal import Proposal
from selfmod.when import read_when

# PART: What typing a schedule approved: that command, with the code and the grants that it had
# then.

_CURE = "Read the program, then type the same schedule again to approve that."


@dataclass(frozen=True)
class Approval:
    command_code: str  # a digest of the code that the command reaches
    program_code: str
    access: Access

    @classmethod
    def of(cls, program: StoredProgram, command: str) -> "Approval":
        version = program.current()
        return cls(_command_code(version, command), _program_code(version), program.runner.grants)

    def require_loadable(self, program: StoredProgram) -> None:
        """Loading a program runs it, so this comes first."""
        with program.path.open("rb") as file:
            sketch = program.runner.sketch(file.read(MAX_PROGRAM_BYTES + 1))
        if _program_code(sketch) != self.program_code and why_unconfined(program.path):
            raise SelfmodError(f"The code has changed, and would run unconfined. {_CURE}")

    def policy_for(self, program: StoredProgram, command: str, proposal: Proposal) -> Policy:
        """Changed code gets what `--yes` gives. Raises if the proposal needs more."""
        if proposal.is_effect and program.runner.grants - self.access:
            raise SelfmodError(f"The program has been granted more since. {_CURE}")
        if _command_code(program.current(), command) == self.command_code:
            return Policy(yes=True, allow=frozenset(KINDS))
        if proposal.needs:
            does = "use the grants" if proposal.is_effect else "remove or replace much"
            raise SelfmodError(f"Its code has changed, and it would {does}. {_CURE}")
        return Policy(yes=True)


def _command_code(version: LoadedVersion, command: str) -> str:
    """A new command beside it is no change."""
    if version.language:
        return _program_code(version)
    outline = version.outline
    code = [each for each in outline.code() if each.kind != "import"]
    always = [each.node for each in code if each.kind != "function"]
    named = [each.name for each in code if f"_{each.name}".endswith(f"_{command}")]
    reached = outline.reachable([*named, *parsing.mentioned(always)])
    used = [each for each in code if each.kind != "function" or each.name in reached]
    return _digest(outline.text[each.start : each.end] for each in used)


def _program_code(version: LoadedVersion) -> str:
    other = [each.source for each in version.blocks if each.kind not in ("data", "instructions")]
    return _digest([*code_texts(version.outline), *other])


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


# PART: A schedule, and a reminder on its way to the user. They are a stored format:
# docs/formats.md.


def _new_id() -> str:
    return os.urandom(3).hex()


@dataclass
class Started:
    """Written before a run changes anything, so that one that is cut short can be finished."""

    output: str
    reaches_outside: bool


@dataclass
class Schedule:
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
        printed = self.started.output if self.started else ""
        words = " ".join([self.call.name, *self.call.arguments])
        return [self.when, words, " ".join(self.notifier.words), printed, self.problem]

    def fields(self) -> dict[str, Any]:
        timing = {**vars(self.timing), "zone": self.timing.zone.key}
        parts = {name: getattr(self, name) for name in ("call", "notifier", "approval", "started")}
        nested = {name: part and asdict(part) for name, part in parts.items()}
        return {**vars(self), **nested, "timing": timing, "due": _written(self.due)}

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Schedule":
        timing, call, approval = fields["timing"], fields["call"], fields["approval"]
        access = approval["access"]
        granted = Access(tuple(access["folders"]), access["network"], tuple(access["variables"]))
        return cls(
            fields["when"],
            Timing(zone_named(timing["zone"]), timing["cron"], timing["seconds"]),
            _moment(fields["due"]),
            ToolCall(call["name"], tuple(call["arguments"])),
            _notifier(fields["notifier"]),
            Approval(approval["command_code"], approval["program_code"], granted),
            fields["started"] and Started(**fields["started"]),
            fields["problem"],
            fields["id"],
        )


@dataclass
class Reminder:
    text: str
    notifier: Notifier
    due: datetime | None  # None once it is no longer tried
    tries: int = 0
    is_being_sent: bool = False
    problem: str = ""
    id: str = field(default_factory=_new_id)

    @property
    def texts(self) -> list[str]:
        return [self.text, " ".join(self.notifier.words), self.problem]

    def fields(self) -> dict[str, Any]:
        return {**asdict(self), "due": _written(self.due)}

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Reminder":
        plain = (fields[name] for name in ("tries", "is_being_sent", "problem", "id"))
        return cls(fields["text"], _notifier(fields["notifier"]), _moment(fields["due"]), *plain)


def _notifier(fields: dict[str, Any]) -> Notifier:
    return Notifier(tuple(fields["words"]), fields["folder"])


def _written(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _moment(written: str | None) -> datetime | None:
    return datetime.fromisoformat(written) if written else None


# PART: One program's schedules and undelivered reminders, kept with its other records.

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


# PART: Making a schedule. What is wrong with it is said now, and not when it is due.


def add(
    program: StoredProgram, when: str, call: ToolCall, notifier: Notifier, now: datetime
) -> tuple[Schedule, Schedule | None]:
    """Also how it was, if it was there already. Then only its approval and any notifier are new."""
    timing, due = read_when(when, now)
    _require_runnable(program, call)
    new = Schedule(when, timing, due, call, notifier, Approval.of(program, call.name))
    with editing(program.path) as agenda:
        for old in agenda.schedules:
            if (old.call, old.timing) == (call, timing) and (timing.repeats or old.due == due):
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
    signature = next((each for each in version.commands if each.name == call.name), None)
    problem = signature and (_miscount(signature, call) or misfit(signature, call.arguments, True))
    if problem and not _works(program, call):
        raise SetupError(problem)


def _miscount(signature: Signature, call: ToolCall) -> str:
    taken, given = signature.parameters, len(call.arguments)
    takes_rest = bool(taken) and (taken[-1].takes_many or taken[-1].annotation in ("", "str"))
    if given >= sum(each.is_required for each in taken) and (takes_rest or given <= len(taken)):
        return ""
    names = [each.name.upper() if each.is_required else f"[{each.name.upper()}]" for each in taken]
    return f"`{call.name}` takes {' '.join(names) or 'no arguments'}."


def _works(program: StoredProgram, call: ToolCall) -> bool:
    """A program's own dispatcher may take what its signatures do not. This saves nothing."""
    try:
        return not program.runner.unconfined and bool(program.run(call))
    except BadReply:
        return False
