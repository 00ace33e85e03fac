"""What a series of turns is, whatever its subject."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from selfmod.errors import SelfmodError
from selfmod.models.attachments import Attachment, read_attachment, require_can_see
from selfmod.models.attachments.local_only import is_local_only
from selfmod.models.interface import Notice, Traits
from selfmod.program.recap import brief
from selfmod.program.records import Exchange, Records
from selfmod.text import one_line, shorten
from selfmod.turn.events import Steps
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Person, Policy
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.settle import CannotRebuild, Subject, settle

ReplyFormat = Literal["auto", "edit", "whole"]


class Declined(SelfmodError):
    """The person would not let unconfined code run."""


@dataclass(frozen=True)
class Options:
    reply_format: ReplyFormat = "auto"
    retries: int = 3
    policy: Policy = field(default_factory=Policy)


class BaseSession(ABC):
    NOUN = "program"

    def __init__(
        self, path: Path, records: Records, meter: Meter, options: Options, person: Person | None
    ) -> None:
        self.path, self.records = path, records
        self.meter, self.options, self.person = meter, options, person
        self.attached: list[Attachment] = []  # to the next request
        self._has_seen_local_only = False  # the model may repeat it in any later turn
        self.start_afresh()

    @abstractmethod
    def start_afresh(self) -> None:
        """The next prompt holds nothing from the exchanges so far but what is on record."""

    @abstractmethod
    def warm(self) -> None:
        """Let the model read what it can while the user types."""

    @abstractmethod
    def require_may_send(self, traits: Traits) -> None: ...

    @abstractmethod
    def _once(self, request: str, first_call: int) -> Steps[Outcome]: ...

    @abstractmethod
    def _ended(self, request: str, outcome: Outcome | None) -> None:
        """With no outcome, the turn was interrupted."""

    def attach(self, path: Path) -> None:
        attached = [*self.attached, read_attachment(path)]
        require_can_see(self.meter.model.traits, attached)
        self.attached = attached

    def turn(self, request: str) -> Steps[Outcome]:
        first_call = len(self.meter.calls)
        self._has_seen_local_only |= any(is_local_only(each.text) for each in self.attached)
        try:
            outcome = yield from self._settled(request, first_call)
        except Declined:
            outcome = Outcome("rejected")
        except (SelfmodError, OSError) as error:
            outcome = Outcome.of_error(error)
        except (KeyboardInterrupt, GeneratorExit):
            self._ended(request, None)
            raise
        finally:
            self.attached = []
        self._ended(request, outcome)
        calls = len(self.meter.calls) - first_call
        return replace(outcome, attempts=calls, usage=self.meter.total(first_call))

    def _settled(self, request: str, first_call: int) -> Steps[Outcome]:
        try:
            return (yield from self._once(request, first_call))
        except CannotRebuild as error:
            yield Notice(f"{error} Asking the model again.")
            return (yield from self._once(request, first_call))

    def _settle(
        self, subject: Subject, proposal: Proposal, policy: Policy, first_call: int, wary: bool
    ) -> Steps[Outcome]:
        """An attachment may have told the model what to do. If `wary`, flags approve only data."""
        model, usage = self.meter.model.traits.name, self.meter.total(first_call)
        proposal = replace(proposal, origin=replace(proposal.origin, model=model, usage=usage))
        if wary:
            names = [f"Attached: {each.name}" for each in self.attached if not proposal.is_idle]
            needs = proposal.needs | ({"code"} if proposal.changes.new_code else set())
            proposal = replace(proposal, needs=needs, notes=(*proposal.notes, *names))
            policy = replace(policy, allow=policy.allow & {"loss"})
        return (yield from settle(subject, proposal, policy, self.person))

    def _remember(self, request: str, outcome: Outcome) -> None:
        exchange = Exchange(shorten(one_line(request), 300), brief(outcome))
        if self._has_seen_local_only and self.meter.model.traits.stays_local:
            exchange = self._as_local_only(exchange)
        with suppress(OSError):  # a full disk must not hide how the turn itself ended
            self.records.remember(exchange)

    def _as_local_only(self, exchange: Exchange) -> Exchange:
        """What to record of it, since the next model may be on another machine."""
        return Exchange("(left out)", "It may have drawn on a local-only attachment.")
