"""`folder mv`, `prune`, `trust` and `pack`."""

import os
from pathlib import Path

from selfmod.app import folders, trust
from selfmod.errors import SetupError
from selfmod.folder.locate import place_of
from selfmod.folder.verbs import AGENT_FILE
from selfmod.paths import real_path
from selfmod.text import count
from selfmod.turn.proposal import Outcome
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.test import offer_trials
from selfmod.ui.terminal.screen import Screen


def folder(call: Invocation) -> int:
    actions = {"mv": _move, "prune": _prune, "trust": _trust, "pack": _pack}
    return actions[call.arguments.action](call)


def directory(written: str) -> Path:
    """The folder that an argument names: one that is here, or else one among the runs."""
    path = real_path(os.path.expanduser(written)) if os.path.isdir(written) else place_of(written)
    if not written or not path.is_dir():
        raise SetupError(f"There is no folder `{written}`.")
    return path


def propose(call: Invocation, plan: folders.RepairPlan) -> Outcome:
    """Show a repair, get it approved, and say how that ended."""
    offer_trials(call, plan.root)
    outcome = call.front.display.follow(folders.repair(plan, call.policy), "Saving")
    call.front.display.ended(outcome)
    return outcome


def _move(call: Invocation) -> int:
    arguments = call.arguments
    start = directory(arguments.folder) if arguments.folder else None
    return propose(call, folders.plan_move(arguments.file, arguments.to, start)).exit_status


def _prune(call: Invocation) -> int:
    plan = folders.plan_prune(directory(call.arguments.folder))
    if plan.repair.moves:
        return propose(call, plan).exit_status
    for line in plan.repair.notes or ["Some route reaches every instruction."]:
        call.front.screen.say(line)
    return 0


def _trust(call: Invocation) -> int:
    top, screen, approver = directory(call.arguments.folder), call.front.screen, call.front.approver
    if call.arguments.revoke:
        for path in trust.revoke_trust(top):
            screen.say(f"No longer trusted: {path}")
        return 0
    requests, problems = trust.plan_trust(top)
    for problem in problems:
        call.front.display.status.say(problem, "error")
    if not requests:
        return 2
    for request in requests:
        _show_request(screen, request)
    how_many = count(len(requests), "folder")
    question = f"Let {how_many} work unattended?"
    if approver and not call.arguments.yes and not approver.confirms(question, default=False):
        screen.say("Nothing was trusted.")
        return 1
    trust.give_trust(requests)
    screen.say(f"\nTrusted {how_many}. `selfmod watch` runs what is trusted.")
    return int(bool(problems))


def _show_request(screen: Screen, request: trust.TrustRequest) -> None:
    if manifest := request.manifest:
        screen.say(f"\n{request.folder}", "bold")
        screen.say("\n".join(f"  | {line}" for line in manifest.instructions.split("\n")))
        _show_files(screen, request.files)
        screen.say("It asks to:")
        screen.say("  read, move and remove the files in its folder, and show them to the model")
    elif request.files:
        screen.say(f"\n{request.folder} asks to run its specs at these times:", "bold")
        screen.code(request.files[0].text)
    for right in request.rights:
        screen.say(f"  {right}", "warning")
    for spec in request.specs:
        screen.say(f"\n{request.folder} has a spec with calls.", "bold")
        _show_files(screen, spec.files)
        screen.say(f"{spec.path} asks to:")
        for right in spec.rights:
            screen.say(f"  {right}", "warning")


def _show_files(screen: Screen, files: tuple[trust.ShownFile, ...]) -> None:
    for file in files:
        screen.say(f"Its {file.name}:")
        screen.code(file.text)
        if file.is_cut:
            screen.say("It goes on. Read the rest yourself.", "warning")


def _pack(call: Invocation) -> int:
    top, screen = directory(call.arguments.folder), call.front.screen
    archive = Path(call.arguments.archive or f"{top.name}.zip").expanduser()
    packed = folders.pack(top, archive)
    for name, remark in packed.names.items():
        screen.say(f"  {name} ({remark})" if remark else f"  {name}")
    screen.say(f"Wrote {archive}")
    for part in packed.left_out:
        screen.say(f"Left out: {part}.", "warning")
    screen.say(
        f"Other files are left out, unless {AGENT_FILE} lists them under `include:`.", "faint"
    )
    return 0
