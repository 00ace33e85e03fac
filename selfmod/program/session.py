"""Turns with one program and one model."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.languages import SUFFIXES
from selfmod.models.attachments import Attachment, read_attachment, require_can_see
from selfmod.models.interface import Notice, Traits
from selfmod.program.builder import Builder, Declined, ReplyFormat
from selfmod.program.conversation import Conversation
from selfmod.program.other_languages import builder_for
from selfmod.program.rebuild import CannotRebuild
from selfmod.program.recap import brief, recap
from selfmod.program.records import Exchange
from selfmod.program.subject import Program
from selfmod.program.version import Version
from selfmod.source.instructions import is_local_only
from selfmod.text import one_line, shorten
from selfmod.turn.attempt import attempt
from selfmod.turn.events import Steps
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Person, Policy
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.settle import settle


@dataclass(frozen=True)
class Options:
    reply_format: ReplyFormat = "auto"
    retries: int = 3
    policy: Policy = field(default_factory=Policy)


def require_may_send(version: Version, traits: Traits) -> None:
    if is_local_only(version.outline) and not traits.stays_local:
        raise SetupError(
            f"This program is marked local-only, and {traits.name} would send it to "
            f"{traits.destination}. Use `--model local`."
        )


class Session:
    def __init__(
        self, program: Program, meter: Meter, options: Options, person: Person | None = None
    ) -> None:
        self.program, self.meter, self.options, self.person = program, meter, options, person
        self.start_afresh()
        self.attached: list[Attachment] = []  # to the next request
        self._builder: Builder | None = None

    def catch_up(self) -> Version:
        self.program.runner.get_ready()
        version = self.program.current()
        require_may_send(version, self.meter.model.traits)
        self.conversation.speaker = self.program.speaker()
        self.conversation.catch_up(
            version, self.program.runner.grants, self.program.records.recent()
        )
        return version

    def start_afresh(self) -> None:
        """The next prompt holds nothing from the exchanges so far but what is on record."""
        language = SUFFIXES.get(self.program.path.suffix)
        reply_format = "whole" if language else self.options.reply_format
        self.conversation = Conversation(self.meter.model.traits, reply_format, language)

    def attach(self, path: Path) -> None:
        attached = [*self.attached, read_attachment(path)]
        require_can_see(self.meter.model.traits, attached)
        self.attached = attached

    def warm(self) -> None:
        """Let the model read what it can while the user types."""
        self.catch_up()
        self.meter.model.warm(self.conversation.prompt())

    def turn(self, request: str) -> Steps[Outcome]:
        first_call = len(self.meter.calls)
        self._builder = None
        try:
            outcome = yield from self._settled(request, first_call)
        except Declined:
            outcome = Outcome("rejected")
        except (SelfmodError, OSError) as error:
            outcome = Outcome.of_error(error)
        except (KeyboardInterrupt, GeneratorExit):
            self.conversation.ended("The user interrupted that, and nothing was saved.", None)
            raise
        finally:
            self.attached, self.conversation.attached = [], ()
        self._remember(request, outcome)
        calls = len(self.meter.calls) - first_call
        return replace(outcome, attempts=calls, usage=self.meter.total(first_call))

    def _settled(self, request: str, first_call: int) -> Steps[Outcome]:
        try:
            return (yield from self._once(request, first_call))
        except CannotRebuild as error:
            yield Notice(f"{error} Asking the model again.")
            return (yield from self._once(request, first_call))

    def _once(self, request: str, first_call: int) -> Steps[Outcome]:
        program, options = self.program, self.options
        base = self.catch_up()
        self.conversation.ask(request, base)
        self.conversation.attached = tuple(self.attached)
        has_read_files = bool(self.conversation.prompt().attachments)
        is_folded = bool(self.conversation.view.folded)
        builder = builder_for(base)(
            program.runner, base, request, options.reply_format, is_folded, self.person
        )
        builder.may_nudge = options.retries > 0 and not has_read_files
        builder.recent, builder.retract = program.records.recent(), self.conversation.retract
        self._builder = builder
        proposal = yield from attempt(self.meter, self.conversation, builder.build, options.retries)
        program.candidate = builder.draft.version if builder.draft else None
        model, usage = self.meter.model.traits.name, self.meter.total(first_call)
        policy = replace(options.policy, additions=program.records.approves_additions)
        proposal = replace(proposal, model=model, usage=usage)
        if has_read_files:
            proposal, policy = self._wary(proposal, policy)
        return (yield from settle(program, proposal, policy, self.person))

    def _wary(self, proposal: Proposal, policy: Policy) -> tuple[Proposal, Policy]:
        """An attachment may have told the model what to do, so flags approve only data."""
        names = [f"Attached: {each.name}" for each in self.attached if not proposal.is_idle]
        needs = proposal.needs | ({"code"} if proposal.new_code else set())
        wary = replace(proposal, needs=needs, notes=(*proposal.notes, *names))
        return wary, replace(policy, allow=policy.allow & {"loss"})

    def _remember(self, request: str, outcome: Outcome) -> None:
        draft = self._builder.draft if self._builder else None
        if draft and outcome.commit and draft.version is self.program.saved:
            self.conversation.ended(recap(outcome, draft.difference), draft.version.content)
        else:
            self.conversation.ended(recap(outcome, None), None)
        if self._builder:
            with suppress(OSError):  # a full disk must not hide how the turn itself ended
                self.program.records.remember(
                    Exchange(shorten(one_line(request), 300), brief(outcome))
                )
        self._builder = None
