"""The Python API. Import it from `selfmod` itself: see docs/scripting.md.

The fields of its results are kept for good, unlike those of the types that they are made from.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from selfmod.app import history, log, pending, programs, session
from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.git.versions import LogEntry
from selfmod.history.sync import Synced
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.locate import existing
from selfmod.program.runner import why_unconfined
from selfmod.program.search import MOST_FOUND
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import ToolCall, UnknownCommand
from selfmod.source.values import Value
from selfmod.turn.events import follow
from selfmod.turn.kinds import KINDS
from selfmod.turn.proposal import Outcome
from selfmod.turn.session import AnySession, Options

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
class SyncResult(Result):
    """How a sync ended. The fields of `Result` tell what arrived, and `sent` counts what left."""

    remote: str
    sent: int
    replaced: bool  # the remote's whole history, after a `forget`
    leftover_refs: tuple[str, ...]  # its other branches and tags, which may hold what was forgotten


@dataclass(frozen=True, kw_only=True)
class PendingProposal:
    """A proposal that waits for approval, with all that `selfmod pending` shows of it."""

    id: str
    time: datetime
    request: str
    changes: tuple[str, ...]
    code: tuple[str, ...]  # new or changed; if it is `unrun`, the reply that approving would run
    unrun: bool
    command: str | None  # which approving runs once, with the program's grants
    needs: frozenset[str]
    notes: tuple[str, ...]
    error: str | None  # why its changes cannot be worked out


@dataclass(frozen=True, kw_only=True)
class Version:
    """One commit of a program. The oldest is number 1."""

    number: int
    commit: str
    time: datetime
    author: str
    request: str
    changes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class FoundFact:
    """A fact that `search` found. `time` and `author` are None if the history cannot tell them."""

    name: str  # of the data that holds it
    where: str  # the expression that reaches it, such as `notes[3]`
    value: Any
    time: datetime | None
    author: str | None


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
        self._policy = programs.policy_of(yes, allowed)
        self._model, self._base_url = model, base_url
        self._loaded: StoredProgram | None = None
        self._session: AnySession | None = None
        self._made_assistant: ProgramAssistant | None = None
        self._closing = ExitStack()
        with _own_errors():
            # Path("notes") is a path, though the text "notes" is a name.
            self._path = existing(program if isinstance(program, str) else os.path.abspath(program))

    @property
    def path(self) -> Path:
        return self._path

    def ask(self, request: str, *, attach: Iterable[str | os.PathLike[str]] = ()) -> Result:
        """Put one request to the model, with any texts, tables, images or PDFs that go with it.

        Later requests may follow it up.
        """
        if not request.strip():
            raise SetupError("The request is empty. Say what you want.")
        if isinstance(attach, str | bytes | os.PathLike):
            raise SetupError("`attach` takes a list of paths, even for one file.")
        files = [Path(os.path.expanduser(file)) for file in attach]
        with _own_errors():
            self._session = self._session or self._open_session()
            return _result(follow(session.ask(self._session, request.strip(), files)))

    def run(self, command: str, *arguments: object) -> Result:
        """Run one of the program's commands, with no model. Each argument is passed as `str`."""
        call = ToolCall(command, tuple(map(str, arguments)))
        with _own_errors():
            return _result(follow(programs.run_guarded(self._confined(), call, self._policy)))

    def data(self) -> dict[str, Any]:
        """A copy of the data as it is now, by name."""
        with _own_errors():
            return {name: _plain(value) for name, value in self._confined().current().data.items()}

    def search(self, text: str, limit: int = MOST_FOUND) -> list[FoundFact]:
        """The facts that best match the text, best first."""
        with _own_errors():
            version = self._confined().current()
            return [
                FoundFact(
                    name=fact.name,
                    where=fact.where,
                    value=_plain(fact.value),
                    time=fact.time,
                    author=fact.author,
                )
                for fact in self._assistant().search.find(version, text, max(limit, 0))
            ]

    def history(self, limit: int | None = None) -> list[Version]:
        """The versions, newest first."""
        try:
            with _own_errors(), closing(log.log(log.open_history(self._path))) as versions:
                return [_version(entry) for entry, *_ in islice(versions, limit and max(limit, 0))]
        except log.NoVersions:
            return []

    def undo(
        self,
        version: Version | int | str | EllipsisType = ...,
        *,
        to: Version | int | str | EllipsisType = ...,
    ) -> Result:
        """Take back one version, by default the latest, or all that came after `to`.

        Either is a `Version`, a number, a hash or a date. The undo is saved as a new version.
        """
        if version is not ... and to is not ...:
            raise SetupError("Give a version to undo, or `to` a version to go back to, not both.")
        with _own_errors():
            plan = history.plan_undo(self._confined(), _named(version), _named(to), self._policy)
            _, save = follow(plan)
            return _result(follow(save))

    def sync(self, remote: str | os.PathLike[str] | None = None) -> SyncResult:
        """Exchange versions with a git remote: a name, a URL or a path. The first is remembered.

        Data arrives without `yes`. A conflict is an error, since nobody can be asked.
        """
        if isinstance(remote, os.PathLike):
            remote = os.path.abspath(remote)
        with _own_errors(), self._starting_afresh():
            return _sync_result(follow(history.sync(self._confined(), remote, self._policy)))

    def pending(self) -> list[PendingProposal]:
        """This program's proposals that wait for approval, oldest first."""
        with _own_errors():
            return [_pending_proposal(preview) for preview in pending.list_for(self._confined())]

    def approve(self, proposal: PendingProposal | str) -> Result:
        """Save one of this program's pending proposals, exactly as it was listed.

        If it would do anything else by now, or was `unrun`, what it does is left pending under a
        new ID, whatever `yes` and `allow` say. A sync is made afresh, so it takes newer data too.
        """
        with _own_errors(), self._starting_afresh():
            approved = follow(pending.approve(_id(proposal), program=self._confined()))
        if isinstance(approved, Synced):
            return _sync_result(approved)
        return _result(approved or Outcome("unchanged", hints=("That was saved already.",)))

    def reject(self, proposal: PendingProposal | str) -> None:
        """Drop one of this program's pending proposals."""
        with _own_errors():
            pending.reject(_id(proposal), self._path)

    def close(self) -> None:
        """Stop the model and any waiting processes. Using the program again starts them anew."""
        self._session = self._loaded = self._made_assistant = None
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _confined(self) -> StoredProgram:
        if self._loaded is None:
            if problem := why_unconfined(self._path):
                raise SetupError(
                    f"The program was not run, because there is no confinement: "
                    f"{problem}. Use the `selfmod` command, which can ask a person."
                )
            self._loaded = StoredProgram(self._path)
            self._closing.callback(self._loaded.runner.stop_waiting)
        return self._loaded

    def _assistant(self) -> ProgramAssistant:
        if self._made_assistant is None:
            self._made_assistant = ProgramAssistant(self._confined())
            self._made_assistant.search.may_download = False
        return self._made_assistant

    def _open_session(self) -> AnySession:
        assistant = self._assistant()
        model = session.find_model(self._model, self._base_url)
        if notice := model.download_notice():
            raise SetupError(f"{notice} To download it, start `selfmod chat` once with this model.")
        follow(model.prepare())
        options = Options(policy=self._policy)
        return self._closing.enter_context(session.open_session(assistant, model, options))

    @contextmanager
    def _starting_afresh(self) -> Iterator[None]:
        """Drop the conversation afterwards: a sync may bring word that a fact is forgotten."""
        try:
            yield
        finally:
            if self._session:
                self._session.start_afresh()


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except UnknownCommand as error:
        raise SetupError(str(error)) from None
    except OSError as error:
        raise SelfmodError(explain(error)) from error


def _named(version: Version | int | str | EllipsisType) -> str | None:
    if isinstance(version, Version):
        return version.commit
    if version is None:  # as in `undo(result.commit)`, where nothing was saved
        raise SetupError("Give a version, not None. Leave it out to undo the latest.")
    return None if version is ... else str(version)


def _id(proposal: PendingProposal | str) -> str:
    if isinstance(proposal, PendingProposal):
        return proposal.id
    if not isinstance(proposal, str):  # such as the `pending` of a result that was saved
        raise SetupError(f"Give a pending proposal or its ID, not {proposal!r}.")
    return proposal


def _result(outcome: Outcome) -> Result:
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


def _sync_result(synced: Synced) -> SyncResult:
    return SyncResult(
        **vars(_result(synced.outcome)),
        remote=synced.remote,
        sent=synced.sent,
        replaced=synced.replaced,
        leftover_refs=synced.left,
    )


def _pending_proposal(preview: pending.Preview) -> PendingProposal:
    proposal = preview.proposal
    return PendingProposal(
        id=preview.entry.id,
        time=preview.entry.made,
        request=proposal.origin.request,
        changes=proposal.summary(),
        code=(proposal.reply,) if proposal.unrun else proposal.changes.new_code,
        unrun=proposal.unrun,
        command=str(proposal.call) if proposal.is_effect else None,
        needs=proposal.needs,
        notes=proposal.hints + proposal.notes,
        error=preview.problem,
    )


def _version(entry: LogEntry) -> Version:
    return Version(
        number=entry.number,
        commit=entry.commit,
        time=entry.time,
        author=entry.author,
        request=entry.message.request,
        changes=entry.message.changes,
    )


def _plain(value: Value, hashable: bool = False) -> Any:
    """Data as an ordinary Python value, made without running any of the program.

    A record is a dict, or the tuple of its values where a dict cannot be: in a set or a key.
    """
    if value.kind in ("datetime", "time"):
        return _moment(value)
    if not value.is_collection:
        return _SCALARS[value.kind](value.text)
    if value.kind in ("set", "frozenset"):
        members = {_plain(item, hashable=True) for item in value.items}
        return members if value.kind == "set" and not hashable else frozenset(members)
    items = [_plain(item, hashable) for item in value.items]
    if hashable or value.kind == "tuple":
        return tuple(items)
    if value.kind == "record":
        return dict(zip((key.text.removeprefix(".") for key in value.keys), items, strict=True))
    if value.kind == "dict":
        return dict(zip((_plain(key, hashable=True) for key in value.keys), items, strict=True))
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
