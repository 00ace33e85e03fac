"""`schedule`: adding, cancelling and listing a program's schedules."""

import shlex
import sys

from selfmod.app import schedules
from selfmod.config import read_config
from selfmod.daemon.presence import is_running
from selfmod.errors import SetupError
from selfmod.program import grants
from selfmod.program.schedules import Agenda, Schedule
from selfmod.source.syntax.commands import ToolCall
from selfmod.timing import real_clock, shown
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.screen import Screen, screen_for

_NEEDS_WATCH = "Schedules run only while `selfmod watch` does. `selfmod watch --install` starts it."


def schedule(call: Invocation) -> int:
    arguments, screen = call.arguments, screen_for(sys.stdout)
    if arguments.when is not None and arguments.cancel is not None:
        raise SetupError("Give either a time and a command, or --cancel.")
    if arguments.when is None and arguments.notify is not None:
        raise SetupError("--notify goes with a time and a command.")
    call.refuse_agents()
    if call.folder:
        raise SetupError(f"{call.folder} is a folder. Its schedules go in operations/crontab.")
    if arguments.when is not None:
        _add(call, screen)
    elif arguments.cancel is not None:
        schedules.cancel(arguments.program, arguments.cancel)
        screen.say(f"Cancelled {arguments.cancel}.")
    else:
        _list(schedules.agenda(arguments.program), screen)
    return 0


def _add(call: Invocation, screen: Screen) -> None:
    arguments, program = call.arguments, call.program
    command = ToolCall(arguments.command, tuple(arguments.arguments))
    made, before = schedules.add(program, arguments.when, command, arguments.notify)
    renewed = " was there already, and is approved anew" if before else ""
    screen.say(f"Schedule {made.id}{renewed}: `{command}` runs next on {_next_run(made)}.")
    if before and before.notifier.words not in ((), made.notifier.words):
        screen.say(f"`{shlex.join(before.notifier.words)}` is no longer notified.", "warning")
    if program.runner.grants:
        screen.say(f"Without asking, it may use {grants.describe(program.runner.grants)}.")
    call.show_warnings(screen)
    if not (made.notifier.exists or read_config().notify or is_running("with-notifier")):
        screen.say(
            "With no --notify, notify-send or osascript, only `selfmod watch` or a chat shows it.",
            "warning",
        )
    if not is_running():
        screen.say(_NEEDS_WATCH, "faint")


def _list(agenda: Agenda, screen: Screen) -> None:
    rows = [[entry.id, entry.when, _next_run(entry), str(entry.call)] for entry in agenda.schedules]
    if rows:
        screen.table([["id", "when", "next run", "command"], *rows])
    else:
        screen.say("No schedules.")
    for entry in agenda.schedules:
        if entry.problem:
            screen.say(f"{entry.id}: {entry.problem}", "warning")
    for reminder in agenda.reminders:
        screen.say(f"{reminder.id} is not delivered. {reminder.problem}".rstrip(), "warning")
        screen.code(reminder.text)
    if rows and not is_running():
        screen.say(_NEEDS_WATCH, "faint")


def _next_run(schedule: Schedule) -> str:
    if schedule.due is None:
        return "never"
    overdue = " (overdue)" if schedule.due < real_clock() else ""
    return shown(schedule.due, schedule.timing.zone) + overdue
