"""`ask`, and opening the session that it and the chat work in."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from selfmod.app import session as sessions
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Model
from selfmod.program.resuming import resuming
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import AnySession, Assistant
from selfmod.ui.cli.invocation import Invocation

JSON_SCHEMA = 1


def ask(call: Invocation) -> int:
    if not call.arguments.json:
        return _ask(call).exit_status
    try:
        outcome = _ask(call)
    except (SelfmodError, OSError) as error:
        outcome = Outcome.of_error(error)
    fields = {
        "schema": JSON_SCHEMA,
        "status": outcome.status,
        "commit": outcome.commit,
        "pending": outcome.pending,
        "attempts": outcome.attempts,
        "changes": outcome.changes,
        "notes": outcome.hints + outcome.notes,
        "output": outcome.output,
        "error": outcome.error,
        "usage": asdict(outcome.usage),
    }
    print(json.dumps(fields))
    return outcome.exit_status


def _ask(call: Invocation) -> Outcome:
    """One turn, and another for each comment that the person rejects a proposal with."""
    request, display = call.arguments.request.strip(), call.front.display
    if not request:
        raise SetupError("The request is empty. Say what you want, in quotes.")
    attachments = list(map(Path, call.arguments.attach))
    with open_session(call) as session, resuming(session):
        call.show_warnings(display.status)
        while request:
            outcome = display.follow(sessions.ask(session, request, attachments))
            display.ended(outcome)
            request, attachments = outcome.comment, []
    return outcome


@contextmanager
def open_session(
    call: Invocation, get_model: Callable[[Assistant[Any]], Model | None] | None = None
) -> Iterator[AnySession]:
    """A session on the subject, which becomes the invocation's own.

    Its model is the prepared one that `get_model` gives, or else the one that is set.
    """
    front, assistant = call.front, sessions.assistant_for(call.folder or call.program)
    if call.folder:
        from selfmod.ui.cli.test import offer_trials

        offer_trials(call, call.folder)
    if front.approver:
        front.approver.suffix = ".md" if call.folder else call.path.suffix or ".py"
    if not (model := get_model(assistant) if get_model else None):
        front.fetch(model := sessions.find_model(call.arguments.model, call.arguments.base_url))
    cap = call.arguments.spending_cap
    with sessions.open_session(assistant, model, call.options, cap, front.approver) as session:
        call.session = session
        yield session
