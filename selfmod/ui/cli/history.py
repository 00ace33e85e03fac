"""`undo`, `sync`, `forget` and `pending`, which change a history or decide what enters it."""

from functools import partial
from itertools import islice

from selfmod.app import history
from selfmod.app import pending as proposals
from selfmod.errors import SetupError
from selfmod.history.forget import Plan
from selfmod.history.sync import Synced
from selfmod.program.subject import StoredProgram
from selfmod.text import count
from selfmod.turn.proposal import Proposal
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.display import Frontend, show_summary
from selfmod.ui.terminal.screen import Screen, show_lines

_MOST_WORDS = 10


def undo(call: Invocation) -> int:
    arguments, front = call.arguments, call.front
    if arguments.version and arguments.to:
        raise SetupError("Give a version to undo, or --to and a version to go back to, not both.")
    subject = call.folder or call.folder_of_agents or call.program
    plan = history.plan_undo(subject, arguments.version, arguments.to, call.policy, front.approver)
    proposal, save = front.display.follow(plan, "Following the later versions")
    front.screen.say(proposal.origin.request, "bold")
    outcome = front.display.follow(save, "Saving")
    front.display.ended(outcome)
    return outcome.exit_status


def sync(call: Invocation) -> int:
    arguments, front = call.arguments, call.front
    if not call.session and arguments.remote and history.needs_cloning(arguments.program):
        approves = partial(_approves_clone, front)
        made = history.clone(arguments.program, arguments.remote, call.policy, approves)
        front.screen.say(f"Made {made}" if made else "Nothing changed.")
        if made:
            _choose_auto_sync(call, StoredProgram(made))
        return int(not made)
    if arguments.auto and not arguments.remote:
        _choose_auto_sync(call, call.program)
        return 0
    status = 1
    try:
        steps = history.sync(call.program, arguments.remote, call.policy, front.approver)
        status = _report_sync(front, front.display.follow(steps, "Syncing"))
    finally:
        if status and arguments.auto:
            front.display.status.say("--auto was not applied: the sync did not finish.", "warning")
    if not status:
        _choose_auto_sync(call, call.program)
    return status


def _choose_auto_sync(call: Invocation, program: StoredProgram) -> None:
    """Apply `--auto`, or else offer it to a person who has never chosen."""
    arguments, front = call.arguments, call.front
    is_script = arguments.yes or arguments.allow  # which may well be run from a terminal
    if arguments.auto:
        _set_auto_sync(front, program, arguments.auto == "on")
    elif is_script or not front.approver or program.records.auto_sync is not None:
        return
    elif remote := history.auto_sync_remote(program):
        front.approver.drop_typeahead()
        front.screen.say(
            f"This program's chat can sync with {remote} by itself, sending what you save and "
            "taking in new data. Code and instructions would still wait for you."
        )
        _set_auto_sync(front, program, front.approver.confirms("Turn that on?", default=True))


def _set_auto_sync(front: Frontend, program: StoredProgram, is_on: bool) -> None:
    history.set_auto_sync(program, is_on)
    if is_on:
        remote = history.auto_sync_remote(program)
        front.screen.say(f"The chat syncs with {remote} by itself. `sync --auto off` stops that.")
    else:
        front.screen.say("The chat syncs only when you say so. `sync --auto on` changes that.")


def _approves_clone(front: Frontend, arrival: Proposal, is_allowed: bool) -> bool:
    show_summary(front.screen, arrival)
    if is_allowed:
        return True
    if front.approver:
        return front.approver.confirms("Take this program?", default=False)
    front.display.status.say(f"To take it, add --allow {','.join(sorted(arrival.needs))}.")
    return False


def _report_sync(front: Frontend, synced: Synced) -> int:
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


def forget(call: Invocation) -> int:
    screen, display = call.front.screen, call.front.display
    plan, erase = display.follow(
        history.plan_forget(call.program, call.arguments.text), "Searching"
    )
    _show_erasure(screen, plan)
    if plan.is_empty:
        return 0
    if not _approves_erasure(call):
        screen.say("Nothing was erased.")
        return 1
    display.follow(erase, "Erasing")
    screen.say("Forgotten.")
    return 0


def _show_erasure(screen: Screen, plan: Plan) -> None:
    if plan.is_empty:
        screen.say("Nothing that selfmod keeps for this program mentions that.")
    if plan.changes:
        screen.say("From the program:", "bold")
        show_lines(screen, plan.changes)
    if plan.rewrites:
        versions, messages = count(plan.versions, "version"), count(plan.messages, "commit message")
        screen.say(f"From the history: {versions} of the file, and {messages}.", "bold")
        for line in plan.earlier:
            screen.say(f"  {line}")
    if not plan.is_empty:
        screen.say("Also erased:", "bold")
        for what in (
            *(copy.what for copy in plan.local_copies),
            "git's reflog, and every object that no branch or tag reaches",
        ):
            screen.say(f"  {what}")
    if plan.longer_words:
        words = ", ".join(islice(plan.longer_words, _MOST_WORDS))
        screen.say(f"Longer words are left as they are: {words}", "warning")
    screen.say("Copies that selfmod cannot reach:", "bold")
    for place in plan.out_of_reach:
        screen.say(f"  {place}", "note")


def _approves_erasure(call: Invocation) -> bool:
    """Whether to erase. A person who is present is asked, whatever flags the chat has."""
    approver = call.front.approver
    if "loss" in (call.arguments.allow if approver else call.policy.allow):
        return True
    if approver is None:
        call.front.display.status.say("This cannot be undone. To go ahead, add --yes --allow loss.")
        return False
    approver.drop_typeahead()
    return approver.confirms("Erase it for good? This cannot be undone.", default=False)


def pending(call: Invocation) -> int:
    arguments, front = call.arguments, call.front
    if not arguments.action:
        _list_pending(front.screen)
        return 0
    if not arguments.id:
        raise SetupError(f"Say which: `selfmod pending {arguments.action} ID`.")
    if arguments.action == "reject":
        proposals.reject(arguments.id)
        front.screen.say("Rejected: nothing changed.")
        return 0
    result = front.display.follow(proposals.approve(arguments.id, front.approver), "Saving")
    if result is None:
        front.screen.say("That was saved already. Nothing changed.")
        return 0
    if isinstance(result, Synced):
        return _report_sync(front, result)
    front.display.ended(result)
    return result.exit_status


def _list_pending(screen: Screen) -> None:
    waiting = None
    for waiting in proposals.list_all():
        if isinstance(waiting, proposals.DamagedProposal):
            screen.say(f"{waiting.id}  {waiting.problem}\n", "error")
            continue
        entry, proposal = waiting.entry, waiting.proposal
        screen.say(f"{entry.id}  {entry.made:%Y-%m-%d %H:%M}  {entry.program}", "bold")
        screen.say(f"> {proposal.origin.request}")
        if waiting.problem is None:
            show_summary(screen, proposal)
        else:
            show_lines(screen, (f"~ {action}" for action in proposal.actions))
            screen.say(waiting.problem, "error")
        screen.say("")
    hint = "Decide with `selfmod pending approve ID` or `selfmod pending reject ID`."
    screen.say(hint if waiting else "Nothing is pending.", "faint")
