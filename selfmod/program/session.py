"""Turns with one program and one model."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Notice
from selfmod.program.builder import Builder, Declined, ReplyFormat
from selfmod.program.conversation import Conversation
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
from selfmod.turn.proposal import Outcome
from selfmod.turn.settle import settle


@dataclass(frozen=True)
class Options:
    reply_format: ReplyFormat = "auto"
    retries: int = 3
    policy: Policy = field(default_factory=Policy)


class Session:
    def __init__(
        self, program: Program, meter: Meter, options: Options, person: Person | None = None
    ) -> None:
        self.program, self.meter, self.options, self.person = program, meter, options, person
        self.conversation = Conversation(meter.model.traits, options.reply_format)
        self._builder: Builder | None = None

    def catch_up(self) -> Version:
        self.program.runner.get_ready()
        version, traits = self.program.current(), self.meter.model.traits
        if is_local_only(version.outline) and not traits.stays_local:
            raise SetupError(
                f"This program is marked local-only, and {traits.name} would send it to "
                f"{traits.destination}. Use `--model local`."
            )
        self.conversation.catch_up(
            version, self.program.runner.grants, self.program.records.recent()
        )
        return version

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
        is_folded = bool(self.conversation.view.folded)
        builder = Builder(
            program.runner, base, request, options.reply_format, is_folded, self.person
        )
        builder.may_nudge = options.retries > 0
        builder.recent, builder.retract = program.records.recent(), self.conversation.retract
        self._builder = builder
        proposal = yield from attempt(self.meter, self.conversation, builder.build, options.retries)
        program.candidate = builder.draft.version if builder.draft else None
        model, usage = self.meter.model.traits.name, self.meter.total(first_call)
        policy = replace(options.policy, additions=program.records.approves_additions)
        proposal = replace(proposal, model=model, usage=usage)
        return (yield from settle(program, proposal, policy, self.person))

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
