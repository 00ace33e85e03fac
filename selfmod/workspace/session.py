"""Turns with one workspace and one model."""

import json
from dataclasses import replace

from selfmod.check.tree import Tree
from selfmod.errors import Unusable
from selfmod.folder.builder import Builder
from selfmod.folder.conversation import Conversation
from selfmod.folder.draft import Draft
from selfmod.folder.local_only import MARK, is_local_only
from selfmod.models.interface import Notice, Traits, estimate_tokens, prompt_tokens
from selfmod.program.base_session import BaseSession, Options
from selfmod.program.overwritten import offer_back
from selfmod.program.recap import INTERRUPTED, recap
from selfmod.program.records import Exchange
from selfmod.text import count
from selfmod.turn.attempt import Looked, attempt_in_steps
from selfmod.turn.events import Steps
from selfmod.turn.meter import Meter
from selfmod.turn.policy import Person
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.workspace.opening import Boot
from selfmod.workspace.scenario_files import offer
from selfmod.workspace.subject import Workspace, listed
from selfmod.workspace.team import Team

_TAIL_TOKENS = 8_000  # of exchanges after a boot, past which a new one is cheaper
# A small model heeds what it read last.
_HOW = (
    "Reply as you did in practice, with short code and no advice: append what you are told to "
    "the file that its route names, and read that file to answer a question."
)


class WorkspaceSession(BaseSession):
    NOUN = "workspace"

    def __init__(
        self, workspace: Workspace, meter: Meter, options: Options, person: Person | None = None
    ) -> None:
        self.workspace = workspace
        self._conversation: Conversation | None = None
        self._booted = ""
        self._may_nudge = False
        self._local_only: set[str] = set()  # the files that this conversation has drawn on
        self._notices: list[str] = []
        super().__init__(workspace.path, workspace.records, meter, options, person)

    def start_afresh(self) -> None:
        self._conversation = None

    def require_may_send(self, traits: Traits) -> None:
        Boot(self.workspace.tree()).require_may_send(traits)

    def catch_up(self) -> Conversation:
        """Boot again if a boot file changed underneath, or the exchanges have piled up."""
        by_hand, tree = self.workspace.catch_up(), self.workspace.tree()
        self._notices += offer(tree, list(filter(self.workspace.stores.is_orders, by_hand)))[1]
        boot, traits, old = Boot(tree), self.meter.model.traits, self._conversation
        boot.require_may_send(traits)
        if self._has_seen_local_only and not traits.stays_local:
            old = None
        if old and boot.text == self._booted and not by_hand and not _is_crowded(old, traits):
            return old
        self._notices += [f"The boot file {path} is missing." for path in boot.missing]
        self._local_only = {path for path, part in boot.parts.items() if is_local_only(part)}
        earlier = self._earlier(tree, traits)
        self._conversation = Conversation(traits, boot.fixed, f"{boot.text}\n{earlier}\n{_HOW}")
        self._booted = boot.text
        return self._conversation

    def _earlier(self, tree: Tree, traits: Traits) -> str:
        """The recent requests that this model may be given, to start a conversation with."""
        recent = self.records.recent()
        private = [each for each in recent if _is_private(each, tree)]
        self._has_seen_local_only = traits.stays_local and bool(private)
        shown = [each for each in recent if traits.stays_local or each not in private]
        lines = [f"- {each.request} => {each.outcome}" for each in shown]
        if len(shown) < len(recent):
            left_out = f"Left out, as local-only: {count(len(private), 'earlier request')}."
            lines.append(left_out)
            self._notices.append(left_out)
        return "\n".join(["", "Earlier requests, already dealt with:", *lines]) if lines else ""

    def warm(self) -> None:
        self.meter.model.warm(self.catch_up().prompt())

    def sizes(self) -> dict[str, int]:
        """Estimated tokens in each part of the prompt."""
        boot = Boot(self.workspace.tree())
        files = {path: estimate_tokens(part) for path, part in boot.parts.items()}
        since = self._conversation.exchanged_tokens if self._conversation else 0
        return {"rules and examples": prompt_tokens(boot.fixed), **files, "exchanges since": since}

    def _once(self, request: str, first_call: int) -> Steps[Outcome]:
        self.catch_up()
        yield from offer_back(self.workspace, self.person)
        conversation, retries = self.catch_up(), self.options.retries
        while self._notices:
            yield Notice(self._notices.pop(0))
        conversation.ask(request, tuple(self.attached))
        self._local_only.update(each.name for each in self.attached if is_local_only(each.text))
        is_wary, self._may_nudge = bool(conversation.prompt().attachments), retries > 0
        builder = self._builder()
        proposal = yield from attempt_in_steps(
            self.meter, conversation, lambda reply: self._build(builder, request, reply), retries
        )
        policy = self.options.policy
        return (yield from self._settle(self.workspace, proposal, policy, first_call, is_wary))

    def run_spec(self, spec: str, task: str) -> Steps[Outcome]:
        """As a subagent, with no boot and no other call to the model."""
        first_call, self._may_nudge = len(self.meter.calls), False
        self.workspace.catch_up()
        reply = f"print(delegate({json.dumps(spec, ensure_ascii=False)}, {task!r}))"
        proposal = yield from self._build(self._builder(), f"{spec}: {task}", reply)
        policy = self.options.policy
        return (yield from self._settle(self.workspace, proposal, policy, first_call, False))

    def _builder(self) -> Builder:
        team = Team(self.workspace, self.meter, self.options.retries, self.workspace.draft())
        team.local_only = self._local_only
        return replace(team.builder(), person=self.person)

    def _build(self, builder: Builder, request: str, reply: str) -> Steps[Proposal]:
        built = yield from builder.build(reply)
        needs = frozenset({"loss"} if built.draft.overwritten & builder.refused else ())
        asked = Proposal(Origin(request), needs=needs, notes=built.said, output=built.output)
        proposal = self.workspace.propose(built.draft, asked)
        if self.meter.model.traits.stays_local:  # the summary quotes what is written
            files = proposal.changes.files
            self._local_only.update(file.after for file in files if is_local_only(file.new))
        self._require_room_to_boot(built.draft)
        warnings = [each for each in self.workspace.findings if each.severity == "warning"]
        if warnings and proposal.changes and self._may_nudge:
            self._may_nudge = False
            again = "Nothing is saved yet. Send the whole change again, mended if they are right."
            raise Looked("\n".join([*listed(warnings), again]))
        return proposal

    def _require_room_to_boot(self, draft: Draft) -> None:
        """Else no later turn could start, not even to mend it."""
        if not (changed := {each.after for each in draft.changes()}):
            return
        boot, traits = Boot(self.workspace.tree(draft)), self.meter.model.traits
        if not changed.isdisjoint(boot.paths) and (sizes := boot.overflow(traits)):
            raise Unusable(f"That makes too much to load. {sizes}\nPut it in docs/ instead.")

    def _ended(self, request: str, outcome: Outcome | None) -> None:
        if self._conversation is None:
            return
        self._has_seen_local_only |= bool(self._local_only)
        self._conversation.ended(recap(outcome, None) if outcome else INTERRUPTED)
        if outcome:
            self._remember(request, outcome)
        if outcome and outcome.commit:  # the model has been told what changed
            self._booted = Boot(self.workspace.tree()).text

    def _as_local_only(self, exchange: Exchange) -> Exchange:
        return replace(exchange, outcome=f"[{MARK}] {exchange.outcome}")


def _is_private(exchange: Exchange, tree: Tree) -> bool:
    """One that no model took part in, such as an undo, has no mark. It names the file it quotes."""
    named = (tree.document(path) for path in tree.files if path in exchange.outcome)
    return any(map(is_local_only, [exchange.outcome, *(file.text for file in named if file)]))


def _is_crowded(conversation: Conversation, traits: Traits) -> bool:
    room, tail = traits.prompt_room, conversation.exchanged_tokens
    return tail > _TAIL_TOKENS or (tail > 0 and prompt_tokens(conversation.prompt()) > room * 0.6)
