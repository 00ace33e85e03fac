"""A program's schedules: adding, listing and cancelling them. `selfmod watch` runs them."""

import shlex
from dataclasses import replace
from pathlib import Path

from selfmod.config import read_config
from selfmod.errors import SetupError
from selfmod.paths import config_file
from selfmod.program import schedules
from selfmod.program.locate import existing, path_of
from selfmod.program.schedules import Agenda, Schedule
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import ToolCall
from selfmod.state.notifier import Notifier
from selfmod.timing import real_clock


def add(
    program: StoredProgram, when: str, command: ToolCall, notify: str | None
) -> tuple[Schedule, Schedule | None]:
    """Schedule a command. Returns the schedule, and how it was before if it was there already."""
    notifier = Notifier() if notify is None else Notifier.of(notify)
    return schedules.add(program, when, command, notifier, real_clock())


def chosen_notifier(notify: str | None) -> Notifier:
    """The notifier that `watch --notify` names, or else the config file, or else the desktop."""
    if notify is not None:
        return Notifier.of(notify)
    if configured := read_config().notify:
        notifier = Notifier.of(configured, f"`notify` in {config_file()}")
        return replace(notifier, folder=str(Path.home()))
    return Notifier()


def agenda(name: str) -> Agenda:
    """A program's schedules, and its reminders that were not delivered."""
    return Agenda.read(_path(name))


def cancel(name: str, identifier: str) -> None:
    """Remove a schedule, or a reminder that was not delivered."""
    path = _path(name)
    if identifier not in [entry.id for entry in Agenda.read(path).entries]:
        raise SetupError(
            f"There is no schedule {identifier}. "
            f"`selfmod schedule {shlex.quote(str(path))}` lists them."
        )
    schedules.cancel(path, identifier)


def _path(name: str) -> Path:
    """The program's path. It need not exist if it has left schedules behind."""
    path = path_of(name)
    return path if Agenda.read(path).entries else existing(name)
