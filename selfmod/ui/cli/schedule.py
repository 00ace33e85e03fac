"""`schedule`."""

import shlex
import sys
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.program import grants
from selfmod.program.locate import path_of
from selfmod.program.schedules import Agenda, Schedule, add, cancel
from selfmod.source.syntax.commands import ToolCall
from selfmod.state.notifier import Notifier
from selfmod.timing import real_clock, shown
from selfmod.ui.chat import loop
from selfmod.ui.chat.screen import Screen, screen_for
from selfmod.ui.cli.invocation import Invocation

_NEEDS_WATCH = "Schedules run only while `selfmod watch DIR` is running, on any folder."


def schedule(call: Invocation) -> int:
    arguments, screen = call.arguments, screen_for(sys.stdout)
    if arguments.when is not None and arguments.cancel is not None:
        raise SetupError("Give either a time and a command, or --cancel.")
    if arguments.when is None and arguments.notify is not None:
        raise SetupError("--notify goes with a time and a command.")
    if call.folder:
        raise SetupError(f"{call.folder} is a folder. Its schedules go in operations/crontab.")
    if arguments.when is not None:
        _add(call, screen)
    elif arguments.cancel is not None:
        _cancel(_path(call), arguments.cancel, screen)
    else:
        _list(Agenda.read(_path(call)), screen)
    return 0


def _path(call: Invocation) -> Path:
    """A program that is gone may have left schedules."""
    path = path_of(call.arguments.program)
    return path if Agenda.read(path).entries else call.path


def _add(call: Invocation, screen: Screen) -> None:
    arguments, program = call.arguments, call.program
    notifier = Notifier() if arguments.notify is None else Notifier.of(arguments.notify)
    command = ToolCall(arguments.command, tuple(arguments.arguments))
    made, before = add(program, arguments.when, command, notifier, real_clock())
    renewed = " was there already, and is approved anew" if before else ""
    screen.say(f"Schedule {made.id}{renewed}: `{command}` runs next on {_next_run(made)}.")
    if before and before.notifier.words not in ((), made.notifier.words):
        screen.say(f"`{shlex.join(before.notifier.words)}` is no longer notified.", "warning")
    if program.runner.grants:
        screen.say(f"Without asking, it may use {grants.describe(program.runner.grants)}.")
    loop.warn(program, screen)
    if not made.notifier.exists:
        screen.say(
            "With no --notify, notify-send or osascript, only `selfmod watch` shows its output.",
            "warning",
        )
    screen.say(_NEEDS_WATCH, "faint")


def _cancel(path: Path, identifier: str, screen: Screen) -> None:
    if identifier not in [each.id for each in Agenda.read(path).entries]:
        raise SetupError(
            f"There is no schedule {identifier}. "
            f"`selfmod schedule {shlex.quote(str(path))}` lists them."
        )
    cancel(path, identifier)
    screen.say(f"Cancelled {identifier}.")


def _list(agenda: Agenda, screen: Screen) -> None:
    rows = [[each.id, each.when, _next_run(each), str(each.call)] for each in agenda.schedules]
    if rows:
        screen.table([["id", "when", "next run", "command"], *rows])
    else:
        screen.say("No schedules.")
    for each in agenda.schedules:
        if each.problem:
            screen.say(f"{each.id}: {each.problem}", "warning")
    for reminder in agenda.reminders:
        screen.say(f"{reminder.id} is not delivered. {reminder.problem}".rstrip(), "warning")
        screen.code(reminder.text)
    if rows:
        screen.say(_NEEDS_WATCH, "faint")


def _next_run(schedule: Schedule) -> str:
    if schedule.due is None:
        return "never"
    overdue = " (overdue)" if schedule.due < real_clock() else ""
    return shown(schedule.due, schedule.timing.zone) + overdue
