"""The chat's slash commands."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from selfmod.errors import SetupError
from selfmod.models.interface import prompt_tokens
from selfmod.program.assistant import ProgramAssistant, read_prompt
from selfmod.program.subject import StoredProgram
from selfmod.text import count, dollars, shorten
from selfmod.turn.session import AnySession, Session
from selfmod.ui.chat.display import Display, describe_usage
from selfmod.ui.chat.pager import paged
from selfmod.ui.chat.screen import Screen

_KEYS = """
Anything else is a request, such as "add apples to my grocery list".
Enter sends, Alt-Enter starts a new line, and a paste may have many lines.
Up recalls a request. Ctrl-C ends the turn, and Ctrl-D the chat."""


@dataclass(frozen=True)
class Command:
    """`run` may return a request to put to the model, or an exit status.

    `suggest` gives what may follow some words, each with a description.
    """

    usage: str
    purpose: str
    run: Callable[[Screen, str], str | int | None]
    suggest: Callable[[list[str]], Iterable[tuple[str, str]]] | None = None
    is_the_programs: bool = False

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    @property
    def summary(self) -> str:
        return self.purpose.partition("\n")[0]


Table = Callable[[], Mapping[str, Command]]


def _help(table: Table, screen: Screen, argument: str) -> None:
    commands = table()
    if argument:
        name = f"/{argument.removeprefix('/')}"
        if name not in commands:
            raise SetupError(f"There is no command {name}.")
        screen.say(commands[name].usage, "bold")
        screen.say(commands[name].purpose)
        return
    for title, is_own in (("", False), ("This program's commands, which cost no tokens:", True)):
        listed = [each for each in commands.values() if each.is_the_programs == is_own]
        if listed:
            if title:
                screen.say(f"\n{title}", "bold")
            screen.table([["", ""], *([each.usage, each.summary] for each in listed)])
    screen.say(_KEYS, "faint")


def _context(session: AnySession, screen: Screen, argument: str) -> None:
    transcript, assistant = session.catch_up(), session.assistant
    sizes = {
        "rules and examples" if transcript.rules.messages else "rules": prompt_tokens(
            transcript.rules
        ),
        **assistant.sizes(transcript),
        "exchanges since": transcript.exchanged_tokens,
    }
    width = max(20, *(len(part) + 2 for part in sizes))
    for part, tokens in {**sizes, "in all": sum(sizes.values())}.items():
        screen.say(f"{part:<{width}}{tokens:>8,}")
    screen.say(f"Estimated tokens. The window holds {transcript.traits.context_tokens:,}.", "faint")
    if isinstance(assistant, ProgramAssistant):
        folded = ", ".join(sorted(filter(None, assistant.view.folded)))
        screen.say(f"Folded: {shorten(folded, 400)}" if folded else "All of its data is sent.")


def _cost(session: AnySession, screen: Screen, argument: str) -> None:
    meter = session.meter
    if argument:
        meter.cap = None if argument == "off" else _dollars(argument)
    screen.say(f"This chat: {count(len(meter.calls), 'call')}, {describe_usage(meter.total())}")
    if meter.total().cost is None:
        screen.say("The price of this model is not known.", "faint")
    screen.say(f"Spending cap: ${meter.cap:g}" if meter.cap else "No spending cap.", "faint")


def _dollars(text: str) -> float:
    try:
        return dollars(text)
    except ValueError:
        raise SetupError("Give the cap in dollars, as in `/cost 0.50`, or `/cost off`.") from None


def _tidy(screen: Screen, argument: str) -> str:
    return f"{read_prompt('tidy')} {argument}".strip()


def _always(session: Session[StoredProgram], screen: Screen, argument: str) -> None:
    records = session.subject.records
    if argument not in ("", "on", "off"):
        raise SetupError("Say `/always on` or `/always off`.")
    if argument:
        records.approve_additions(argument == "on")
    asked = "saved without asking" if records.approves_additions else "shown for approval"
    screen.say(f"Additions to this program are {asked}.")


def _quit(screen: Screen, argument: str) -> None:
    raise EOFError


def _steps(display: Display, screen: Screen, argument: str) -> None:
    if not display.steps:
        screen.say("No code has run in this chat yet.", "faint")
        return
    with paged() as pages:
        for step in display.steps:
            pages.code(step.code)
            pages.step("printed:" if step.output.strip() else "printed nothing", step.output)


def common_commands(session: AnySession, display: Display, table: Table) -> list[Command]:
    """`table` gives every command that the chat has at the moment."""
    return [
        Command("/help [COMMAND]", "show this, or more about one", partial(_help, table)),
        Command(
            "/steps", "the code of the last turn, and all that it printed", partial(_steps, display)
        ),
        Command("/context", "what fills the prompt", partial(_context, session)),
        Command(
            "/cost [CAP|off]",
            "what this chat has spent; set a cap in dollars",
            partial(_cost, session),
        ),
        Command("/quit", "end the chat", _quit),
    ]


def program_commands(session: Session[StoredProgram]) -> list[Command]:
    return [
        Command("/tidy", "ask the model to merge duplicates and dead code", _tidy),
        Command("/always [on|off]", "save additions without asking", partial(_always, session)),
    ]
