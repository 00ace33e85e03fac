"""The chat."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress

from selfmod import __version__
from selfmod.chat.commands import COMMANDS
from selfmod.chat.display import Display
from selfmod.chat.screen import Screen
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.program import grants
from selfmod.program.session import Session
from selfmod.program.subject import Program
from selfmod.turn.proposal import Outcome


def banner(session: Session, screen: Screen) -> None:
    program, traits = session.program, session.meter.model.traits
    screen.say(f"selfmod {__version__}", "bold")
    screen.say(f"program     {program.path}")
    screen.say(f"repository  {program.file.repository.root}")
    where = "stays on" if traits.stays_local else "is sent to"
    screen.say(f"model       {traits.name} (the program {where} {traits.destination})")
    if program.runner.grants:
        screen.say(f"granted     {grants.describe(program.runner.grants)}")
    warn(program, screen)


def warn(program: Program, screen: Screen) -> None:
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


def talk(session: Session, display: Display, screen: Screen, read: Callable[[], str]) -> None:
    """With a person at the terminal."""
    screen.say("Type a request, or /help. Ctrl-D ends the chat.", "faint")
    while True:
        try:
            screen.say("")
            with suppress(SelfmodError, OSError):  # the next turn will report it
                session.warm()
            request = read().strip()
            while request:
                outcome = _handle(request, session, display, screen)
                request = outcome.comment if outcome else ""
        except KeyboardInterrupt:
            screen.say("Stopped. Ctrl-D ends the chat.", "faint")
        except EOFError:
            return


def read_piped(session: Session, display: Display, screen: Screen) -> int:
    """One request a line. The exit status is a failure's, else 3 if any is pending."""
    statuses = set()
    with suppress(EOFError):
        for line in sys.stdin or ():
            if request := line.removeprefix("\ufeff").strip():
                screen.say(f"> {request}", "bold")
                outcome = _handle(request, session, display, screen)
                statuses.add(outcome.exit_status if outcome else 0)
    return next((status for status in (2, 1, 3) if status in statuses), 0)


def _handle(request: str, session: Session, display: Display, screen: Screen) -> Outcome | None:
    if request.lower() in ("exit", "quit", "/exit"):
        raise EOFError
    if slash := re.fullmatch(r"(/[a-zA-Z]*)(?:\s+(.*))?", request, re.DOTALL):
        try:
            if slash[1].lower() not in COMMANDS:
                raise SetupError(f"There is no command {slash[1]}. /help lists them.")
            request = COMMANDS[slash[1].lower()].run(session, screen, slash[2] or "") or ""
        except (SelfmodError, OSError) as error:
            display.status.say(explain(error), "error")
            return Outcome.of_error(error)
        if not request:
            return None
    outcome = display.follow(session.turn(request))
    display.ended(outcome)
    return outcome
