"""The Python API. Import it from `selfmod` itself: see docs/scripting.md."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from selfmod.config import read_config
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.git.command import require_git
from selfmod.git.repository import Repository
from selfmod.git.tracked_file import TrackedFile
from selfmod.git.versions import History, LogEntry
from selfmod.models.choose import choose_model
from selfmod.program import subject
from selfmod.program.assistant import ProgramAssistant, require_may_send
from selfmod.program.locate import existing
from selfmod.program.runner import why_unconfined
from selfmod.source.syntax.commands import ToolCall, UnknownCommand
from selfmod.source.values import Value
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import Steps, follow
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import Options, Session

# PART: A program's data as ordinary Python values, made without running any of it.

_SCALARS: dict[str, Callable[[str], object]] = {
    "None": lambda text: None,
    "bool": lambda text: text == "True",
    "int": int,
    "float": float,
    "complex": complex,
    "Decimal": Decimal,
    "str": str,
    "member": str,
    "source": str,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "timedelta": lambda text: timedelta(*map(int, text.split())),
}


def plain(value: Value, hashable: bool = False) -> Any:
    """A record is a dict, or the tuple of its values where a dict cannot be: in a set or a key."""
    if value.kind in ("datetime", "time"):
        return _moment(value)
    if not value.is_collection:
        return _SCALARS[value.kind](value.text)
    if value.kind in ("set", "frozenset"):
        members = {plain(item, hashable=True) for item in value.items}
        return members if value.kind == "set" and not hashable else frozenset(members)
    items = [plain(item, hashable) for item in value.items]
    if hashable or value.kind == "tuple":
        return tuple(items)
    if value.kind == "record":
        return dict(zip((key.text.removeprefix(".") for key in value.keys), items, strict=True))
    if value.kind == "dict":
        return dict(zip((plain(key, hashable=True) for key in value.keys), items, strict=True))
    return items


def _moment(value: Value) -> datetime | time:
    stamp, _, zone = value.text.partition(" ")
    moment = (
        datetime.fromisoformat(stamp) if value.kind == "datetime" else time.fromisoformat(stamp)
    )
    if not zone:
        return moment
    zoned = moment.replace(tzinfo=ZoneInfo(zone))
    # In the hour that a clock repeats, only the offset tells which of the two is meant.
    return zoned if zoned.utcoffset() == moment.utcoffset() else zoned.replace(fold=1)


# PART: What the API returns. These fields are kept for good, unlike those they are made from.


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a request or a command ended. `error` says what cut it short, or failed after a save."""

    status: Literal["saved", "unchanged", "pending"]
    commit: str | None
    pending: str | None
    changes: tuple[str, ...]
    notes: tuple[str, ...]
    output: str
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Version:
    """One commit of a program. The oldest is number 1."""

    number: int
    commit: str
    time: datetime
    author: str
    request: str
    changes: tuple[str, ...]


def result_of(outcome: Outcome) -> Result:
    if outcome.status == "failed" and outcome.output and not outcome.wrong_setup:
        outcome = replace(outcome, status="unchanged")  # raising would lose the output
    if outcome.status == "failed" or outcome.status == "rejected":
        raise (SetupError if outcome.wrong_setup else SelfmodError)(outcome.error)
    return Result(
        status=outcome.status,
        commit=outcome.commit,
        pending=outcome.pending,
        changes=outcome.changes,
        notes=outcome.hints + outcome.notes,
        output=outcome.output,
        error=outcome.error,
    )


def version_of(entry: LogEntry) -> Version:
    return Version(
        number=entry.number,
        commit=entry.commit,
        time=entry.time,
        author=entry.author,
        request=entry.message.request,
        changes=entry.message.changes,
    )


# PART: A program, for use from Python.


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
            return _finish(settle(program, program.run(call, guarded=True), policy))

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
    return result_of(follow(steps))


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except UnknownCommand as error:
        raise SetupError(str(error)) from None
    except OSError as error:
        raise SelfmodError(explain(error)) from error


# PART: The Python API. Import it from `selfmod` itself: see docs/api.md.

__all__ = ["Program", "Result", "SelfmodError", "SetupError", "Version"]
