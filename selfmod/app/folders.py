"""Work on a folder as a whole: making one, and `folder mv`, `prune`, `trust` and `pack`."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selfmod.app.check import root_of
from selfmod.check.boot_order import LOADER
from selfmod.check.calls import Command
from selfmod.check.fixes.move import moving, pruning
from selfmod.check.rules.cron import CRONTAB
from selfmod.check.tree import Repair, Tree
from selfmod.errors import BadReply, SetupError
from selfmod.folder.agent import packing, trust
from selfmod.folder.agent.manifest import PROGRAM, Manifest, is_agent
from selfmod.folder.agent.subject import Agent
from selfmod.folder.files import is_passed_over, readable
from selfmod.folder.locate import create
from selfmod.folder.subject import Folder
from selfmod.folder.verbs import AGENT_FILE
from selfmod.folder.workspace import call_trust
from selfmod.folder.workspace.spec import Spec
from selfmod.folder.workspace.subject import Workspace
from selfmod.git.command import require_git
from selfmod.git.message import CommitMessage
from selfmod.git.repository import refuse_home
from selfmod.paths import real_path
from selfmod.state.records import Records
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import Events
from selfmod.turn.proposal import Outcome

_MOST_SHOWN = 20_000  # bytes of one file


@dataclass(frozen=True)
class RepairPlan:
    """Changes to the files under `root`, and the request that their commit will bear."""

    root: Path
    repair: Repair
    request: str


@dataclass(frozen=True)
class ShownFile:
    """The start of a file that trust covers, for a person to read first."""

    name: str
    text: str
    is_cut: bool = False


@dataclass(frozen=True)
class SpecRequest:
    """A spec that asks to run its calls, with its text and scripts."""

    path: str
    fingerprint: str
    files: tuple[ShownFile, ...]
    rights: tuple[str, ...]


@dataclass(frozen=True)
class TrustRequest:
    """What a folder asks for: an agent, which has a manifest, or a workspace."""

    folder: Path
    fingerprint: str  # of what is shown here: if that changes, the trust lapses
    manifest: Manifest | None
    files: tuple[ShownFile, ...]
    rights: tuple[str, ...]  # beyond its own folder, in words
    specs: tuple[SpecRequest, ...] = ()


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
        folder.tracked.commit(files, CommitMessage("new", f"Start from the {seed} seed"))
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


def plan_trust(top: Path) -> tuple[list[TrustRequest], list[str]]:
    """What the folders at or below `top` ask for, and why any others cannot be trusted."""
    requests, problems = [], list[str]()
    for folder in _unattended_folders(top):
        try:
            refuse_home(folder)
            trust.require_no_foreign_journal(folder)
            manifest = Manifest.read(folder) if is_agent(folder) else None
            fingerprint = trust.fingerprint(manifest) if manifest else trust.WORKSPACE
        except SetupError as error:
            problems.append(str(error))
        else:
            files, rights = tuple(_files(folder, manifest)), tuple(_rights(folder, manifest))
            specs = () if manifest else tuple(_spec_requests(Tree(folder), problems))
            requests.append(TrustRequest(folder, fingerprint, manifest, files, rights, specs))
    return requests, problems


def _spec_requests(tree: Tree, problems: list[str]) -> Iterator[SpecRequest]:
    for path in call_trust.specs_with_calls(tree):
        try:
            spec = Spec.read(tree, path)
        except BadReply as error:
            problems.append(f"{tree.root}: {error}")
        else:
            fingerprint = call_trust.fingerprint(tree, spec)
            scripts = _starts_of(tree.root, call_trust.pinned(tree, spec))
            rights = _rights_to_run(tree.root, spec.calls.values())
            files = ShownFile(path, spec.text.rstrip()), *scripts
            yield SpecRequest(path, fingerprint, files, tuple(rights))


def give_trust(requests: list[TrustRequest]) -> None:
    """Let these folders work unattended, as they were when they were shown."""
    for request in requests:
        if request.manifest:
            Agent(request.folder).start(request.manifest)
    for request in requests:
        trust.pin(request.folder, request.fingerprint)
        if not request.manifest:
            specs = {spec.path: spec.fingerprint for spec in request.specs}
            call_trust.pin(Records(request.folder), specs)


def revoke_trust(top: Path) -> list[Path]:
    """Stop the folders at or below `top` from working unattended, and return them."""
    folders = _unattended_folders(top)
    for folder in folders:
        trust.pin(folder, "")
        if not is_agent(folder):
            call_trust.pin(Records(folder), {})
    return folders


def _unattended_folders(top: Path) -> list[Path]:
    """The agents, then the workspaces that have a crontab or calls."""
    folders = list(_walk(top))
    agents = list(filter(is_agent, folders))
    workspaces = [path for path in folders if path not in agents and _asks_for_trust(path)]
    if not agents and not workspaces:
        raise SetupError(
            f"No folder at or below {top} has an {AGENT_FILE}, {CRONTAB}, or a spec with `calls`."
        )
    return agents + workspaces


def _asks_for_trust(folder: Path) -> bool:
    if (folder / CRONTAB).is_file():
        return True
    return (folder / LOADER).is_file() and bool(call_trust.specs_with_calls(Tree(folder)))


def _files(folder: Path, manifest: Manifest | None) -> Iterator[ShownFile]:
    if manifest:
        yield from _starts_of(folder, [PROGRAM, *manifest.pinned])
    elif (folder / CRONTAB).is_file():
        yield ShownFile(CRONTAB, readable((folder / CRONTAB).read_bytes()).strip())


def _starts_of(folder: Path, names: list[str]) -> Iterator[ShownFile]:
    for name in names:
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                yield ShownFile(name, readable(file.read(_MOST_SHOWN)).rstrip(), bool(file.read(1)))


def _rights(folder: Path, manifest: Manifest | None) -> Iterator[str]:
    if manifest:
        for path in manifest.send_to.values():
            yield f"send files to {path}{_if_missing(path.is_dir())}"
        for path in manifest.ask.values():
            yield f"change the data of {path}{_if_missing(path.is_file())}"
        yield from _rights_to_run(folder, manifest.calls.values())
    for extra in trust.git_extras(folder):
        yield f"have git use, with all your rights, {extra}"


def _rights_to_run(folder: Path, commands: Iterable[Command]) -> Iterator[str]:
    for command in commands:
        program = folder / command[0] if os.sep in command[0] else command[0]
        fault = _if_missing(bool(shutil.which(program)))
        if fault and os.sep in command[0] and os.path.isfile(program):
            fault = " (which needs `chmod +x`)"
        yield f"run, with all your rights: {shlex.join(command)} ...{fault}"


def _if_missing(is_there: bool) -> str:
    return "" if is_there else " (which is missing)"


def pack(top: Path, archive: Path) -> packing.Packed:
    """Zip the agents at or below `top`, without their files or history."""
    if not (agents := list(filter(is_agent, _walk(top)))):
        raise SetupError(f"No folder at or below {top} has an {AGENT_FILE}.")
    return packing.pack(top, agents, archive)


def _walk(top: Path) -> Iterator[Path]:
    for folder, below, _ in os.walk(top):
        below[:] = sorted(name for name in below if not is_passed_over(name))
        yield Path(folder)
