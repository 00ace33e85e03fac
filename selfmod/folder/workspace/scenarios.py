"""Playing a scenario on a scratch copy of a workspace, which is held in memory."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from selfmod.check.links.resolve import covers
from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.folder import interpreter
from selfmod.folder.draft import FolderDraft
from selfmod.folder.workspace.assistant import WorkspaceAssistant, run_spec
from selfmod.folder.workspace.subagents import Subagents
from selfmod.folder.workspace.subject import Workspace
from selfmod.folder.workspace.verbs import WorkspaceVerbs
from selfmod.git.versions import History
from selfmod.program.scenarios import Scenario
from selfmod.program.verbs import Scope, Verb
from selfmod.turn.approval import Policy
from selfmod.turn.events import Steps
from selfmod.turn.kinds import KINDS
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.session import Options, Session


class _ScratchWorkspace(Workspace):
    """It has no lock and no history, and a save only replaces its draft."""

    def __init__(self, start: FolderDraft, records: Path) -> None:
        self.saved = start
        super().__init__(start.root)
        self.records.folder = records

    def draft(self) -> FolderDraft:
        return self.saved.fork()

    @contextmanager
    def locked(self) -> Iterator[None]:
        yield

    def commit_hand_edits(self, paths: Collection[str]) -> list[str]:
        return []

    def propose(self, draft: FolderDraft, asked: Proposal) -> Proposal:
        proposal = super().propose(draft, asked)
        saved = self.saved.files
        earlier = {change.after for change in draft.changes() if saved.get(change.after) == change}
        files = tuple(file for file in proposal.changes.files if file.after not in earlier)
        changes = replace(proposal.changes, files=files)
        return replace(proposal, changes=changes) if draft.actions else asked

    def history(self) -> History:
        raise SelfmodError("This is a scratch copy, which has no history.")

    def defer(self, proposal: Proposal) -> str:
        return "scratch"

    def commit(self, proposal: Proposal) -> str:
        self.saved = self.redone(proposal)
        return "scratch"


def play(start: FolderDraft, scenario: Scenario, meter: Meter, options: Options) -> Steps[str]:
    """Once. Every proposal that passes the checks is taken. Returns why it fails, or nothing."""
    with TemporaryDirectory(prefix="selfmod-") as records:
        scratch = _ScratchWorkspace(start, Path(records))
        anything = replace(options, policy=Policy(True, frozenset(KINDS)))
        session = Session(WorkspaceAssistant(scratch), meter, anything)
        for request in scenario.requests:
            outcome = yield from _turn(session, scenario.spec, request)
            if outcome.wrong_setup:
                raise SetupError(outcome.error)
            if outcome.error:
                return outcome.error
    end = scratch.saved
    for path in sorted(end.files) if scenario.changes is not None else ():
        is_changed = end.mark(path) != start.mark(path)
        if is_changed and not covers(scenario.changes or (), path, date.today()):
            return f"`{path}` changed"
    answer = "\n".join([outcome.output, *outcome.notes]).strip()
    verbs = WorkspaceVerbs(Subagents(scratch, meter, 0, end), end.fork())
    return next(filter(None, (_failure(verbs, each, answer) for each in scenario.expectations)), "")


def _turn(session: Session[Workspace], spec: str, request: str) -> Steps[Outcome]:
    try:
        if spec:
            return (
                yield from run_spec(session.subject, session.meter, session.options, spec, request)
            )
        return (yield from session.turn(request))
    except SelfmodError as error:
        return Outcome.of_error(error)


def _failure(verbs: WorkspaceVerbs, expression: str, answer: str) -> str:
    def exists(path: str) -> bool:
        return verbs.draft.is_file(verbs.readable(path)) or verbs.draft.is_folder(
            verbs.readable(path)
        )

    code = f"print('holds' if (\n{expression}\n) else 'fails')"
    table: dict[str, Verb] = {"read": verbs.read, "exists": exists}
    try:
        said = interpreter.run(code, Scope(table, verbs.names | {"output": answer})).output
    except BadReply as error:
        return f"`{expression}` cannot be checked. {error}"
    except interpreter.Unconfined as problem:
        raise SetupError(f"A scenario runs code with nobody approving it, and {problem}.") from None
    return "" if said.endswith("holds\n") else f"`{expression}` does not hold"
