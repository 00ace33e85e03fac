"""`chat` and `ask`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from selfmod.chat import loop
from selfmod.cli.frontend import Frontend
from selfmod.cli.invocation import Invocation
from selfmod.config import Config, read_config
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.choose import NoModel, choose_model
from selfmod.models.interface import Model
from selfmod.program.session import Session
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome

JSON_SCHEMA = 1


def chat(call: Invocation) -> int:
    from selfmod.cli.slash import command_table

    front = call.front
    with _session(call, offer_local=True) as session:
        loop.banner(session, front.display.status)
        commands = partial(command_table, session, front)
        talking = loop.Chat(session, front.display, front.screen, commands)
        if not front.person:
            return talking.read_piped()
        talking.talk()
        return 0


def ask(call: Invocation) -> int:
    if not call.arguments.json:
        return _ask(call).exit_status
    try:
        outcome = _ask(call)
    except (SelfmodError, OSError) as error:
        outcome = Outcome.of_error(error)
    fields = "status commit pending attempts changes notes output error"
    result = {name: getattr(outcome, name) for name in fields.split()}
    print(json.dumps({"schema": JSON_SCHEMA, **result, "usage": asdict(outcome.usage)}))
    return outcome.exit_status


def _ask(call: Invocation) -> Outcome:
    request, front = call.arguments.request.strip(), call.front
    if not request:
        raise SetupError("The request is empty. Say what you want, in quotes.")
    with _session(call, offer_local=False) as session:
        loop.warn(session.program, front.display.status)
        for file in call.arguments.attach:
            session.attach(Path(file))
        while True:
            outcome = front.display.follow(session.turn(request))
            front.display.ended(outcome)
            if not (request := outcome.comment):
                return outcome


@contextmanager
def _session(call: Invocation, offer_local: bool) -> Iterator[Session]:
    config, program, front = read_config(), call.program, call.front
    model = _model(call.arguments, config, front, offer_local)
    meter = Meter(model, call.arguments.spending_cap or config.spending_cap)
    try:
        session = Session(program, meter, call.options, front.person)
        session.catch_up()
        front.fetch(model)
        if front.person:
            front.person.suffix = program.path.suffix or ".py"
        yield session
    finally:
        meter.model.close()  # which `/model` may have changed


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
