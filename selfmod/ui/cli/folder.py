"""`folder`, and the proposals that it and `check --fix` make."""

import os
from pathlib import Path

from selfmod.check.tree import Repair
from selfmod.errors import SetupError
from selfmod.folder.locate import place_of
from selfmod.folder.workspace.subject import Workspace
from selfmod.turn.approval import settle
from selfmod.turn.proposal import Outcome
from selfmod.ui.cli.check import root_of
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.workspace import offer_trials


def folder(call: Invocation) -> int:
    if (action := call.arguments.action) in ("mv", "prune"):
        return _move(call) if action == "mv" else _prune(call)
    from selfmod.ui.cli.agents import pack, trust

    return (trust if action == "trust" else pack)(call, directory(call.arguments.folder))


def directory(written: str) -> Path:
    """A folder that is here, or else one of that name among the runs."""
    path = Path(written).expanduser().resolve() if os.path.isdir(written) else place_of(written)
    if not written or not path.is_dir():
        raise SetupError(f"There is no folder `{written}`.")
    return path


def _move(call: Invocation) -> int:
    from selfmod.check.fixes.move import moving

    arguments = call.arguments
    start = directory(arguments.folder) if arguments.folder else Path.cwd()
    source, target = (_located(start, each) for each in (arguments.file, arguments.to))
    root = start if arguments.folder else root_of(source)
    file, to = (os.path.relpath(each, root) for each in (source, target))
    to += "/" * arguments.to.endswith("/")
    return propose(call, root, moving(root, file, to), f"Move {file} to {to}").exit_status


def _located(start: Path, written: str) -> Path:
    """If it is a link itself, it is not followed."""
    path = start / os.path.expanduser(written)
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _prune(call: Invocation) -> int:
    from selfmod.check.fixes.move import pruning

    root = directory(call.arguments.folder)
    repair = pruning(root)
    if not repair.moves:
        for line in repair.notes or ["Some route reaches every instruction."]:
            call.front.screen.say(line)
        return 0
    return propose(call, root, repair, "Archive what nothing reaches").exit_status


def propose(call: Invocation, root: Path, repair: Repair, request: str) -> Outcome:
    front, workspace = call.front, Workspace(root)
    offer_trials(call, workspace)
    steps = settle(workspace, workspace.repairing(repair, request), call.policy)
    outcome = front.display.follow(steps, "Saving")
    front.display.ended(outcome)
    return outcome
