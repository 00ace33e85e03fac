"""Working on a history: `undo`, `sync`, `forget`, and `replay` with another model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from selfmod.app.log import history_warnings, open_history
from selfmod.app.programs import catch_up
from selfmod.errors import SetupError
from selfmod.folder.locate import folder_of
from selfmod.git.repository import require_settled
from selfmod.git.versions import LogEntry
from selfmod.history import auto_sync
from selfmod.history.forget import Forgetting, Plan
from selfmod.history.fork import first_copy
from selfmod.history.rerun import Rerun, Rerunner
from selfmod.history.sync import Synced, choose_remote
from selfmod.history.sync import sync as exchange_versions
from selfmod.models.interface import Notice, Progress
from selfmod.program.locate import new_path, path_of
from selfmod.program.subject import StoredProgram
from selfmod.program.undo import Undoer
from selfmod.state.records import Records
from selfmod.turn.approval import Approver, Policy, Subject, settle
from selfmod.turn.events import Events, T
from selfmod.turn.meter import Meter
from selfmod.turn.proposal import Outcome, Proposal
from selfmod.turn.session import Options
from selfmod.turn.transcript import exchange


def plan_undo(
    subject: StoredProgram | Path,
    version: str | None,
    to: str | None,
    policy: Policy,
    approver: Approver | None = None,
) -> Events[tuple[Proposal, Events[Outcome]]]:
    """An undo in a program or a folder, and the steps that get it approved and saved.

    It takes back `version`, or all that came after `to`, or with neither the latest version.
    Among agents, `version` may be a file, and one that is part of a journey stands for all of it.
    """
    if not isinstance(subject, StoredProgram):
        return (yield from _plan_folder_undo(subject, version, to, policy, approver))
    require_settled(subject.file.repository)
    yield Progress("Following the later versions")
    undoer = Undoer(subject, approver)
    proposal = undoer.undo(version) if to is None else undoer.back_to(to)
    return proposal, _save_undo(undoer, subject.records, proposal, policy)


def _plan_folder_undo(
    path: Path, version: str | None, to: str | None, policy: Policy, approver: Approver | None
) -> Events[tuple[Proposal, Events[Outcome]]]:
    from selfmod.app.folders import open_folder
    from selfmod.app.journeys import choose_undo
    from selfmod.folder.agent.journey_undo import JourneyUndo
    from selfmod.folder.agent.manifest import is_agent
    from selfmod.folder.undo import back_to, undo

    has_own_history = bool(folder_of(str(path), for_history=True))
    if to is not None and not has_own_history:
        raise SetupError(f"--to is for one agent, and {path} is a folder of them. Name one in it.")
    if to is None and (is_agent(path) or not has_own_history):
        own = open_history(path) if has_own_history else None
        match choose_undo(path, version, own, approver):
            case JourneyUndo() as journey, Proposal() as proposal:
                return proposal, settle(journey, proposal, policy)
            case Path() as agent, LogEntry() as entry:
                path, version = agent, entry.commit
    history = open_history(path)
    yield from map(Notice, history_warnings(history))
    require_settled(history.repository)
    folder = open_folder(path)
    with folder.locked():
        folder.catch_up()
        proposal = undo(folder, version) if to is None else back_to(folder, to)
    return proposal, _save_undo(folder, folder.records, proposal, policy)


def _save_undo(
    subject: Subject, records: Records, proposal: Proposal, policy: Policy
) -> Events[Outcome]:
    outcome = yield from settle(subject, proposal, policy)
    if outcome.commit:  # so that the model knows of it in the next turn
        records.remember(exchange(proposal.origin.request, outcome))
    return outcome


def sync(
    program: StoredProgram, remote: str | None, policy: Policy, approver: Approver | None = None
) -> Events[Synced]:
    """Exchange versions with a git remote: the one named, or else the one that is remembered."""
    offers = yield from catch_up(program, approver)
    yield Progress("Syncing")
    synced = yield from exchange_versions(program, remote, policy, approver)
    return replace(synced, outcome=replace(synced.outcome, hints=offers + synced.outcome.hints))


def set_auto_sync(program: StoredProgram, is_on: bool) -> None:
    """Choose whether the program's chat syncs by itself. It needs a remote to be turned on."""
    if is_on:
        choose_remote(program, None)
        program.records.set_auto_sync(True)
    else:
        with auto_sync.paused(program.records):
            program.records.set_auto_sync(False)


def auto_sync_remote(program: StoredProgram) -> str | None:
    """The remote that the program's chat would sync with, if there is one that it may."""
    try:
        return str(choose_remote(program, None))
    except SetupError:
        return None


def needs_cloning(name: str) -> bool:
    """Whether this computer has neither the program nor a repository for it."""
    path = path_of(name)
    return not path.exists() and not (path.parent / ".git").exists()


def clone(
    name: str, remote: str, policy: Policy, approves: Callable[[Proposal, bool], bool]
) -> Path | None:
    """Make the first copy of a remote's program. Returns its path, unless it was not approved.

    `approves` gets what would arrive, and whether the policy covers it. None of it has run by then.
    """
    covers = replace(policy, yes=True).covers
    path = new_path(name, path_of(name).suffix)
    return first_copy(path, remote, lambda arrival: approves(arrival, covers(arrival)))


def plan_forget(program: StoredProgram, text: str) -> Events[tuple[Plan, Events[None]]]:
    """What erasing the text would take with it, and the steps that erase it for good.

    It never waits in `pending`, which would be one more copy of the text.
    """
    forgetting = Forgetting(program, text)
    plan = yield from _without_auto_sync(program, forgetting.survey())
    return plan, _without_auto_sync(program, forgetting.erase())


def _without_auto_sync(program: StoredProgram, steps: Events[T]) -> Events[T]:
    """The steps, during which no sync in the background sends or keeps the old history."""
    with auto_sync.paused(program.records):
        return (yield from steps)


def rerun(
    program: StoredProgram,
    start: str | None,
    meter: Meter,
    options: Options,
    on_result: Callable[[Rerun], None],
) -> Events[Counter[str]]:
    """Put the recorded requests to a model, on a scratch copy. Counts the results by status."""
    statuses = Counter[str]()

    def record(result: Rerun) -> None:
        statuses[result.status] += 1
        on_result(result)

    yield from Rerunner(program, meter, options).run(start, record)
    return statuses
