"""Making a schedule. What is wrong with it is said now, and not when it is due."""

from dataclasses import replace
from datetime import datetime

from selfmod.errors import BadReply, SetupError
from selfmod.program.subject import StoredProgram
from selfmod.schedule.agenda import editing
from selfmod.schedule.approval import Approval
from selfmod.schedule.entries import Schedule
from selfmod.schedule.notifier import Notifier
from selfmod.source.arguments import misfit
from selfmod.source.commands import Signature, UnknownCommand
from selfmod.source.toolcall import ToolCall
from selfmod.times.when import read_when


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
