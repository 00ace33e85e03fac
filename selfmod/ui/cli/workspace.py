"""What `chat` and `test` do differently for a workspace."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.folder.draft import FolderDraft
from selfmod.folder.workspace.scenario_files import NAME, reaching, scenarios_of
from selfmod.folder.workspace.scenarios import play
from selfmod.folder.workspace.subject import Workspace
from selfmod.program.scenarios import Scenario
from selfmod.turn.proposal import Proposal
from selfmod.turn.session import Session
from selfmod.ui.chat.commands import Command, common_commands
from selfmod.ui.cli.everyday import session_commands
from selfmod.ui.cli.frontend import Frontend
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse
from selfmod.ui.cli.slash import shared_commands
from selfmod.ui.cli.test import rates_of, report

TIPS = ["I have to renew my passport", "give me my morning brief", "/check"]
_COMMANDS = {
    "/check [--fix]": "find faults in the workspace",
    "/log [--fact TEXT]": "the versions, or those that mention something",
    "/show [VERSION]": "what a version changed",
    "/undo [VERSION]": "take back a version; --to goes back to one",
    "/test": "run the scenarios on a scratch copy",
}


def command_table(session: Session[Workspace], front: Frontend) -> dict[str, Command]:
    commands = [
        *common_commands(session, front.display, partial(command_table, session, front)),
        *session_commands(session, front),
        *shared_commands(session, front, _COMMANDS),
    ]
    return {each.name: each for each in commands}


def test(call: Invocation, root: Path) -> int:
    workspace = Workspace(root)
    tree, wanted = workspace.tree(), [_within(root, each) for each in call.arguments.reaching]
    scenarios = reaching(tree, wanted) if wanted else scenarios_of(tree)
    if not scenarios:
        which = "No scenario reaches that." if wanted else "Nothing to test."
        call.front.screen.say(f"{which} Scenarios are written in {root / NAME}.")
    return _play(call, workspace.draft(), scenarios)


def _within(root: Path, written: str) -> str:
    path = next(filter(Path.exists, (root / written, Path(written))), None)
    if path is None:
        raise SetupError(f"There is no {written} in {root}.")
    return os.path.relpath((path / "README.md" if path.is_dir() else path).resolve(), root)


def _play(call: Invocation, start: FolderDraft, scenarios: list[Scenario]) -> int:
    rates = rates_of(call, scenarios, lambda each, meter: play(start, each, meter, call.options))
    return report(call, {}, rates)


def offer_trials(call: Invocation, workspace: Workspace) -> None:
    """Lets the person run the scenarios on a proposal before deciding on it."""

    def trial(proposal: Proposal) -> None:
        draft = workspace.redone(proposal)
        changed = [path for each in draft.changes() for path in each.paths]
        arguments: Namespace = parse(["test", str(workspace.path), "--runs", "1"])
        scenarios = reaching(workspace.tree(draft), changed)
        _play(Invocation(arguments, call.session, call.front), draft, scenarios)

    if call.front.person:
        call.front.person.trial = trial
