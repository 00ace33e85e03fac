"""`new`, `run` and `grant`."""

import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.history.fork import fork
from selfmod.program import grants
from selfmod.program.candidate import changed_names
from selfmod.program.locate import create, existing, folder_seeds, new_path, path_of
from selfmod.program.subject import Loader, StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.syntax.commands import ToolCall, UnknownCommand
from selfmod.turn.approval import Policy, settle
from selfmod.turn.kinds import KINDS
from selfmod.turn.overwritten import offer_back
from selfmod.ui.chat import loop
from selfmod.ui.chat.display import Display
from selfmod.ui.chat.screen import Screen, screen_for
from selfmod.ui.cli.invocation import Invocation, open_history


def new(call: Invocation) -> int:
    arguments = call.arguments
    if arguments.seed in folder_seeds():
        from selfmod.ui.cli.folders import new_folder

        return new_folder(arguments.program, arguments.seed)
    if arguments.source is None:
        path = create(arguments.program, arguments.seed)
    else:
        path = _fork(call, arguments.source)
    screen = screen_for(sys.stdout)
    screen.say(f"Made {path}")
    screen.say(f"Talk to it with: selfmod chat {shlex.quote(arguments.program)}", "faint")
    return 0


def _fork(call: Invocation, written: str) -> Path:
    """In a chat, `@VERSION` alone is a version of its program."""
    name, at, version = written.rpartition("@")
    if not at or (name and not path_of(name).exists() and path_of(written).exists()):
        name, version = written, ""
    source = call.path if call.session and not name else existing(name)
    if not version:
        StoredProgram(source).current()  # the latest version includes an edit by hand
    history, path = open_history(source), new_path(call.arguments.program, source.suffix or ".py")
    fork(history, history.find(version or None), path)
    return path


def run(call: Invocation) -> int:
    """Typing the command is its approval. Only its output goes to standard output."""
    arguments, program = call.arguments, call.program
    status = screen_for(sys.stderr)
    display = Display(screen_for(sys.stdout), status, status)
    command = ToolCall(arguments.command, tuple(arguments.arguments))
    if arguments.at is not None:
        return _run_as_it_was(call, command, status)
    _require_command(program.current(), command)
    loop.warn(program, status)
    display.follow(offer_back(program, can_ask=False), "Running")
    with program.locked():
        steps = settle(program, program.run(command), Policy(True, frozenset(KINDS)))
        outcome = display.follow(steps, "Running")
    if outcome.status != "unchanged":
        display.ended(outcome)
    return outcome.exit_status


def _require_command(version: LoadedVersion, command: ToolCall) -> None:
    try:
        version.require_command(command.name)
    except UnknownCommand as error:
        raise SetupError(str(error)) from error


def _run_as_it_was(call: Invocation, command: ToolCall, status: Screen) -> int:
    """With no grants, and nothing is saved."""
    loader = Loader(call.program, call.front.person)
    version = loader.at(call.history, call.history.find(call.arguments.at))
    _require_command(version, command)
    result = loader.runner.run(version, command)
    if result.needs_grant:
        raise SelfmodError(f"`{command}` needs a grant, and an old version has none.")
    if result.output:
        screen_for(sys.stdout).say(result.output.replace("\r\n", "\n").removesuffix("\n"))
    for remark in result.remarks:
        status.say(remark, "note")
    if changed_names(version.data, result.data):
        status.say("Not saved: an old version cannot change.", "faint")
    return 0


def grant(call: Invocation) -> int:
    arguments, program = call.arguments, call.program
    screen = screen_for(sys.stdout)
    if program.current().language:
        raise SetupError("Only a Python program can be given grants.")
    with program.locked():
        outline = program.current().outline
        if arguments.revoke:
            grants.revoke(program.records, _named(arguments, program))
        elif named := _named(arguments, program):
            grants.pin(program.records, program.runner.grants | named, outline)
        program.current()
    screen.say(f"{program.path} may use {grants.describe(program.runner.grants)}.")
    loop.warn(program, screen)
    return 0


def _named(arguments: Namespace, program: StoredProgram) -> Access:
    for name in arguments.variable:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise SetupError("--variable takes only a name, such as PRICE_KEY, and no value.")
    folders = tuple(grants.real_folder(each) for each in arguments.folder)
    for folder in () if arguments.revoke else folders:
        grants.require_grantable(folder, program.path, program.file.repository.git_folder)
    return Access(folders, arguments.network, tuple(arguments.variable))
