"""The chat."""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from selfmod import __version__
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.git.repository import Repository, unsettled
from selfmod.program import grants
from selfmod.program.subject import StoredProgram
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import AnySession
from selfmod.ui.chat.commands import Table
from selfmod.ui.chat.display import Display
from selfmod.ui.chat.screen import Screen


def banner(session: AnySession, repository: Repository, screen: Screen) -> None:
    screen.say(f"selfmod {__version__}", "bold")
    screen.say(f"{session.assistant.NOUN:<12}{_from_home(session.path)}")
    screen.say(f"repository  {_from_home(repository.root)}")
    screen.say(f"model       {describe_model(session)}")
    if isinstance(session.subject, StoredProgram) and (granted := session.subject.runner.grants):
        screen.say(f"granted     {grants.describe(granted)}")
    if problem := unsettled(repository):
        screen.say(problem, "warning")


def describe_model(session: AnySession) -> str:
    traits = session.meter.model.traits
    where = "stays on" if traits.stays_local else "is sent to"
    return f"{traits.name} (the {session.assistant.NOUN} {where} {traits.destination})"


def _from_home(path: Path) -> Path:
    return "~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path


def warn(program: StoredProgram, screen: Screen) -> None:
    if problem := program.runner.unconfined:
        screen.say(
            f"No confinement: {problem}. A model's code runs only once you approve it.", "warning"
        )
    if not program.runner.grants and grants.Grants.read(program.records).access:
        screen.say(
            "This program's grants are suspended, because its code changed outside selfmod. "
            "Read it, then give them again with `selfmod grant`.",
            "warning",
        )


@dataclass(frozen=True)
class Chat:
    session: AnySession
    display: Display
    screen: Screen
    commands: Table

    def talk(self, tips: list[str]) -> None:
        """With a person at the terminal."""
        from selfmod.ui.chat.keyboard import read_request

        self.screen.say("Type a request, or /help. Ctrl-D ends the chat.", "faint")
        self.display.way_to_see_all = "/steps shows all"
        history = self.session.subject.records.input_history()
        if not history.exists():
            self.screen.say("\nThree things to try:")
            for line in tips:
                self.screen.say(f"  {line}", "note")
        while True:
            try:
                self.screen.say("")
                with suppress(SelfmodError, OSError):  # the next turn will report it
                    self.session.warm()
                request = read_request(history, self.commands()).strip()
                while request:
                    _, request = self._handle(request)
            except KeyboardInterrupt:
                self.screen.say("Stopped. Ctrl-D ends the chat.", "faint")
            except EOFError:
                return

    def read_piped(self) -> int:
        """One request a line. The exit status is a failure's, else 3 if any is pending."""
        statuses = set()
        with suppress(EOFError):
            for line in sys.stdin or ():
                if request := line.removeprefix("\ufeff").strip():
                    self.screen.say(f"> {request}", "bold")
                    statuses.add(self._handle(request)[0])
        return next((status for status in (2, 1, 3) if status in statuses), 0)

    def _handle(self, request: str) -> tuple[int, str]:
        """The exit status, and the comment if the person rejected a proposal with one."""
        if request.lower() in ("exit", "quit", "/exit"):
            raise EOFError
        if slash := re.fullmatch(r"(/[\w-]*)(?:\s+(.*))?", request, re.DOTALL):
            result = self._command(slash[1], slash[2] or "")
            if not isinstance(result, str):
                return result or 0, ""
            request = result
        outcome = self.display.follow(self.session.turn(request))
        self.display.ended(outcome)
        return outcome.exit_status, outcome.comment

    def _command(self, name: str, argument: str) -> str | int | None:
        try:
            commands = self.commands()
            if not (command := commands.get(name) or commands.get(name.lower())):
                raise SetupError(f"There is no command {name}. /help lists them.")
            return command.run(self.screen, argument)
        except (SelfmodError, OSError) as error:
            self.display.status.say(explain(error), "error")
            return Outcome.of_error(error).exit_status
