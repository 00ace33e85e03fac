"""`chat`: the banner, and the loop that reads requests from the keyboard or from a pipe."""

import re
import sys
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from typing import Any

from selfmod import __version__
from selfmod.app.session import ask
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.git.repository import unsettled
from selfmod.models.choose import NoModel
from selfmod.models.interface import Model
from selfmod.paths import from_home
from selfmod.program import grants
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Assistant
from selfmod.ui.chat.background import Background
from selfmod.ui.chat.commands import Chat, available, describe_model
from selfmod.ui.chat.reminders import ChatReminders
from selfmod.ui.chat.sharing import AutoSync, held_for_editor
from selfmod.ui.cli.ask import open_session
from selfmod.ui.cli.invocation import Invocation

_TIPS_BY_COLLECTION = {
    "groceries": ("add apples to my grocery list", "how many things do I need to buy?"),
    "expenses": ("I spent 4.50 on coffee today", "how much have I spent on food?"),
    "trades": ("I bought 2 SPY at $500 on 5 January 2025", "how many shares do I hold?"),
}
_OTHER_TIPS = "remember that the spare key is in the shed", "where is the spare key?"
_WORKSPACE_TIPS = "I have to renew my passport", "what do I have to do?", "/check"


def start(call: Invocation) -> int:
    """Hold a chat, and return the exit status."""
    with ExitStack() as stack:
        try:
            get_model = partial(_model_for_a_person, call) if call.front.approver else None
            session = stack.enter_context(open_session(call, get_model))
        except EOFError:
            return 0
        chat = Chat(session, call.front, call.arguments.base_url)
        _show_banner(chat)
        call.show_warnings(chat.front.display.status)
        background = _background(chat)
        for work in background:
            stack.callback(work.close)
            work.open()
        return (_read_keyboard if chat.front.approver else _read_pipe)(chat, background)


def _model_for_a_person(call: Invocation, assistant: Assistant[Any]) -> Model | None:
    """The model, if it took a choice or a key from the person. Its URL becomes the chat's."""
    from selfmod.ui.terminal.model_choice import ModelChooser

    chooser, given = ModelChooser(call.front, assistant.require_may_send), call.arguments
    try:
        chosen = chooser.with_typed_key(given.model, given.base_url)
    except NoModel:
        chosen = chooser.first_start()
        given.base_url = chosen.base_url
    return chosen.model if chosen else None


def _background(chat: Chat) -> list[Background]:
    if not chat.program:
        return [ChatReminders(chat)]
    return [AutoSync(chat, chat.program), ChatReminders(chat)]


def _catch_up(background: list[Background]) -> None:
    for work in background:
        if work.has_news():
            work.catch_up()


def _read_keyboard(chat: Chat, background: list[Background]) -> int:
    from selfmod.ui.chat.keyboard import read_request

    screen = chat.screen
    screen.say("Type a request, or /help. Ctrl-D ends the chat.", "faint")
    chat.front.display.way_to_see_all = "/steps shows all"
    history = chat.session.subject.records.input_history()
    if not history.exists():
        screen.say("\nThree things to try:")
        for tip in _tips(chat):
            screen.say(f"  {tip}", "note")
    while True:
        try:
            _catch_up(background)
            screen.say("")
            with suppress(SelfmodError, OSError):  # the next turn will report it
                chat.session.warm()
            request = read_request(chat, history, background).strip()
            while request:
                _, request = _handle(chat, request)
        except KeyboardInterrupt:
            screen.say("Stopped. Ctrl-D ends the chat.", "faint")
        except EOFError:
            return 0


def _read_pipe(chat: Chat, background: list[Background]) -> int:
    """Take one request a line. The exit status is a failure's, else 3 if any is pending."""
    statuses = set()
    with suppress(EOFError):
        for line in sys.stdin or ():
            if request := line.removeprefix("\ufeff").strip():
                chat.screen.say(f"> {request}", "bold")
                statuses.add(_handle(chat, request)[0])
                _catch_up(background)
    return next((status for status in (2, 1, 3) if status in statuses), 0)


def _handle(chat: Chat, request: str) -> tuple[int, str]:
    """Take one line. Returns the exit status, and any comment that rejected a proposal."""
    if request.lower() in ("exit", "quit", "/exit"):
        raise EOFError
    if slash := re.fullmatch(r"(/[\w-]*)(?:\s+(.*))?", request, re.DOTALL):
        result = _run_command(chat, slash[1], slash[2] or "")
        if not isinstance(result, str):
            return result or 0, ""
        request = result
    outcome = chat.front.display.follow(ask(chat.session, request))
    chat.front.display.ended(outcome)
    return outcome.exit_status, outcome.comment


def _run_command(chat: Chat, name: str, typed: str) -> str | int | None:
    try:
        commands = available(chat)
        if not (command := commands.get(name) or commands.get(name.lower())):
            raise SetupError(f"There is no command {name}. /help lists them.")
        with held_for_editor(chat) if command.name == "/edit" else nullcontext():
            return command.run(chat, typed)
    except (SelfmodError, OSError) as error:
        chat.front.display.status.say(explain(error), "error")
        return Outcome.of_error(error).exit_status


def _show_banner(chat: Chat) -> None:
    session, program, screen = chat.session, chat.program, chat.front.display.status
    repository = (program.file if program else session.subject.tracked).repository
    screen.say(f"selfmod {__version__}", "bold")
    screen.say(f"{session.assistant.NOUN:<12}{from_home(session.path)}")
    screen.say(f"repository  {from_home(repository.root)}")
    screen.say(f"model       {describe_model(session)}")
    if program and (granted := program.runner.grants):
        screen.say(f"granted     {grants.describe(granted)}")
    if problem := unsettled(repository):
        screen.say(problem, "warning")


def _tips(chat: Chat) -> tuple[str, ...]:
    """What a newcomer could say first."""
    if not chat.program:
        return _WORKSPACE_TIPS
    known = (_TIPS_BY_COLLECTION.get(name.lower()) for name in chat.program.current().data)
    return *next(filter(None, known), _OTHER_TIPS), "/data"
