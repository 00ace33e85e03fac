"""What `new`, `undo` and `pending` do for a folder."""

import shlex
import sys
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.folder import undo
from selfmod.folder.agent import trust
from selfmod.folder.agent.manifest import is_agent
from selfmod.folder.agent.subject import Agent
from selfmod.folder.locate import create
from selfmod.folder.subject import Folder
from selfmod.folder.workspace.subject import Workspace
from selfmod.git.command import require_git
from selfmod.git.message import CommitMessage
from selfmod.git.repository import require_settled
from selfmod.turn.approval import settle
from selfmod.turn.transcript import exchange
from selfmod.ui.chat.screen import screen_for
from selfmod.ui.cli.invocation import Invocation


def subject_at(path: Path) -> Folder:
    if not path.is_dir():
        raise SetupError(f"There is no longer a folder {path}.")
    return Agent(path) if is_agent(path) else Workspace(path)


def new_folder(written: str, seed: str) -> int:
    require_git()
    path, files = create(written, seed)
    folder = subject_at(path)
    if isinstance(folder, Agent):  # another may have had this path
        folder.ledger.forget(
            each for each in map(Path, folder.ledger.entries_under(path)) if not each.exists()
        )
    with folder.locked():
        folder.tracked.commit(files, CommitMessage("new", f"Start from the {seed} seed"))
    screen = screen_for(sys.stdout)
    screen.say(f"Made {path}")
    if is_agent(path):
        screen.say(f"Read its AGENT.md, then start it with: {trust.how_to_trust(path)}", "faint")
    else:
        trust.pin(path, trust.WORKSPACE)
        screen.say(f"Talk to it with: selfmod chat {shlex.quote(written)}", "faint")
    return 0


def undo_in(call: Invocation, path: Path) -> int:
    arguments, front = call.arguments, call.front
    require_settled(call.history.repository)
    folder = subject_at(path)
    with folder.locked():
        folder.catch_up()
        if arguments.to is None:
            proposal = undo.undo(folder, arguments.version)
        else:
            proposal = undo.back_to(folder, arguments.to)
    front.screen.say(proposal.origin.request, "bold")
    outcome = front.display.follow(settle(folder, proposal, call.policy), "Saving")
    if outcome.commit:
        folder.records.remember(exchange(proposal.origin.request, outcome))
    front.display.ended(outcome)
    return outcome.exit_status
