"""Turns with one program and one model."""

from dataclasses import replace

from selfmod.errors import SetupError
from selfmod.languages import SUFFIXES
from selfmod.models.interface import Traits
from selfmod.program.base_session import BaseSession, Options
from selfmod.program.builder import Builder
from selfmod.program.conversation import Conversation
from selfmod.program.grants import Grants
from selfmod.program.other_languages import builder_for
from selfmod.program.overwritten import offer_back
from selfmod.program.recap import INTERRUPTED, recap
from selfmod.program.records import Exchange
from selfmod.program.secrets import Secrets
from selfmod.program.subject import Program
from selfmod.program.version import Version
from selfmod.source.instructions import is_local_only
from selfmod.text import one_line, shorten
from selfmod.turn.attempt import attempt
from selfmod.turn.events import Steps
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Person
from selfmod.turn.proposal import Outcome, Proposal


def require_may_send(version: Version, traits: Traits) -> None:
    if is_local_only(version.outline) and not traits.stays_local:
        raise SetupError(
            f"This program is marked local-only, and {traits.name} would send it to "
            f"{traits.destination}. Use `--model local`."
        )


class Session(BaseSession):
    def __init__(
        self, program: Program, meter: Meter, options: Options, person: Person | None = None
    ) -> None:
        self.program = program
        self._builder: Builder | None = None
        super().__init__(program.path, program.records, meter, options, person)

    def require_may_send(self, traits: Traits) -> None:
        require_may_send(self.program.current(), traits)

    def catch_up(self) -> Version:
        self.program.runner.get_ready()
        version = self.program.current()
        require_may_send(version, self.meter.model.traits)
        self.conversation.speaker = self.program.speaker()
        # A variable may have been granted, and so become a secret, after its value was printed.
        mask = Secrets(Grants.read(self.records).access.variables).masked
        recent = [replace(each, outcome=mask(each.outcome)) for each in self.records.recent()]
        self.conversation.catch_up(version, self.program.runner.grants, recent)
        return version

    def start_afresh(self) -> None:
        language = SUFFIXES.get(self.program.path.suffix)
        reply_format = "whole" if language else self.options.reply_format
        self.conversation = Conversation(self.meter.model.traits, reply_format, language)

    def warm(self) -> None:
        self.catch_up()
        self.meter.model.warm(self.conversation.prompt())

    def _once(self, request: str, first_call: int) -> Steps[Outcome]:
        self.program.runner.get_ready()
        self.program.current()
        said = yield from offer_back(self.program, self.person)
        for text in said:
            self.records.remember(Exchange("(an edit by hand)", shorten(one_line(text), 600)))
        proposal = yield from self.propose(request)
        policy = replace(self.options.policy, additions=self.records.approves_additions)
        has_read_files = bool(self.conversation.prompt().attachments)
        outcome = yield from self._settle(
            self.program, proposal, policy, first_call, has_read_files
        )
        return replace(outcome, hints=(*said, *outcome.hints))

    def propose(self, request: str) -> Steps[Proposal]:
        program, options, self._builder = self.program, self.options, None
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
        return proposal

    def _ended(self, request: str, outcome: Outcome | None) -> None:
        builder, self._builder, self.conversation.attached = self._builder, None, ()
        draft = builder.draft if builder else None
        if outcome is None:
            self.conversation.ended(INTERRUPTED, None)
        elif draft and outcome.commit and draft.version is self.program.saved:
            self.conversation.ended(recap(outcome, draft.changes), draft.version.content)
        else:
            self.conversation.ended(recap(outcome, None), None)
        if builder and outcome:
            self._remember(request, outcome)
