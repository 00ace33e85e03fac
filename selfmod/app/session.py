"""Talking to a model: choosing one, opening a session on a program or a workspace, and asking."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from selfmod.app.typed_keys import drop_other_servers_key
from selfmod.config import read_config
from selfmod.models.choose import choose_model
from selfmod.models.interface import Message, Model, ModelError, Notice, Prompt, Usage
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.subject import StoredProgram
from selfmod.turn.approval import Approver
from selfmod.turn.events import Events
from selfmod.turn.meter import Meter, retrying_if_changed
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import AnySession, Assistant, Options, Session

_TINY_PROMPT = Prompt("Be brief.", (Message("user", "Say OK, and nothing else."),))


def ask(session: AnySession, request: str, attachments: Iterable[Path] = ()) -> Events[Outcome]:
    """One turn. If a file cannot be attached, none stays attached and the model is not called."""
    attached_before = session.attached
    try:
        notes = [note for path in attachments for note in session.attach(path)]
        for note in notes:
            yield Notice(note)
    except BaseException:
        session.attached = attached_before
        raise
    outcome = yield from session.turn(request)
    return replace(outcome, hints=(*notes, *outcome.hints))


def assistant_for(subject: StoredProgram | Path) -> Assistant[Any]:
    """The assistant of a program, or of the workspace in a folder."""
    if isinstance(subject, StoredProgram):
        return ProgramAssistant(subject)
    from selfmod.folder.workspace.assistant import WorkspaceAssistant
    from selfmod.folder.workspace.boot import require_loader
    from selfmod.folder.workspace.subject import Workspace

    require_loader(subject)
    return WorkspaceAssistant(Workspace(subject))


@contextmanager
def open_session(
    assistant: Assistant[Any],
    model: Model,
    options: Options,
    spending_cap: float | None = None,
    approver: Approver | None = None,
) -> Iterator[AnySession]:
    """A session that has taken in any edits by hand. Its model is closed at the end."""
    meter = Meter(model, spending_cap or read_config().spending_cap)
    try:
        session = Session(assistant, meter, options, approver)
        session.catch_up()
        yield session
    finally:
        meter.model.close()  # which `switch_model` may have changed


def find_model(name: str | None, base_url: str | None = None) -> Model:
    """The model of that name, or else the configured one. Nothing is downloaded or started yet.

    A front end shows any `download_notice`, and follows `prepare` before it reads `info`.
    """
    model = choose_model(name, base_url, read_config())
    drop_other_servers_key(model.info.destination)
    return model


def try_model(model: Model) -> Events[Usage]:
    """Prepare the model, and have it answer a tiny request that holds none of the user's data."""
    yield from model.prepare()
    meter = Meter(model, read_config().spending_cap)
    reply = yield from retrying_if_changed(lambda: meter.complete(_TINY_PROMPT))
    # A model that thinks may use up its tokens before it says a word.
    if reply.ending != "limit" and not (reply.ending == "complete" and reply.text.strip()):
        raise ModelError(f"{model.info.name} gave no answer: {reply.detail or 'it said nothing'}.")
    return meter.total()


def switch_model(session: AnySession, model: Model) -> None:
    session.meter.model.close()
    session.meter.model = model
    session.start_afresh()


@contextmanager
def open_meter(
    name: str | None, base_url: str | None, spending_cap: float | None, chat: Meter | None = None
) -> Iterator[Meter]:
    """A meter for work outside a turn, such as scenarios.

    Within a `chat` it has the chat's model unless another is named, and the chat's cap covers it.
    """
    if chat and name in (None, chat.model.info.name) and not base_url:
        yield chat.using(chat.model, spending_cap)
        return
    with closing(find_model(name, base_url)) as model:
        if chat:
            yield chat.using(model, spending_cap)
        else:
            yield Meter(model, spending_cap or read_config().spending_cap)
