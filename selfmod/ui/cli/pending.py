"""`pending`."""

from typing import TYPE_CHECKING

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.program.languages.runner import runner_for
from selfmod.program.subject import StoredProgram, preview
from selfmod.program.undo import Undoer
from selfmod.turn import pending as store
from selfmod.turn.approval import CannotRebuild, Policy, settle
from selfmod.turn.proposal import Proposal
from selfmod.ui.chat.display import show_summary
from selfmod.ui.chat.screen import Screen, show_lines
from selfmod.ui.cli.frontend import Frontend
from selfmod.ui.cli.history import sync_with
from selfmod.ui.cli.invocation import Invocation

if TYPE_CHECKING:
    from selfmod.folder.subject import Folder


def pending(call: Invocation) -> int:
    arguments, front = call.arguments, call.front
    if not arguments.action:
        _list(front.screen)
        return 0
    if not arguments.id:
        raise SetupError(f"Say which: `selfmod pending {arguments.action} ID`.")
    if arguments.action == "approve":
        return _approve(store.read(arguments.id), front)
    store.remove(arguments.id, must_exist=True)
    front.screen.say("Rejected: nothing changed.")
    return 0


def _list(screen: Screen) -> None:
    identifiers = store.identifiers()
    for identifier in identifiers:
        try:
            entry = store.read(identifier)
        except SelfmodError as error:
            screen.say(f"{identifier}  {error}\n", "error")
            continue
        screen.say(f"{entry.id}  {entry.made:%Y-%m-%d %H:%M}  {entry.program}", "bold")
        screen.say(f"> {entry.proposal.origin.request}")
        try:
            show_summary(screen, _previewed(entry))
        except (SelfmodError, BadReply, OSError) as error:
            show_lines(screen, (f"~ {action}" for action in entry.proposal.actions))
            screen.say(str(error), "error")
        screen.say("")
    hint = "Decide with `selfmod pending approve ID` or `selfmod pending reject ID`."
    screen.say(hint if identifiers else "Nothing is pending.", "faint")


def _previewed(entry: store.Pending) -> Proposal:
    if entry.proposal.actions:
        return _subject(entry).restored(entry.proposal)
    return preview(runner_for(entry.program), entry.proposal, entry.program.name)


def _subject(entry: store.Pending) -> "StoredProgram | Folder":
    if not entry.proposal.actions:
        return StoredProgram(entry.program)
    from selfmod.ui.cli.folders import subject_at

    return subject_at(entry.program)


def _approve(entry: store.Pending, front: Frontend) -> int:
    subject, origin = _subject(entry), entry.proposal.origin
    if subject.has_saved(origin.id):  # and was interrupted before it could leave the list
        store.remove(entry.id)
        front.screen.say("That was saved already. Nothing changed.")
        return 0
    try:
        proposal = approved = subject.restored(entry.proposal)
        if isinstance(subject, StoredProgram) and origin.remote:
            status = sync_with(subject, origin.remote, Policy(approved=approved), front)
            if not status:
                store.remove(entry.id)
            return status
        subject.claimed = entry.id
        if proposal.unrun:  # approving lets it run; what it then changes is approved in turn
            proposal = subject.rebuilt(proposal)
        target = (
            Undoer(subject, front.person)
            if isinstance(subject, StoredProgram) and origin.undoes
            else subject
        )
        steps = settle(target, proposal, Policy(approved=approved))
        outcome = front.display.follow(steps, "Saving")
    except CannotRebuild as error:
        raise SelfmodError(f"{error} Reject {entry.id} and make the request again.") from error
    store.remove(entry.id)
    front.display.ended(outcome)
    return outcome.exit_status
