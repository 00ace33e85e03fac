"""`new`, `run`, `log` and `grant`: the commands that need no model."""

import re
import shlex
import sys
from argparse import Namespace

from selfmod.chat import loop
from selfmod.chat.commands import show_entry
from selfmod.chat.display import Display
from selfmod.chat.screen import screen_for
from selfmod.errors import SetupError
from selfmod.history.git import require_git
from selfmod.history.repository import Repository
from selfmod.program import grants
from selfmod.program.locate import create, existing
from selfmod.program.subject import Program
from selfmod.sandbox.access import Access
from selfmod.source.commands import UnknownCommand, entry_for
from selfmod.source.toolcall import ToolCall
from selfmod.turn.kinds import KINDS
from selfmod.turn.policy import Policy
from selfmod.turn.settle import settle


def new(arguments: Namespace) -> int:
    path = create(arguments.program, arguments.seed)
    screen = screen_for(sys.stdout)
    screen.say(f"Made {path}")
    screen.say(f"Talk to it with: selfmod chat {shlex.quote(arguments.program)}", "faint")
    return 0


def run(arguments: Namespace) -> int:
    """Typing the command is its approval. Only its output goes to standard output."""
    program = Program(existing(arguments.program))
    status = screen_for(sys.stderr)
    display = Display(screen_for(sys.stdout), status, status)
    try:
        entry_for(program.current().outline, arguments.command)
    except UnknownCommand as error:
        raise SetupError(str(error)) from error
    loop.warn(program, status)
    with program.locked():
        proposal = program.run(ToolCall(arguments.command, tuple(arguments.arguments)))
        outcome = display.follow(
            settle(program, proposal, Policy(True, frozenset(KINDS)), None), "Running"
        )
    if outcome.status != "unchanged":
        display.ended(outcome)
    return outcome.exit_status


def log(arguments: Namespace) -> int:
    path = existing(arguments.program)
    require_git()
    screen, repository = screen_for(sys.stdout), Repository.find(path)
    entries = repository.log(path) if repository else []
    for entry in entries:
        show_entry(screen, entry)
    if not entries:
        screen.say(f"{path} has no versions yet.")
    return 0


def grant(arguments: Namespace) -> int:
    program = Program(existing(arguments.program))
    screen = screen_for(sys.stdout)
    program.current()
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


def _named(arguments: Namespace, program: Program) -> Access:
    for name in arguments.variable:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise SetupError("--variable takes only a name, such as PRICE_KEY, and no value.")
    folders = tuple(grants.real_folder(each) for each in arguments.folder)
    for folder in () if arguments.revoke else folders:
        grants.require_grantable(folder, program.path, program.file.repository.git_folder)
    return Access(folders, arguments.network, tuple(arguments.variable))
