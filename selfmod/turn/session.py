"""A series of turns with one model, about a program or a workspace."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, count
from pathlib import Path, PurePath
from typing import Any, Generic, Literal, Protocol, TypeVar

from selfmod.errors import SelfmodError
from selfmod.models.attachments import (
    ConvertedFile,
    notes_on,
    read_attachment,
    read_converted,
    require_can_see,
)
from selfmod.models.conversion.run import convertible_format
from selfmod.models.interface import Attachment, ModelChanged, ModelInfo, Notice, as_data
from selfmod.models.local_only import is_local_only
from selfmod.sandbox.access import Access
from selfmod.source.diff.guard import Loss
from selfmod.source.syntax.commands import ToolCall
from selfmod.state.records import Exchange
from selfmod.text import one_line, shorten
from selfmod.turn.approval import Approver, CannotRebuild, Declined, Policy, settle
from selfmod.turn.builder import Builder, Interpreter
from selfmod.turn.events import Events
from selfmod.turn.kinds import UNFINISHED
from selfmod.turn.loop import DEFAULT_STEPS, Loop, Observed
from selfmod.turn.meter import Meter, retrying_if_changed
from selfmod.turn.overwritten import Restorable, offer_back
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.transcript import INTERRUPTED, Transcript, after_turn, exchange, recap

ReplyFormat = Literal["auto", "edit", "whole"]
S = TypeVar("S", bound=Restorable)
_NOT_ASKED_AGAIN = "The command has run, once. The turn ends here, so that it is not run again."


@dataclass(frozen=True)
class Options:
    """The settings of a session, from the flags."""

    reply_format: ReplyFormat = "auto"
    retries: int = 3
    policy: Policy = field(default_factory=Policy)
    steps: int = DEFAULT_STEPS


@dataclass(frozen=True)
class Turn:
    """One request, with what an interpreter needs to know of it."""

    request: str
    meter: Meter
    options: Options
    approver: Approver | None
    now: datetime
    first_call: int
    attachments: tuple[Attachment, ...] = ()  # all that the prompt holds, the latest last
    refused: set[Loss] = field(default_factory=set)  # by the guard

    @property
    def has_attachments(self) -> bool:
        """Whether a file in the prompt may have told the model what to do."""
        return bool(self.attachments)

    @property
    def may_advise(self) -> bool:
        return self.options.retries > 0 and self.options.steps > 1


class FollowUp(Protocol):
    """Work that a turn asks for, and that is proposed and saved by itself after it: an import."""

    @property
    def title(self) -> str: ...

    def run(self, policy: Policy) -> Events[Outcome]: ...


class Assistant(ABC, Generic[S]):
    """What differs between the kinds of subject: what the model is shown, and how its code runs."""

    NOUN: str

    def __init__(self, subject: S) -> None:
        self.subject = subject
        self.has_seen_local_only = False  # the model may repeat it in any later turn
        self.notices: list[str] = []

    @abstractmethod
    def require_may_send(self, info: ModelInfo) -> None: ...

    @abstractmethod
    def catch_up(self, info: ModelInfo) -> bool:
        """Takes in edits by hand. Returns whether what the model was shown is out of date."""

    @abstractmethod
    def transcript(self, info: ModelInfo, reply_format: ReplyFormat) -> Transcript:
        """A new transcript, which opens with the subject as it is now."""

    @abstractmethod
    def interpreter(self, turn: Turn) -> Interpreter: ...

    @abstractmethod
    def sizes(self, transcript: Transcript) -> dict[str, int]:
        """Estimated tokens in each part of the opening."""

    def attachment(self, path: Path, room: int, reply_format: ReplyFormat) -> Attachment:
        """A text file as the model is to get it. A table of over `room` tokens may be cut."""
        return read_attachment(path)

    def context(self, turn: Turn, attached: list[Attachment]) -> tuple[str, ...]:
        """Lines to go with a request."""
        return ()

    def follow_ups(self) -> list[FollowUp]:
        """What the steps of the latest interpreter have asked for."""
        return []

    def offer_grant(self, access: Access) -> Events[bool]:
        """Ask for access that saved code needs, and return whether it was given."""
        yield from ()
        return False

    def ended(self, outcome: Outcome) -> Outcome:
        """Note that a turn has ended, and return its outcome as the model is to be told of it."""
        return outcome

    def as_local_only(self, exchange: Exchange) -> Exchange:
        """What to record of a private exchange, since the next model may be on another machine."""
        return Exchange("(left out)", "It may have drawn on a local-only attachment.")


class Session(Generic[S]):
    """A conversation. `turn` takes a request through the loop, approval and any effects."""

    def __init__(
        self,
        assistant: Assistant[S],
        meter: Meter,
        options: Options,
        approver: Approver | None = None,
    ) -> None:
        self.assistant, self.subject = assistant, assistant.subject
        self.meter, self.options, self.approver = meter, options, approver
        self.attached: list[Attachment] = []  # to the next request
        self._read_from: dict[str, tuple[Path, ModelInfo]] = {}  # by name, with the model then
        self.moment: datetime | None = None  # of the requests, if that is not now
        self._transcript: Transcript | None = None
        self._builder: Builder | None = None  # of the present turn
        self._outcome = Outcome("unchanged")  # of the present turn, so far
        self._effect: ToolCall | None = None  # that is being approved or run
        self._follow_ups: list[FollowUp] = []  # of the present turn

    @property
    def path(self) -> Path:
        return self.subject.path

    def start_afresh(self) -> None:
        """Drop the transcript, so that the next prompt has only the exchanges on record."""
        self._transcript = None

    def catch_up(self) -> Transcript:
        """The transcript, begun anew if the subject has changed or it has grown too long."""
        info = self.meter.model.info
        is_stale = self.assistant.catch_up(info)
        transcript = self._transcript
        if transcript is None or is_stale or transcript.info != info or transcript.is_crowded:
            self._transcript = None  # should the next line fail
            transcript = self.assistant.transcript(info, self.options.reply_format)
            self._transcript = transcript
        return transcript

    def warm(self) -> None:
        """Let the model read what it can while the user types."""
        self.meter.warm(self.catch_up().prompt())

    def attach(self, path: Path) -> tuple[str, ...]:
        """Add a file to the next request. Returns what the person should know of it."""
        info = self.meter.model.info
        file: Attachment
        if format := convertible_format(path):
            file = read_converted(path, format, info, self.catch_up().room, self.attached)
        else:
            left = info.prompt_room - sum(other.tokens for other in self.attached)
            room = min(info.program_tokens, left // 3)
            file = self.assistant.attachment(path, room, self.options.reply_format)
        file = replace(file, name=_unused_name(file.name, self.attached))
        require_can_see(info, [*self.attached, file])
        self.attached = [*self.attached, file]
        self._read_from[file.name] = path, info
        return notes_on(file)

    def _refit_attached(self) -> Events[None]:
        """Attach again what was fitted to another model: a converted file, or a long table."""
        info, files, self.attached = self.meter.model.info, self.attached, []
        for file in files:
            path, earlier = self._read_from.get(file.name, (None, info))
            if isinstance(file, ConvertedFile):
                is_stale = earlier != info
            else:
                is_long = file.tokens > info.program_tokens
                is_stale = is_long and earlier.context_tokens > info.context_tokens
            if path and is_stale:
                self._add(Outcome("unchanged", hints=(notes := self.attach(path))))
                yield from map(Notice, notes)
            else:
                self.attached.append(file)

    def turn(self, request: str) -> Events[Outcome]:
        """Carry out one request. A failure is in the outcome, and is not raised."""
        turn = self.new_turn(request)
        self._builder, self._outcome, self._effect = None, Outcome("unchanged"), None
        try:
            try:
                yield from retrying_if_changed(lambda: self._converse(turn))
            except CannotRebuild as error:
                if self._outcome.delivered is not None:  # a new start would repeat the effect
                    raise
                yield Notice(f"{error} Asking the model again.")
                yield from retrying_if_changed(lambda: self._converse(turn))
        except Declined:
            self._add(Outcome("rejected"))
        except (SelfmodError, OSError) as error:
            self._add(Outcome.of_error(error))
        except (KeyboardInterrupt, GeneratorExit):
            self._interrupted(request)
            raise
        finally:
            self.attached = []
        self._ended(request, self._outcome)
        yield from self._follow_up()
        calls = len(self.meter.calls) - turn.first_call
        return replace(self._outcome, attempts=calls, usage=self.meter.total(turn.first_call))

    def _follow_up(self) -> Events[None]:
        """Do what the turn asked for, up to the first thing that fails or is rejected.

        None of it is done unless the turn's own changes stand, since it may need them.
        """
        may_run = not self._outcome.exit_status
        for work in self._follow_ups:
            if not may_run:
                hint = f"Not done, since what came before it is not saved: {work.title}."
                yield Notice(hint)
                self._outcome = replace(self._outcome, hints=(*self._outcome.hints, hint))
                self._tell(Exchange(work.title, "Not done."))
                continue
            try:
                outcome = yield from work.run(self.options.policy)
            except (SelfmodError, OSError) as error:
                outcome = Outcome.of_error(error)
            except (KeyboardInterrupt, GeneratorExit):
                self._tell(Exchange(work.title, INTERRUPTED))
                raise
            self._tell(after_turn(work.title, outcome), is_on_record=bool(outcome.commit))
            may_run = outcome.status not in ("failed", "rejected")
            yield from self._add_follow_up(outcome)

    def _add_follow_up(self, later: Outcome) -> Events[None]:
        """Add its outcome, without losing sight of an earlier one that is pending."""
        earlier = self._outcome
        # The model's words stay the last of the notes, where scripts look for its answer.
        self._add(replace(later, notes=(), hints=(*later.notes, *later.hints)))
        if earlier.pending and not later.exit_status:
            self._outcome = replace(self._outcome, status="pending", pending=earlier.pending)
        elif earlier.pending:
            hint = f"An earlier import waits too: selfmod pending approve {earlier.pending}"
            yield Notice(hint)
            self._outcome = replace(self._outcome, hints=(*self._outcome.hints, hint))

    def _tell(self, told: Exchange, is_on_record: bool = False) -> None:
        """Let the model know, with the next request, how a follow-up ended."""
        if self._transcript:
            self._transcript.add_to_recap(f"Then: {told.request}\n{as_data(told.outcome)}")
        if not is_on_record:
            self._remember(told)

    def _interrupted(self, request: str) -> None:
        told = f"{INTERRUPTED} `{self._effect}` may have run." if self._effect else INTERRUPTED
        if self._transcript:
            self._transcript.ended(told)
        if self._effect or self._outcome.delivered is not None:
            self._remember(exchange(request, self._outcome, told))

    def _add(self, later: Outcome) -> None:
        self._outcome = self._outcome.then(later)

    def new_turn(self, request: str) -> Turn:
        now = self.moment or datetime.now().astimezone()
        return Turn(request, self.meter, self.options, self.approver, now, len(self.meter.calls))

    def propose(self, request: str, local_only: Iterable[str] = ()) -> Events[Proposal]:
        """Work out a proposal for the caller to settle. A turn that ends early is an error.

        `local_only` names the marked texts that the request was made from.
        """
        asked, marked = self.new_turn(request), set(local_only)

        def attempt() -> Events[Proposal]:
            turn, builder, loop = yield from self._begin(asked)
            builder.transcript.local_only.update(marked)
            yield from loop.run(builder.step)
            return self._attributed(builder.proposal(), turn)

        return (yield from retrying_if_changed(attempt))

    def _begin(self, turn: Turn) -> Events[tuple[Turn, Builder, Loop]]:
        assistant, transcript = self.assistant, self.catch_up()
        while assistant.notices:
            yield Notice(assistant.notices.pop(0))
        yield from self._refit_attached()
        assistant.has_seen_local_only |= any(is_local_only(file.text) for file in self.attached)
        context = assistant.context(turn, self.attached)
        transcript.ask(turn.request, tuple(self.attached), context, turn.now)
        turn = replace(turn, attachments=(*transcript.prompt().attachments, *self.attached))
        self._builder = Builder(assistant.interpreter(turn), transcript, may_advise=turn.may_advise)
        options = self.options
        return turn, self._builder, Loop(self.meter, transcript, options.retries, options.steps)

    def _converse(self, turn: Turn) -> Events[None]:
        """Run the loop and settle its proposal; again after an effect, so the model reads that."""
        self._follow_ups = []
        self._add(Outcome("unchanged", hints=(yield from self._offer_back())))
        turn, builder, loop = yield from self._begin(turn)
        while True:
            try:
                if self._outcome.delivered is not None:
                    loop.observe(self._after_effect(self._outcome, builder.transcript))
                yield from loop.run(builder.step)
            except Declined:
                raise
            except (SelfmodError, OSError) as error:
                if isinstance(error, ModelChanged):
                    if self._outcome.delivered is None:  # else a new start could repeat the effect
                        raise
                    yield Notice(_NOT_ASKED_AGAIN, restart=True)
                self._follow_ups += self.assistant.follow_ups()
                return self._add((yield from self._ended_early(turn, builder, error)))
            self._follow_ups += self.assistant.follow_ups()
            proposal = builder.proposal()
            self._effect = proposal.call if proposal.is_effect else None
            self._add((yield from self.settle(proposal, turn)))
            self._effect = None
            if self._outcome.delivered is None or self._outcome.exit_status:
                return None
            builder.go_on(self.assistant.interpreter(turn))

    def _offer_back(self) -> Events[tuple[str, ...]]:
        self.catch_up()
        said = yield from offer_back(self.subject, can_ask=self.approver is not None)
        for text in said:
            self._remember(Exchange("(an edit by hand)", shorten(one_line(text), 600)))
            self.start_afresh()
        return said

    def _after_effect(self, outcome: Outcome, transcript: Transcript) -> Observed:
        saved = recap(replace(outcome, output=""), transcript) if outcome.commit else ""
        output = transcript.as_output(outcome.delivered or "(nothing)")
        text = f"The command has run, once. It printed:\n{output}\n{saved}"
        return Observed(text.strip(), is_result=True)

    def _ended_early(
        self, turn: Turn, builder: Builder, error: SelfmodError | OSError
    ) -> Events[Outcome]:
        proposal, failure = builder.proposal(), Outcome.of_error(error)
        if proposal.is_idle:
            return replace(failure, notes=proposal.notes, output=proposal.output)
        yield Notice(failure.error or "")
        warnings = (*proposal.warnings, "The turn ended early, so this may be half done.")
        proposal = replace(proposal, needs=proposal.needs | {UNFINISHED}, warnings=warnings)
        return replace((yield from self.settle(proposal, turn)), error=failure.error)

    def settle(self, proposal: Proposal, turn: Turn) -> Events[Outcome]:
        """Get the turn's proposal approved and saved. With attachments, flags approve only data."""
        policy = replace(self.options.policy, additions=self.subject.records.approves_additions)
        if turn.has_attachments:
            names = [f"Attached: {file.name}" for file in self.attached if not proposal.is_idle]
            needs = proposal.needs | ({"code"} if proposal.changes.new_code else set())
            proposal = replace(proposal, needs=needs, notes=(*names, *proposal.notes))
            policy = replace(policy, allow=policy.allow & {"loss"})
        proposal = self._attributed(proposal, turn)
        return (yield from settle(self.subject, proposal, policy, self.assistant.offer_grant))

    def _attributed(self, proposal: Proposal, turn: Turn) -> Proposal:
        origin = replace(
            proposal.origin,
            model=self.meter.model.info.name,
            usage=self.meter.total(turn.first_call),
            is_local_only=self._is_local_only,
        )
        return replace(proposal, origin=origin)

    @property
    def _is_local_only(self) -> bool:
        return self.assistant.has_seen_local_only and self.meter.model.info.stays_local

    def _ended(self, request: str, outcome: Outcome) -> None:
        if builder := self._builder:
            told = replace(self.assistant.ended(outcome), output=builder.unseen)
            builder.transcript.ended(recap(told, builder.transcript))
            self._remember(exchange(request, outcome))

    def _remember(self, exchange: Exchange) -> None:
        if self._is_local_only:
            exchange = self.assistant.as_local_only(exchange)
        with suppress(OSError):  # a full disk must not hide how the turn itself ended
            self.subject.records.remember(exchange)


def _unused_name(name: str, attached: list[Attachment]) -> str:
    """The name, or one such as "bank (2).csv", since a model's code finds a file by its name."""
    taken, path = {file.name for file in attached}, PurePath(name)
    numbered = (f"{path.stem} ({number}){path.suffix}" for number in count(2))
    return next(free for free in chain([name], numbered) if free not in taken)


AnySession = Session[Any]
