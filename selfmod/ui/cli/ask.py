"""`chat` and `ask`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from selfmod.config import Config, read_config
from selfmod.errors import SelfmodError, SetupError
from selfmod.git.repository import Repository
from selfmod.models.choose import NoModel, choose_model
from selfmod.models.interface import Model
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.subject import StoredProgram
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import AnySession, Assistant, Session
from selfmod.ui.chat import loop
from selfmod.ui.chat.commands import Table
from selfmod.ui.chat.tips import things_to_try
from selfmod.ui.cli.frontend import Frontend
from selfmod.ui.cli.invocation import Invocation

JSON_SCHEMA = 1


def chat(call: Invocation) -> int:
    front = call.front
    with _session(call, offer_local=True) as session:
        repository, commands, tips = _for_chat(session, front)
        loop.banner(session, repository, front.display.status)
        _warn(session, front)
        talking = loop.Chat(session, front.display, front.screen, commands)
        if not front.person:
            return talking.read_piped()
        talking.talk(tips)
        return 0


def _for_chat(session: AnySession, front: Frontend) -> tuple[Repository, Table, list[str]]:
    """Its repository, its commands, and some things to try."""
    if isinstance(session.subject, StoredProgram):
        from selfmod.ui.cli.slash import command_table

        program, commands = session.subject, partial(command_table, session, front)
        return program.file.repository, commands, things_to_try(program.current())
    from selfmod.ui.cli import workspace

    repository = session.subject.tracked.repository
    return repository, partial(workspace.command_table, session, front), workspace.TIPS


def _warn(session: AnySession, front: Frontend) -> None:
    if isinstance(session.subject, StoredProgram):
        loop.warn(session.subject, front.display.status)


def ask(call: Invocation) -> int:
    if not call.arguments.json:
        return _ask(call).exit_status
    try:
        outcome = _ask(call)
    except (SelfmodError, OSError) as error:
        outcome = Outcome.of_error(error)
    fields = "status commit pending attempts changes notes output error"
    result = {name: getattr(outcome, name) for name in fields.split()}
    result["notes"] = outcome.hints + outcome.notes
    print(json.dumps({"schema": JSON_SCHEMA, **result, "usage": asdict(outcome.usage)}))
    return outcome.exit_status


def _ask(call: Invocation) -> Outcome:
    request, front = call.arguments.request.strip(), call.front
    if not request:
        raise SetupError("The request is empty. Say what you want, in quotes.")
    with _session(call, offer_local=False) as session:
        _warn(session, front)
        for file in call.arguments.attach:
            session.attach(Path(file))
        while True:
            outcome = front.display.follow(session.turn(request))
            front.display.ended(outcome)
            if not (request := outcome.comment):
                return outcome


@contextmanager
def _session(call: Invocation, offer_local: bool) -> Iterator[AnySession]:
    config, front = read_config(), call.front
    assistant: Assistant[Any] = (
        _in_workspace(call, call.folder) if call.folder else ProgramAssistant(call.program)
    )
    model = _model(call.arguments, config, front, offer_local)
    meter = Meter(model, call.arguments.spending_cap or config.spending_cap)
    try:
        session = call.session = Session(assistant, meter, call.options, front.person)
        session.catch_up()
        front.fetch(model)
        if front.person:
            front.person.suffix = ".md" if call.folder else session.path.suffix or ".py"
        yield session
    finally:
        meter.model.close()  # which `/model` may have changed


def _in_workspace(call: Invocation, folder: Path) -> Assistant[Any]:
    from selfmod.folder.workspace.assistant import WorkspaceAssistant
    from selfmod.folder.workspace.boot import require_loader
    from selfmod.folder.workspace.subject import Workspace
    from selfmod.ui.cli.workspace import offer_trials

    require_loader(folder)
    workspace = Workspace(folder)
    offer_trials(call, workspace)
    return WorkspaceAssistant(workspace)


def _model(arguments: Namespace, config: Config, front: Frontend, offer_local: bool) -> Model:
    try:
        return choose_model(arguments.model, arguments.base_url, config)
    except NoModel:
        if not (offer_local and front.person):
            raise
        model = choose_model("local", None, config)
        if notice := model.download_notice():
            front.screen.say(
                "No Claude key is set (ANTHROPIC_API_KEY). "
                "selfmod can run an open model on this machine instead."
            )
            front.screen.say(notice)
            if not front.person.confirms("Download it?", default=True):
                raise
            front.display.follow(model.prepare(), "Fetching the model")
        return model
