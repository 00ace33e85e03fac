"""Playing a scenario on a scratch copy of a workspace, which is held in memory."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from selfmod.check.overlay import OverlayFile
from selfmod.check.paths import covers
from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.folder import interpreter
from selfmod.folder.draft import FolderDraft
from selfmod.folder.workspace.assistant import WorkspaceAssistant, run_spec
from selfmod.folder.workspace.search import WorkspaceSearch
from selfmod.folder.workspace.spec_calls import StatedCalls
from selfmod.folder.workspace.subagents import Subagents, Tools
from selfmod.folder.workspace.subject import Workspace
from selfmod.folder.workspace.verbs import WorkspaceVerbs
from selfmod.program.scenarios import Scenario, Scratch, run_trial, scratch_setup
from selfmod.program.verbs import Scope, Verb
from selfmod.turn.events import Events
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.session import Options, Session


def play(start: FolderDraft, scenario: Scenario, meter: Meter, options: Options) -> Events[str]:
    """Plays the scenario once on a copy of `start`. Returns why it fails, or nothing."""
    with scratch_setup(options) as (records, approving):
        scratch, unstated = _ScratchWorkspace(start, records), list[str]()
        make_calls = partial(StatedCalls, dict(scenario.calls), unstated)
        session = Session(WorkspaceAssistant(scratch, make_calls), meter, approving)
        trial = _WorkspaceTrial(scratch, session, start, scenario.spec, make_calls)
        failure = yield from run_trial(trial, scenario)
    if unstated:
        return f'A scenario runs no command. Add `calls = {{ "{unstated[0]}" = "its output" }}`.'
    return failure


class _ScratchWorkspace(Scratch, Workspace):
    """A workspace whose saves only replace the draft in `saved`."""

    def __init__(self, start: FolderDraft, records: Path) -> None:
        self.saved = start
        super().__init__(start.root)
        self.records.folder = records

    def draft(self) -> FolderDraft:
        return self.saved.fork()

    def commit_hand_edits(self, paths: Collection[str]) -> list[str]:
        return []

    def propose(self, draft: FolderDraft, asked: Proposal) -> Proposal:
        """The proposal without what earlier turns did, which the draft still holds."""
        proposal = super().propose(draft, asked)
        earlier = {
            change.after
            for change in draft.changes()
            if self.saved.files.get(change.after) == OverlayFile(change.before, change.content)
        }
        files = tuple(file for file in proposal.changes.files if file.after not in earlier)
        changes = replace(proposal.changes, files=files)
        return replace(proposal, changes=changes) if draft.actions else asked

    def commit(self, proposal: Proposal) -> str:
        self.saved = self.redone(proposal)
        return "scratch"


@dataclass(frozen=True)
class _WorkspaceTrial:
    scratch: _ScratchWorkspace
    session: Session[Workspace]
    start: FolderDraft
    spec: str
    make_calls: Callable[[Workspace], StatedCalls]

    def turn(self, request: str) -> Events[Outcome]:
        meter, options = self.session.meter, self.session.options
        try:
            if self.spec:
                run = run_spec(self.scratch, meter, options, self.spec, request, self.make_calls)
                return (yield from run)
            return (yield from self.session.turn(request))
        except SelfmodError as error:
            return Outcome.of_error(error)

    def changed_besides(self, allowed: Collection[str]) -> Iterable[str]:
        end = self.scratch.saved
        changed = (path for path in end.files if end.mark(path) != self.start.mark(path))
        return [path for path in changed if not covers(allowed, path, date.today())]

    def output_of(self, code: str, answer: str) -> str:
        end = self.scratch.draft()
        tools = Tools(self.make_calls(self.scratch), WorkspaceSearch(self.scratch))
        meter, options = self.session.meter, self.session.options
        verbs = WorkspaceVerbs(
            Subagents(self.scratch, meter, options, tools, end, WorkspaceVerbs), end
        )

        def exists(path: str) -> bool:
            path = verbs.readable(path)
            return end.is_file(path) or end.is_folder(path)

        table: dict[str, Verb] = {"read": verbs.read, "exists": exists}
        try:
            return interpreter.run(code, Scope(table, verbs.names | {"output": answer})).output
        except interpreter.Unconfined as problem:
            cause = f"A scenario runs code with nobody approving it, and {problem}."
            raise SetupError(cause) from None

    def uncheckable(self, expression: str, error: BadReply) -> str:
        return f"`{expression}` cannot be checked. {error}"
