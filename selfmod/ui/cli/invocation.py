"""One command being carried out, from the shell or from a chat.

Most imports here are late: `log` needs none of the machinery of a turn.
"""

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from selfmod.app.log import history_warnings, open_history
from selfmod.errors import SetupError
from selfmod.folder.locate import folder_of, place_of
from selfmod.git.versions import History
from selfmod.paths import real_path
from selfmod.program.locate import DEFAULT, existing, tighten_own_folders
from selfmod.ui.cli.parser import COMMANDS
from selfmod.ui.terminal.screen import Screen, screen_for

if TYPE_CHECKING:
    from selfmod.program.subject import StoredProgram
    from selfmod.turn.approval import Policy
    from selfmod.turn.meter import Meter
    from selfmod.turn.session import AnySession, Options
    from selfmod.ui.terminal.display import Frontend


class Invocation:
    """A command's arguments, and the objects that they stand for. Every handler is given one.

    In a chat, the subject, policy, model and front end are the `session`'s and the chat's.
    """

    def __init__(
        self,
        arguments: Namespace,
        session: "AnySession | None" = None,
        front: "Frontend | None" = None,
    ) -> None:
        self.arguments, self.session, self._front = arguments, session, front

    def carry_out(self) -> int:
        """Run the command's handler, and return the exit status."""
        name = self.arguments.subcommand
        if name != "doctor":  # which changes nothing
            tighten_own_folders()
        status: int = resolve_name(f"selfmod.ui.{COMMANDS[name].handler}")(self)
        return status

    @cached_property
    def front(self) -> "Frontend":
        from selfmod.ui.terminal.display import Frontend

        if getattr(self.arguments, "json", False) or getattr(self.arguments, "sarif", False):
            return Frontend.silent()
        return self._front or Frontend.open()

    @cached_property
    def folder(self) -> Path | None:
        """The subject, if that is a folder."""
        if self.session:
            return self.session.path if self.session.path.is_dir() else None
        return folder_of(
            self.arguments.program, self.arguments.subcommand in ("log", "show", "undo")
        )

    @cached_property
    def folder_of_agents(self) -> Path | None:
        """The subject, if that is no program or workspace, but a folder with agents in it."""
        if self.session or self.folder or (written := self.arguments.program) in ("", DEFAULT):
            return None
        place = place_of(written)
        if not os.path.exists(place) and os.path.isdir(written):
            place = real_path(written)
        if not os.path.isdir(place) or any(place.glob("program.*")):
            return None
        from selfmod.folder.agent.nested import agents_below

        return place if any(agents_below(place)) else None

    @cached_property
    def path(self) -> Path:
        """The program's file. A folder is refused."""
        self.refuse_folder()
        return self.session.path if self.session else existing(self.arguments.program)

    def refuse_folder(self) -> None:
        """Raise SetupError if the subject is a workspace, an agent or a folder of agents."""
        self.refuse_agents()
        if self.folder:
            raise SetupError(
                f"`{self.arguments.subcommand}` is for a program, and {self.folder} is a folder."
            )

    def refuse_agents(self) -> None:
        """Raise SetupError, with what to do instead, for an agent or a folder of agents."""
        folder = self.folder or self.folder_of_agents
        if not folder or (self.folder and not _is_only_an_agent(folder)):
            return
        top, what = shlex.quote(str(folder)), "folder agent" if self.folder else "folder of agents"
        raise SetupError(
            f"{folder} is a {what}, which `{self.arguments.subcommand}` does not take. Give an "
            f"agent a file by putting it in its folder, and run `selfmod watch {top}`. "
            "`log`, `show`, `undo`, `check` and `watch --status` take this folder too."
        )

    @cached_property
    def program(self) -> "StoredProgram":
        from selfmod.program.subject import StoredProgram

        return (
            self.session.subject if self.session and not self.folder else StoredProgram(self.path)
        )

    @cached_property
    def history(self) -> History:
        """The subject's history, after a warning if that may mislead."""
        history = open_history(self.folder or self.path)
        for warning in history_warnings(history):
            screen_for(sys.stderr).say(warning, "warning")
        return history

    @property
    def policy(self) -> "Policy":
        from selfmod.app.programs import policy_of

        yes, allow = getattr(self.arguments, "yes", False), getattr(self.arguments, "allow", [])
        if self.session:
            inherited = self.session.options.policy
            yes, allow = yes or inherited.yes, [*allow, *inherited.allow]
        return policy_of(yes, allow)

    @property
    def options(self) -> "Options":
        from selfmod.turn.session import Options

        arguments = self.arguments
        return Options(arguments.reply_format, arguments.retries, self.policy, arguments.steps)

    @contextmanager
    def meter(self) -> Iterator["Meter"]:
        """The model that the options name, downloaded if need be, under their spending cap."""
        from selfmod.app.session import open_meter

        arguments, chat = self.arguments, self.session.meter if self.session else None
        with open_meter(arguments.model, arguments.base_url, arguments.spending_cap, chat) as meter:
            if not chat or meter.model is not chat.model:
                self.front.fetch(meter.model)
            yield meter

    def show_warnings(self, screen: Screen) -> None:
        """Say if the program has no confinement, or its grants are suspended."""
        from selfmod.app.programs import program_warnings

        for warning in () if self.folder else program_warnings(self.program):
            screen.say(warning, "warning")


def _is_only_an_agent(folder: Path) -> bool:
    return (folder / "AGENT.md").exists() and not (folder / "AGENTS.md").exists()
