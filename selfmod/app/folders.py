"""Work on a folder as a whole: making one, and `folder mv`, `prune` and `pack`."""

import os
from dataclasses import dataclass
from pathlib import Path

from selfmod.app.check import root_of
from selfmod.check.fixes.move import moving, pruning
from selfmod.check.tree import Repair
from selfmod.errors import SetupError
from selfmod.folder.agent import packing, trust
from selfmod.folder.agent.manifest import is_agent
from selfmod.folder.agent.nested import agents_below
from selfmod.folder.agent.subject import Agent
from selfmod.folder.locate import create
from selfmod.folder.subject import Folder
from selfmod.folder.verbs import AGENT_FILE
from selfmod.folder.workspace.subject import Workspace
from selfmod.git.command import require_git
from selfmod.git.message import CommitMessage
from selfmod.paths import real_path
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import Events
from selfmod.turn.proposal import Outcome


@dataclass(frozen=True)
class RepairPlan:
    """Changes to the files under `root`, and the request that their commit will bear."""

    root: Path
    repair: Repair
    request: str


def open_folder(path: Path) -> Folder:
    """The agent or the workspace at this path."""
    if not path.is_dir():
        raise SetupError(f"There is no longer a folder {path}.")
    return Agent(path) if is_agent(path) else Workspace(path)


def new_folder(name: str, seed: str) -> Path:
    """Make a folder from a seed. Only a workspace's crontab is trusted from the start."""
    require_git()
    path, files = create(name, seed)
    folder = open_folder(path)
    if isinstance(folder, Agent):  # another may have had this path
        known = map(Path, folder.ledger.entries_under(path))
        folder.ledger.forget(file for file in known if not file.exists())
    with folder.locked():
        folder.commit_as_they_are(files, CommitMessage("new", f"Start from the {seed} seed"))
    if not isinstance(folder, Agent):
        trust.pin(path, trust.WORKSPACE)
    return path


def plan_move(file: str, to: str, folder: Path | None = None) -> RepairPlan:
    """A move that mends every reference. Both paths start at `folder`, or at the current one."""
    source, target = (_unfollowed(folder or Path.cwd(), name) for name in (file, to))
    root = folder or root_of(source)
    old, new = (os.path.relpath(path, root) for path in (source, target))
    new += "/" * to.endswith("/")
    return RepairPlan(root, moving(root, old, new), f"Move {old} to {new}")


def plan_prune(root: Path) -> RepairPlan:
    """Archiving the instructions that nothing reaches."""
    return RepairPlan(root, pruning(root), "Archive what nothing reaches")


def repair(plan: RepairPlan, policy: Policy) -> Events[Outcome]:
    """Propose the plan, and save it once it is approved."""
    workspace = Workspace(plan.root)
    return settle(workspace, workspace.repairing(plan.repair, plan.request), policy)


def _unfollowed(start: Path, name: str) -> Path:
    """The absolute path. If it is itself a link, it stands for the link."""
    path = start / os.path.expanduser(name)
    return real_path(path) if path.name == ".." else real_path(path.parent) / path.name


def pack(top: Path, archive: Path) -> packing.Packed:
    """Zip the agents at or below `top`, without their files or history."""
    if not (agents := list(agents_below(top))):
        raise SetupError(f"No folder at or below {top} has an {AGENT_FILE}.")
    return packing.pack(top, agents, archive)
