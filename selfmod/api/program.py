"""A program, for use from Python."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self

from selfmod.api.plain import plain
from selfmod.api.results import Result, Version, result_of, version_of
from selfmod.config import read_config
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.history.git import require_git
from selfmod.history.repository import Repository
from selfmod.history.tracked import TrackedFile
from selfmod.history.versions import History
from selfmod.models.choose import choose_model
from selfmod.program import subject
from selfmod.program.assistant import ProgramAssistant, require_may_send
from selfmod.program.locate import existing
from selfmod.program.runner import why_unconfined
from selfmod.program.session import Options, Session
from selfmod.source.commands import UnknownCommand
from selfmod.source.toolcall import ToolCall
from selfmod.turn.events import Steps, follow
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Policy
from selfmod.turn.proposal import Outcome
from selfmod.turn.settle import settle


class Program:
    """An existing program, by name or path. The options mean what they do on the command line.

    What `yes` and `allow` do not cover is left pending. Use it from one thread at a time.
    """

    def __init__(
        self,
        program: str | os.PathLike[str],
        *,
        model: str | None = None,
        base_url: str | None = None,
        yes: bool = False,
        allow: Iterable[Literal["instructions", "code", "loss", "effects"]] = (),
    ) -> None:
        allowed = frozenset(allow)
        if not allowed <= set(KINDS):
            raise SetupError(f"`allow` takes a list of these kinds: {', '.join(KINDS)}.")
        self._policy = Policy(yes or bool(allowed), allowed)
        self._model, self._base_url = model, base_url
        self._loaded: subject.StoredProgram | None = None
        self._session: Session[subject.StoredProgram] | None = None
        with _own_errors():
            # Path("notes") is a path, though the text "notes" is a name.
            self._path = existing(program if isinstance(program, str) else os.path.abspath(program))

    @property
    def path(self) -> Path:
        return self._path

    def ask(self, request: str) -> Result:
        """Put one request to the model. Later ones may follow it up."""
        if not request.strip():
            raise SetupError("The request is empty. Say what you want.")
        with _own_errors():
            self._session = self._session or self._new_session()
            return _finish(self._session.turn(request.strip()))

    def run(self, command: str, *arguments: object) -> Result:
        """Run one of the program's commands, with no model. Each argument is passed as `str`."""
        call = ToolCall(command, tuple(map(str, arguments)))
        with _own_errors(), (program := self._confined()).locked():
            policy = replace(self._policy, additions=program.records.approves_additions)
            return _finish(settle(program, program.run(call, guarded=True), policy, None))

    def data(self) -> dict[str, Any]:
        """A copy of the data as it is now, by name."""
        with _own_errors():
            return {name: plain(value) for name, value in self._confined().current().data.items()}

    def history(self, limit: int | None = None) -> list[Version]:
        """The versions, newest first."""
        with _own_errors():
            require_git()
            if (repository := Repository.find(self._path)) is None:
                return []
            TrackedFile(repository, self._path).finish_interrupted()
            with closing(History(repository, self._path).entries()) as entries:
                return [version_of(entry) for entry in islice(entries, limit and max(limit, 0))]

    def close(self) -> None:
        """Stop the model and any waiting processes. Using the program again starts them anew."""
        if self._loaded:
            self._loaded.runner.stop_waiting()
        session, self._session, self._loaded = self._session, None, None
        if session:
            session.meter.model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _confined(self) -> subject.StoredProgram:
        if self._loaded is None:
            if problem := why_unconfined(self._path):
                raise SetupError(
                    f"The program was not run, because there is no confinement: "
                    f"{problem}. Use the `selfmod` command, which can ask a person."
                )
            self._loaded = subject.StoredProgram(self._path)
        return self._loaded

    def _new_session(self) -> Session[subject.StoredProgram]:
        program, config = self._confined(), read_config()
        model = choose_model(self._model, self._base_url, config)
        require_may_send(program.current(), model.traits)
        if notice := model.download_notice():
            raise SetupError(f"{notice} To download it, start `selfmod chat` once with this model.")
        meter = Meter(model, config.spending_cap)
        return Session(ProgramAssistant(program), meter, Options(policy=self._policy))


def _finish(steps: Steps[Outcome]) -> Result:
    return result_of(follow(steps, lambda event: None))


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except UnknownCommand as error:
        raise SetupError(str(error)) from None
    except OSError as error:
        raise SelfmodError(explain(error)) from error
