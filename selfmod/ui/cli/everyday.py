"""`/data`, `/attach`, `/edit` and `/model`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from selfmod.config import read_config
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.models.choose import DEFAULT_CLAUDE, choose_model
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import ToolCall
from selfmod.turn.session import AnySession, Session
from selfmod.ui.chat import loop
from selfmod.ui.chat.commands import Command
from selfmod.ui.chat.editor import open_editor
from selfmod.ui.chat.pager import paged
from selfmod.ui.chat.screen import Screen, show_lines
from selfmod.ui.cli.frontend import Frontend
from selfmod.ui.terminal import values


def everyday_commands(session: Session[StoredProgram], front: Frontend) -> list[Command]:
    names = partial(_names, session)
    return [
        Command(
            "/data [NAME]", "the memory as tables, or all of one", partial(_data, session), names
        ),
        Command("/edit", "open the program in your editor", partial(_edit, front, session)),
    ]


def session_commands(session: AnySession, front: Frontend) -> list[Command]:
    attach, model = partial(_attach, session), partial(_model, front, session)
    return [
        Command("/attach FILE", "send a text, image or PDF with the next request", attach),
        Command("/model [MODEL]", "show or switch the model", model, _models),
    ]


def _data(session: Session[StoredProgram], screen: Screen, name: str) -> None:
    held = session.subject.current().data
    if not name:
        values.show_overview(screen, held)
    elif name not in held:
        raise SetupError(f"There is no `{name}`. The program has {', '.join(held) or 'no data'}.")
    else:
        with paged() as pages:
            values.show_collection(pages, name, held[name])


def _names(session: Session[StoredProgram], earlier: list[str]) -> Iterator[tuple[str, str]]:
    if session.subject.saved and not earlier:
        yield from ((name, "") for name in session.subject.saved.data)


def _attach(session: AnySession, screen: Screen, typed: str) -> None:
    if typed:
        session.attach(_file(typed))
        names = ", ".join(each.name for each in session.attached)
        screen.say(f"Your next request goes with {names}.", "faint")
    else:
        session.attached = []
        screen.say("Nothing is attached. `/attach FILE` adds a file.", "faint")


def _file(typed: str) -> Path:
    """A terminal quotes or escapes the name of a file that is dropped on it."""
    plain = Path(os.path.expanduser(typed))
    with suppress(ValueError):
        if not os.path.exists(plain) and len(words := shlex.split(typed)) == 1:
            return Path(os.path.expanduser(words[0]))
    return plain


def _edit(front: Frontend, session: Session[StoredProgram], screen: Screen, argument: str) -> None:
    program, before = session.subject, session.subject.saved
    if front.person is None:
        raise SetupError("/edit needs a terminal.")
    while True:
        open_editor(program.path)
        try:
            after = program.current(edited_from=before)
            break
        except SelfmodError as error:
            screen.say(explain(error), "error")
            if not front.person.confirms("Edit it again?", default=True):
                return
    if before and after.content != before.content:
        show_lines(screen, after.since(before).summary())
    screen.say("Nothing changed." if after is before else "Saved, as edited by hand.", "faint")
    loop.warn(program, screen)


def _model(front: Frontend, session: AnySession, screen: Screen, typed: str) -> None:
    if typed:
        name, flag, url = typed.partition(" --base-url ")
        words = ToolCall.parse(f"model {name}").arguments
        model = choose_model(
            words[0] if len(words) == 1 else name, url.strip() if flag else None, read_config()
        )
        session.assistant.require_may_send(model.traits)
        if (notice := model.download_notice()) and front.person:
            screen.say(notice)
            if not front.person.confirms("Download it?", default=True):
                return
            front.display.follow(model.prepare(), "Fetching the model")
        session.meter.model.close()
        session.meter.model = model
        session.start_afresh()
    screen.say(loop.describe_model(session))


def _models(earlier: list[str]) -> Iterator[tuple[str, str]]:
    yield from ((name, "") for name in ("local", DEFAULT_CLAUDE) if not earlier)
