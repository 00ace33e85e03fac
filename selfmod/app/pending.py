"""Proposals that wait for a person: listing, approving and rejecting them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.errors import SelfmodError, SetupError
from selfmod.history.sync import Synced, sync
from selfmod.models.interface import Progress
from selfmod.program.language_runner import runner_for
from selfmod.program.subject import StoredProgram, preview
from selfmod.program.undo import Undoer
from selfmod.turn import pending
from selfmod.turn.approval import Approver, CannotRebuild, Policy, settle
from selfmod.turn.events import Events
from selfmod.turn.pending import Pending
from selfmod.turn.proposal import Outcome, Proposal

if TYPE_CHECKING:
    from selfmod.folder.agent.journey_undo import JourneyUndo
    from selfmod.folder.subject import Folder


@dataclass(frozen=True)
class Preview:
    """A stored proposal with its changes worked out, or else the `problem` that prevents that."""

    entry: Pending
    proposal: Proposal
    problem: str | None = None


@dataclass(frozen=True)
class DamagedProposal:
    """A stored proposal that cannot be read. It can still be rejected."""

    id: str
    problem: str


def list_all() -> Iterator[Preview | DamagedProposal]:
    """What waits for any program or folder, oldest first."""
    for identifier in pending.identifiers():
        try:
            entry = pending.read(identifier)
        except SelfmodError as error:
            yield DamagedProposal(identifier, str(error))
        else:
            yield show(entry)


def list_for(program: StoredProgram) -> list[Preview]:
    """What waits for one program, oldest first."""
    return [show(entry, program) for entry in pending.of_program(program.path)]


def show(entry: Pending, program: StoredProgram | None = None) -> Preview:
    """What approving would do. No unapproved code runs outside confinement to work that out."""
    try:
        if entry.proposal.actions:
            return Preview(entry, _subject(entry).restored(entry.proposal))
        runner = program.runner if program else runner_for(entry.program)
        return Preview(entry, preview(runner, entry.proposal, entry.program.name))
    except (SelfmodError, OSError) as error:
        return Preview(entry, entry.proposal, str(error))


def approve(
    identifier: str, approver: Approver | None = None, program: StoredProgram | None = None
) -> Events[Outcome | Synced | None]:
    """Save exactly what was listed. Returns None if an interrupted approval has saved it already.

    If the subject has changed since, the proposal is rebuilt, and if its changes then differ they
    need approval anew. Given a `program`, another's proposal is refused.
    """
    entry = _read(identifier, program.path if program else None)
    subject = program or _subject(entry)
    result = None
    if not subject.has_saved(entry.proposal.origin.id):
        try:
            result = yield from _save(entry, subject, approver)
        except CannotRebuild as error:
            raise SelfmodError(f"{error} Reject {entry.id} and make the request again.") from error
        finally:
            subject.claimed = None  # or a later save would take this proposal off the list
    if not (isinstance(result, Synced) and result.outcome.exit_status):
        pending.remove(entry.id)
    return result


def reject(identifier: str, program: Path | None = None) -> None:
    """Drop a proposal. Given a `program`, another's is refused."""
    if program:
        _read(identifier, program)
    pending.remove(identifier, must_exist=True)


def _save(
    entry: Pending, subject: "StoredProgram | Folder | JourneyUndo", approver: Approver | None
) -> Events[Outcome | Synced]:
    origin, proposal = entry.proposal.origin, subject.restored(entry.proposal)
    only_this = Policy(approved=proposal)
    if isinstance(subject, StoredProgram) and origin.remote:
        yield Progress("Syncing")
        return (yield from sync(subject, origin.remote, only_this, approver))
    subject.claimed = entry.id
    if proposal.unrun:  # approving lets it run; what it then changes is approved in turn
        proposal = subject.rebuilt(proposal)
    if isinstance(subject, StoredProgram) and origin.undoes:
        return (yield from settle(Undoer(subject, approver), proposal, only_this))
    if isinstance(subject, StoredProgram) and origin.imported:
        from selfmod.program.importing import Import

        return (yield from settle(Import(subject), proposal, only_this))
    return (yield from settle(subject, proposal, only_this))


def _read(identifier: str, program: Path | None) -> Pending:
    entry = pending.read(identifier)
    if program and entry.program != program:
        raise SetupError(f"Proposal {identifier} is for {entry.program}, not for {program}.")
    return entry


def _subject(entry: Pending) -> "StoredProgram | Folder | JourneyUndo":
    if not entry.proposal.actions:
        return StoredProgram(entry.program)
    from selfmod.app.folders import open_folder
    from selfmod.folder.agent.journey_undo import JourneyUndo

    if entry.proposal.actions[0].verb == "undo":
        return JourneyUndo.stored(entry.program, entry.proposal.actions[0])
    return open_folder(entry.program)
