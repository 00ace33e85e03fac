"""Setting a machine up: `doctor`, `completion`, and the answers that a shell's Tab key gets.

Imports are late, since this file is loaded at every Tab. Completing runs none of any program.
"""

import shutil
import sys
from argparse import Action, Namespace
from contextlib import suppress
from textwrap import TextWrapper
from typing import TYPE_CHECKING

import argcomplete
from argcomplete.completers import FilesCompleter

from selfmod.errors import SelfmodError
from selfmod.paths import runs_folder
from selfmod.turn.kinds import KINDS
from selfmod.ui.cli.parser import build

if TYPE_CHECKING:
    from selfmod.ui.cli.invocation import Invocation


def doctor(call: "Invocation") -> int:
    from selfmod.app.doctor import diagnose
    from selfmod.ui.terminal.screen import screen_for

    screen, status = screen_for(sys.stdout), 0
    for found in diagnose(call.arguments.model, call.arguments.base_url):
        head = f"{'ok' if found.is_ok else 'PROBLEM':<9}{found.part:<13}"
        lines = found.detail.split("\n")
        if sys.stdout.isatty():
            width = max(shutil.get_terminal_size().columns - len(head), 20)
            wrapper = TextWrapper(width, break_long_words=False, break_on_hyphens=False)
            lines = [row for line in lines for row in wrapper.wrap(line)]
        screen.say(head + f"\n{' ' * len(head)}".join(lines), "plain" if found.is_ok else "error")
        status |= not found.is_ok
    return status


def completion(call: "Invocation") -> int:
    print(argcomplete.shellcode(["selfmod"], shell=call.arguments.shell))
    return 0


def complete() -> None:
    """Answer the shell, and end the process."""
    whole, subcommands = build()
    for parser in subcommands.values():
        for action in parser._actions:
            if action.nargs != 0 and not action.choices:
                vars(action)["completer"] = _suggest
    argcomplete.autocomplete(whole, always_complete_options=False)


def _suggest(prefix: str, action: Action, parsed_args: Namespace, **others: object) -> list[str]:
    files: list[str] = [*FilesCompleter()(prefix)]
    if action.dest in ("program", "source"):
        names = [file.parent.name for file in runs_folder().glob("*/program.*")]
        names += [file.parent.name for file in runs_folder().glob("*/AGENT*.md")]
        return names + (files if prefix else [])
    if action.dest == "allow":
        return list(KINDS)
    if action.dest == "seed":
        from selfmod.program.locate import folder_seeds, seeds

        return [*seeds(), *folder_seeds()]
    if action.dest in ("command", "into", "name"):
        return _names_in(parsed_args.program, wants_commands=action.dest == "command")
    return files if action.metavar in ("FILE", "DIR", "REMOTE") else []


def _names_in(program: str, wants_commands: bool) -> list[str]:
    from selfmod.program.language_runner import runner_for
    from selfmod.program.locate import path_of

    with suppress(SelfmodError, OSError):
        path = path_of(program or "")
        version = runner_for(path).sketch(path.read_bytes())
        if wants_commands:
            return [command.name for command in version.commands]
        return list(version.data or version.outline.data)
    return []
