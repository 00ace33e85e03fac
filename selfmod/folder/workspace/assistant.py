"""What a model is shown of a workspace, and what its code is given."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from selfmod.check.tree import Tree
from selfmod.errors import BadReply
from selfmod.folder.draft import FolderDraft
from selfmod.folder.interpreter import FolderInterpreter
from selfmod.folder.workspace.boot import Boot
from selfmod.folder.workspace.scenario_files import offer
from selfmod.folder.workspace.search import WorkspaceSearch
from selfmod.folder.workspace.spec_calls import TurnCalls
from selfmod.folder.workspace.subagents import Subagents, Tools
from selfmod.folder.workspace.subject import Workspace, finding_lines
from selfmod.folder.workspace.verbs import AssistantVerbs, WorkspaceVerbs
from selfmod.models.interface import ModelInfo, estimate_tokens
from selfmod.models.local_only import MARK, is_local_only, marked
from selfmod.source.reply import Reply
from selfmod.state.records import Exchange
from selfmod.text import count
from selfmod.turn.events import Events
from selfmod.turn.meter import Meter, retrying_if_changed
from selfmod.turn.proposal import Origin, Outcome, Proposal
from selfmod.turn.session import Assistant, Options, ReplyFormat, Session, Turn
from selfmod.turn.transcript import Transcript, earlier

MakeCalls = Callable[[Workspace], TurnCalls]
# A small model heeds what it read last.
_HOW = (
    "Reply as you did in practice, with short code and no advice: append what you are told to "
    "the file that its route names, and read that file to answer a question."
)


class WorkspaceAssistant(Assistant[Workspace]):
    """The assistant of a workspace: it boots from AGENTS.md, and acts through the verbs."""

    NOUN = "workspace"

    def __init__(self, workspace: Workspace, make_calls: MakeCalls = TurnCalls) -> None:
        super().__init__(workspace)
        self._make_calls, self._search = make_calls, WorkspaceSearch(workspace)
        self._calls: dict[object, TurnCalls] = {}  # of the latest turn alone
        self._booted = ""
        self._local_only: set[str] = set()  # the files that this transcript has drawn on
        self._proposal = Proposal(Origin(""))
        self._may_advise = False

    def require_may_send(self, info: ModelInfo) -> None:
        Boot(self.subject.tree()).require_may_send(info)

    def catch_up(self, info: ModelInfo) -> bool:
        by_hand, tree = self.subject.catch_up(), self.subject.tree()
        self.notices += offer(tree, list(filter(self.subject.stores.is_instruction, by_hand)))[1]
        boot = Boot(tree)
        boot.require_may_send(info)
        would_leak = self.has_seen_local_only and not info.stays_local
        return boot.text != self._booted or bool(by_hand) or would_leak

    def transcript(self, info: ModelInfo, reply_format: ReplyFormat) -> Transcript:
        boot = Boot(tree := self.subject.tree())
        self.notices += boot.notices
        self._local_only = set(marked(boot.parts.items()))
        self._booted = boot.text
        parts = boot.text, self._earlier(tree, info), _HOW * (info.profile == "small")
        transcript = Transcript(info, boot.rules(info), "\n\n".join(filter(None, parts)))
        transcript.local_only = self._local_only
        return transcript

    def _earlier(self, tree: Tree, info: ModelInfo) -> str:
        """The recent requests that this model may be given."""
        recent = self.subject.records.recent()
        private = [old for old in recent if _is_private(old, tree)]
        self.has_seen_local_only = info.stays_local and bool(private)
        self._local_only.update(["an earlier request"] * self.has_seen_local_only)
        shown = [old for old in recent if info.stays_local or old not in private]
        lines = [earlier(shown, info)] if shown else []
        if len(shown) < len(recent):
            lines.append(f"Left out, as local-only: {count(len(private), 'earlier request')}.")
            self.notices.append(lines[-1])
        return "\n".join(["Earlier requests, already dealt with:", *lines]) if lines else ""

    def sizes(self, transcript: Transcript) -> dict[str, int]:
        parts = Boot(self.subject.tree()).parts
        return {path: estimate_tokens(part) for path, part in parts.items()}

    def calls_of(self, turn: Turn) -> TurnCalls:
        """The turn's calls, which are the same however often it starts again."""
        if (key := (turn.now, turn.first_call)) not in self._calls:
            self._calls = {key: self._make_calls(self.subject)}
        return self._calls[key]

    def interpreter(self, turn: Turn) -> FolderInterpreter:
        workspace, tools = self.subject, Tools(self.calls_of(turn), self._search)
        self._search.may_download = turn.approver is not None
        subagents = Subagents(
            workspace, turn.meter, turn.options, tools, workspace.draft(), WorkspaceVerbs
        )
        subagents.local_only, self._may_advise = self._local_only, turn.may_advise
        self._proposal = Proposal(Origin(turn.request))
        return replace(
            subagents.interpreter(),
            verbs=partial(AssistantVerbs, subagents, turn.now),
            approver=turn.approver,
            check=partial(self._check, turn, subagents.refused),
            propose=lambda: self._proposal,
        )

    def _check(self, turn: Turn, refused: set[str], draft: FolderDraft) -> str:
        """Builds the proposal after a step. Returns advice on new warnings, once in a turn."""
        workspace, info = self.subject, turn.meter.model.info
        needs = frozenset({"loss"} if draft.overwritten & refused else ())
        proposal = workspace.propose(
            draft, Proposal(Origin(turn.request, undoes=draft.undoes), needs=needs)
        )
        if info.stays_local:  # the summary quotes what is written
            files = proposal.changes.files
            self._local_only.update(file.after for file in files if is_local_only(file.new))
        self.has_seen_local_only |= bool(self._local_only)
        self._require_room_to_boot(draft, info)
        self._proposal = proposal
        warnings = [finding for finding in workspace.findings if finding.severity == "warning"]
        if not (warnings and proposal.changes and self._may_advise):
            return ""
        self._may_advise = False
        return "\n".join(
            [*finding_lines(warnings), "If they are right, mend that in another step."]
        )

    def _require_room_to_boot(self, draft: FolderDraft, info: ModelInfo) -> None:
        """Refuses a boot too large to load: no later turn could start, not even to mend it."""
        if not (changed := {change.after for change in draft.changes()}):
            return
        boot = Boot(self.subject.tree(draft))
        if not changed.isdisjoint(boot.paths) and (sizes := boot.overflow(info)):
            raise BadReply(f"That makes too much to load. {sizes}\nPut it in docs/ instead.")

    def ended(self, outcome: Outcome) -> Outcome:
        self.has_seen_local_only |= bool(self._local_only)
        if outcome.commit:  # the model has been told what changed
            self._booted = Boot(self.subject.tree()).text
        return outcome

    def as_local_only(self, exchange: Exchange) -> Exchange:
        return replace(exchange, outcome=f"[{MARK}] {exchange.outcome}")


def run_spec(
    workspace: Workspace,
    meter: Meter,
    options: Options,
    spec: str,
    task: str,
    make_calls: MakeCalls = TurnCalls,
) -> Events[Outcome]:
    """Runs a spec as a subagent and settles its work, with no other model call."""
    workspace.catch_up()
    session = Session(assistant := WorkspaceAssistant(workspace, make_calls), meter, options)
    turn = session.new_turn(f"{spec}: {task}")
    calls = assistant.calls_of(turn)
    code = f"print(delegate({json.dumps(spec, ensure_ascii=False)}, {task!r}))"

    def attempt() -> Events[Proposal]:
        interpreter = assistant.interpreter(turn)
        result = yield from interpreter.run(Reply(code))
        return replace(interpreter.proposal(), output=result.output, notes=tuple(calls.failures))

    with calls.kept_if_deferred(spec, task):
        proposal = yield from retrying_if_changed(attempt)
    outcome = yield from session.settle(proposal, turn)
    return replace(outcome, is_local_only=assistant.has_seen_local_only)


def _is_private(exchange: Exchange, tree: Tree) -> bool:
    """Whether an earlier request drew on a local-only file.

    One that no model took part in, such as an undo, has no mark, but names the file that it quotes.
    """
    named = (tree.document(path) for path in tree.files if path in exchange.outcome)
    return any(map(is_local_only, [exchange.outcome, *(file.text for file in named if file)]))
