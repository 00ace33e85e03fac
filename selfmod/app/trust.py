"""`folder trust`: what agents and workspaces ask for, and letting them work unattended."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from selfmod.check.boot_order import LOADER
from selfmod.check.calls import Command
from selfmod.check.rules.cron import CRONTAB
from selfmod.check.tree import Tree
from selfmod.errors import BadReply, SetupError
from selfmod.folder.agent import packing, trust
from selfmod.folder.agent.manifest import PROGRAM, Manifest, is_agent
from selfmod.folder.agent.nested import folders_below
from selfmod.folder.agent.subject import Agent
from selfmod.folder.files import readable
from selfmod.folder.verbs import AGENT_FILE
from selfmod.folder.workspace import call_trust
from selfmod.folder.workspace.spec import Spec
from selfmod.folder.workspace.subject import specs_with_calls
from selfmod.git.repository import refuse_home
from selfmod.program.locate import start
from selfmod.state.records import Records

_MOST_SHOWN = 20_000  # bytes of one file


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
    programs: tuple[packing.ArrivedProgram, ...] = ()  # to be made


def plan_trust(top: Path) -> tuple[list[TrustRequest], list[str]]:
    """What the folders at or below `top` ask for, and why any others cannot be trusted."""
    requests, problems = [], list[str]()
    for folder in _unattended_folders(top):
        try:
            refuse_home(folder)
            trust.require_no_foreign_journal(folder)
            is_one = is_agent(folder)
            requests.append(_of_agent(folder) if is_one else _of_workspace(folder, problems))
        except SetupError as error:
            problems.append(str(error))
    return requests, problems


def _of_agent(folder: Path) -> TrustRequest:
    manifest = Manifest.read(folder)
    programs = tuple(packing.arrived_programs(manifest))
    manifest = replace(manifest, ask=manifest.ask | {new.name: new.path for new in programs})
    copies = [str(new.copy.relative_to(folder)) for new in programs]
    files = tuple(_starts_of(folder, [PROGRAM, *manifest.pinned, *copies]))
    rights = *_agents_rights(manifest, {new.name for new in programs}), *_gits_rights(folder)
    return TrustRequest(folder, trust.fingerprint(manifest), manifest, files, rights, (), programs)


def _of_workspace(folder: Path, problems: list[str]) -> TrustRequest:
    crontab = folder / CRONTAB
    files = (
        [ShownFile(CRONTAB, readable(crontab.read_bytes()).strip())] if crontab.is_file() else []
    )
    rights, specs = tuple(_gits_rights(folder)), tuple(_spec_requests(Tree(folder), problems))
    return TrustRequest(folder, trust.WORKSPACE, None, tuple(files), rights, specs)


def _spec_requests(tree: Tree, problems: list[str]) -> Iterator[SpecRequest]:
    for path in specs_with_calls(tree):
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
        for program in request.programs:
            if not program.path.exists():  # two agents may have brought it
                start(program.path, program.content, f"Start from {request.folder.name}'s copy")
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
    folders = list(folders_below(top))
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
    return (folder / LOADER).is_file() and bool(specs_with_calls(Tree(folder)))


def _starts_of(folder: Path, names: list[str]) -> Iterator[ShownFile]:
    for name in names:
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                yield ShownFile(name, readable(file.read(_MOST_SHOWN)).rstrip(), bool(file.read(1)))


def _agents_rights(manifest: Manifest, arrived: set[str]) -> Iterator[str]:
    for path in manifest.send_to.values():
        yield f"send files to {path}{_if_missing(path.is_dir())}"
    for name, path in manifest.ask.items():
        if name in arrived:
            yield f"make the program `{name}` from that copy, at {path}, and change its data"
        else:
            yield f"change the data of {path}{_if_missing(path.is_file())}"
    yield from _rights_to_run(manifest.folder, manifest.calls.values())


def _gits_rights(folder: Path) -> Iterator[str]:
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
