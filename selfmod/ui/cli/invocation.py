"""One command being carried out, from the shell or from a chat.

Most imports here are late: `log` needs none of the machinery of a turn.
"""

import importlib
import keyword
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.errors import SetupError
from selfmod.folder.locate import folder_of
from selfmod.git.command import require_git
from selfmod.git.repository import Repository, shallowness, unsettled
from selfmod.git.tracked_file import TrackedFile
from selfmod.git.versions import History
from selfmod.program.locate import existing, tighten_own_folders
from selfmod.ui.chat.screen import screen_for

if TYPE_CHECKING:
    from selfmod.program.subject import StoredProgram
    from selfmod.turn.approval import Policy
    from selfmod.turn.meter import Meter
    from selfmod.turn.session import AnySession, Options
    from selfmod.ui.cli.frontend import Frontend

_MODULES = {
    "ask": ("chat", "ask"),
    "programs": ("new", "run", "grant"),
    "log": ("log", "show"),
    "history": ("undo", "sync"),
    "tables": ("import", "export"),
    "setup": ("completion",),
}


class Invocation:
    def __init__(
        self,
        arguments: Namespace,
        session: "AnySession | None" = None,
        front: "Frontend | None" = None,
    ) -> None:
        self.arguments, self.session, self._front = arguments, session, front

    def carry_out(self) -> int:
        name = self.arguments.subcommand
        if name != "doctor":  # which changes nothing
            tighten_own_folders()
        module = next((module for module, names in _MODULES.items() if name in names), name)
        function = f"{name}_" if keyword.iskeyword(name) else name
        status: int = getattr(importlib.import_module(f"selfmod.ui.cli.{module}"), function)(self)
        return status

    @cached_property
    def front(self) -> "Frontend":
        from selfmod.ui.cli.frontend import Frontend

        if getattr(self.arguments, "json", False):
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
    def path(self) -> Path:
        """Of the program."""
        if self.folder:
            raise SetupError(
                f"`{self.arguments.subcommand}` is for a program, and {self.folder} is a folder."
            )
        return self.session.path if self.session else existing(self.arguments.program)

    @cached_property
    def program(self) -> "StoredProgram":
        from selfmod.program.subject import StoredProgram

        return (
            self.session.subject if self.session and not self.folder else StoredProgram(self.path)
        )

    @cached_property
    def history(self) -> History:
        """For reading. It runs none of the program, which need not even compile."""
        return open_history(self.folder or self.path)

    @property
    def policy(self) -> "Policy":
        from selfmod.turn.approval import Policy

        inherited = self.session.options.policy if self.session else Policy()
        allowed = inherited.allow.union(getattr(self.arguments, "allow", ()))
        return Policy(
            inherited.yes or bool(allowed) or getattr(self.arguments, "yes", False), allowed
        )

    @property
    def options(self) -> "Options":
        from selfmod.turn.session import Options

        arguments = self.arguments
        return Options(arguments.reply_format, arguments.retries, self.policy, arguments.steps)

    @contextmanager
    def meter(self) -> Iterator["Meter"]:
        """The chat's own, unless another model is named. Either way the chat's cap covers it."""
        from selfmod.config import read_config
        from selfmod.models.choose import choose_model
        from selfmod.turn.meter import Meter

        arguments, config = self.arguments, read_config()
        chat = self.session.meter if self.session else None
        if chat and arguments.model in (None, chat.model.traits.name) and not arguments.base_url:
            yield chat.using(chat.model, arguments.spending_cap)
            return
        with closing(choose_model(arguments.model, arguments.base_url, config)) as model:
            self.front.fetch(model)
            cap = arguments.spending_cap
            yield chat.using(model, cap) if chat else Meter(model, cap or config.spending_cap)


def open_history(path: Path) -> History:
    require_git()
    repository = Repository.find(path)
    if repository is None:
        raise SetupError(f"{path} has no versions yet. Its first chat starts its history.")
    if not path.is_dir():
        TrackedFile(repository, path).finish_interrupted()
    for problem in filter(None, (shallowness(repository), unsettled(repository))):
        screen_for(sys.stderr).say(problem, "warning")
    return History(repository, path)
