"""`undo` and `sync`."""

from dataclasses import replace
from functools import partial

from selfmod.errors import SetupError
from selfmod.git.repository import require_settled
from selfmod.history import sync as syncing
from selfmod.history.fork import first_copy
from selfmod.models.interface import Progress
from selfmod.program.locate import new_path, path_of
from selfmod.program.subject import StoredProgram
from selfmod.program.undo import Undoer
from selfmod.text import count
from selfmod.turn.approval import Policy, settle
from selfmod.turn.overwritten import offer_back
from selfmod.turn.proposal import Proposal
from selfmod.turn.transcript import exchange
from selfmod.ui.chat.display import show_summary
from selfmod.ui.cli.frontend import Frontend
from selfmod.ui.cli.invocation import Invocation


def undo(call: Invocation) -> int:
    arguments, front = call.arguments, call.front
    if arguments.version and arguments.to:
        raise SetupError("Give a version to undo, or --to and a version to go back to, not both.")
    if call.folder:
        from selfmod.ui.cli.folders import undo_in

        return undo_in(call, call.folder)
    program = call.program
    require_settled(program.file.repository)
    undoer = Undoer(program, front.person)
    front.display.status.busy(Progress("Following the later versions"))
    try:
        to = arguments.to
        proposal = undoer.undo(arguments.version) if to is None else undoer.back_to(to)
    finally:
        front.display.status.rest()
    front.screen.say(proposal.origin.request, "bold")
    outcome = front.display.follow(settle(undoer, proposal, call.policy), "Saving")
    if outcome.commit:
        program.records.remember(exchange(proposal.origin.request, outcome))
    front.display.ended(outcome)
    return outcome.exit_status


def sync(call: Invocation) -> int:
    arguments = call.arguments
    if not call.session and arguments.remote:
        path = path_of(arguments.program)
        if not path.exists() and not (path.parent / ".git").exists():
            made = first_copy(
                new_path(arguments.program, path.suffix), arguments.remote, partial(_approves, call)
            )
            call.front.screen.say(f"Made {made}" if made else "Nothing changed.")
            return int(not made)
    require_settled(call.program.file.repository)
    call.program.current()
    call.front.display.follow(
        offer_back(call.program, bool(call.front.person)), "Loading the program"
    )
    return sync_with(call.program, arguments.remote, call.policy, call.front)


def _approves(call: Invocation, proposal: Proposal) -> bool:
    front = call.front
    show_summary(front.screen, proposal)
    if replace(call.policy, yes=True).covers(proposal):
        return True
    if front.person:
        return front.person.confirms("Take this program?", default=False)
    front.display.status.say(f"To take it, add --allow {','.join(sorted(proposal.needs))}.")
    return False


def sync_with(program: StoredProgram, remote: str | None, policy: Policy, front: Frontend) -> int:
    synced = front.display.follow(syncing.sync(program, remote, policy, front.person), "Syncing")
    outcome = synced.outcome
    if outcome.status != "unchanged":
        front.display.ended(outcome)
    if outcome.exit_status:
        return outcome.exit_status
    if synced.replaced:
        front.screen.say(
            f"Replaced the history at {synced.remote}. Its host may keep the old commits until "
            "its own `git gc --prune=now`, and each other clone until it syncs.",
            "note",
        )
        if synced.left:
            front.screen.say(f"These may still hold it there: {', '.join(synced.left)}", "warning")
    elif synced.sent:
        front.screen.say(f"Sent {count(synced.sent, 'version')} to {synced.remote}.")
    else:
        front.screen.say(f"In step with {synced.remote}.")
    return 0
