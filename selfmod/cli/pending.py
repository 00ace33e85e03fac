"""`pending`."""

from typing import TYPE_CHECKING

from selfmod.chat.display import show_summary
from selfmod.chat.screen import Screen
from selfmod.cli.changing import sync_with
from selfmod.cli.frontend import Frontend
from selfmod.cli.invocation import Invocation
from selfmod.errors import SelfmodError, SetupError
from selfmod.program import pending as store
from selfmod.program.subject import Program
from selfmod.turn.policy import Policy
from selfmod.turn.settle import CannotRebuild, settle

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
        screen.say(f"> {entry.proposal.request}")
        show_summary(screen, entry.proposal)
        screen.say("")
    hint = "Decide with `selfmod pending approve ID` or `selfmod pending reject ID`."
    screen.say(hint if identifiers else "Nothing is pending.", "faint")


def _approve(entry: store.Pending, front: Frontend) -> int:
    if entry.proposal.actions:
        from selfmod.cli.folders import subject_at

        return _settle(subject_at(entry.program), entry, front)
    program, proposal = Program(entry.program), entry.proposal
    if proposal.remote:
        status = sync_with(program, proposal.remote, Policy(approved=proposal), front)
        if not status:
            store.remove(entry.id)
        return status
    if program.current().content == proposal.content != proposal.base and not proposal.is_effect:
        store.remove(entry.id)
        front.screen.say("The program already has this change. Nothing changed.")
        return 0
    return _settle(program, entry, front)


def _settle(subject: "Program | Folder", entry: store.Pending, front: Frontend) -> int:
    subject.claimed, proposal = entry.id, entry.proposal
    try:
        if proposal.unrun:  # approving lets it run; what it then changes is approved in turn
            proposal = subject.rebuilt(proposal)
        steps = settle(subject, proposal, Policy(approved=entry.proposal), front.person)
        outcome = front.display.follow(steps, "Saving")
    except CannotRebuild as error:
        raise SelfmodError(f"{error} Reject {entry.id} and make the request again.") from error
    store.remove(entry.id)
    front.display.ended(outcome)
    return outcome.exit_status
