"""`chat` and `ask`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict

from selfmod.chat import loop
from selfmod.cli.frontend import Frontend
from selfmod.config import Config, read_config
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.choose import NoModel, choose_model
from selfmod.models.interface import Model
from selfmod.program.locate import existing
from selfmod.program.session import Options, Session
from selfmod.program.subject import Program
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Policy
from selfmod.turn.proposal import Outcome

JSON_SCHEMA = 1


def chat(arguments: Namespace) -> int:
    front = Frontend.open()
    with _session(arguments, front, offer_local=True) as session:
        loop.banner(session, front.display.status)
        if not front.person:
            return loop.read_piped(session, front.display, front.screen)
        from selfmod.chat.keyboard import keyboard

        read = keyboard(session.program.records.input_history())
        loop.talk(session, front.display, front.screen, read)
        return 0


def ask(arguments: Namespace) -> int:
    if not arguments.json:
        return _ask(arguments, Frontend.open()).exit_status
    try:
        outcome = _ask(arguments, Frontend.silent())
    except (SelfmodError, OSError) as error:
        outcome = Outcome.of_error(error)
    fields = "status commit pending attempts changes notes output error"
    result = {name: getattr(outcome, name) for name in fields.split()}
    print(json.dumps({"schema": JSON_SCHEMA, **result, "usage": asdict(outcome.usage)}))
    return outcome.exit_status


def _ask(arguments: Namespace, front: Frontend) -> Outcome:
    request = arguments.request.strip()
    if not request:
        raise SetupError("The request is empty. Say what you want, in quotes.")
    with _session(arguments, front, offer_local=False) as session:
        loop.warn(session.program, front.display.status)
        while True:
            outcome = front.display.follow(session.turn(request))
            front.display.ended(outcome)
            if not (request := outcome.comment):
                return outcome


@contextmanager
def _session(arguments: Namespace, front: Frontend, offer_local: bool) -> Iterator[Session]:
    config = read_config()
    program = Program(existing(arguments.program))
    with closing(_model(arguments, config, front, offer_local)) as model:
        policy = Policy(arguments.yes or bool(arguments.allow), frozenset(arguments.allow))
        options = Options(arguments.reply_format, arguments.retries, policy)
        meter = Meter(model, arguments.spending_cap or config.spending_cap)
        session = Session(program, meter, options, front.person)
        session.catch_up()
        if notice := model.download_notice():
            front.display.status.say(notice)
            front.display.follow(model.prepare(), "Fetching the model")
        yield session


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
