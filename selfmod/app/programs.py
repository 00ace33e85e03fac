"""Making a program, running its commands, and granting them access: `new`, `run` and `grant`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selfmod.app.log import history_warnings, open_history
from selfmod.errors import SelfmodError, SetupError
from selfmod.git.repository import require_settled
from selfmod.git.versions import History
from selfmod.models.interface import Notice, Progress
from selfmod.program import grants
from selfmod.program.candidate import changed_names
from selfmod.program.locate import create, existing, folder_seeds, new_path, path_of
from selfmod.program.subject import Loader, StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.sandbox.access import Access
from selfmod.source.syntax.commands import ToolCall, UnknownCommand
from selfmod.turn.approval import Approver, Policy, settle
from selfmod.turn.events import Events
from selfmod.turn.kinds import KINDS
from selfmod.turn.overwritten import offer_back
from selfmod.turn.proposal import Outcome, Proposal


@dataclass(frozen=True)
class PastRun:
    """What a command did on an old version. Whatever it changed was dropped."""

    output: str
    remarks: tuple[str, ...]
    has_changed_data: bool


def new(name: str, seed: str | None) -> Path:
    """Make a program from a seed, or a folder if the seed is one. Returns its path."""
    if seed and seed in folder_seeds():
        from selfmod.app.folders import new_folder

        return new_folder(name, seed)
    return create(name, seed)


def fork(name: str, source: str, current: Path | None = None) -> Events[Path]:
    """Make a program with the history of `PROGRAM[@VERSION]`. `@VERSION` alone means `current`."""
    from selfmod.history.fork import fork as copy_history

    program, at, version = source.rpartition("@")
    if not at or (program and not path_of(program).exists() and path_of(source).exists()):
        program, version = source, ""
    original = current if current and not program else existing(program)
    if not version:
        StoredProgram(original).current()  # the latest version includes an edit by hand
    history = yield from _history(original)
    path = new_path(name, original.suffix or ".py")
    copy_history(history, history.find(version or None), path)
    return path


def run(program: StoredProgram, command: ToolCall) -> Events[Outcome]:
    """Run a command that the user typed, which is the approval of all that it does."""
    _require_command(program.current(), command)
    yield from map(Notice, program_warnings(program))
    yield from offer_back(program, can_ask=False)
    yield Progress("Running")
    with program.locked():
        return (yield from settle(program, program.run(command), Policy(True, frozenset(KINDS))))


def run_guarded(program: StoredProgram, command: ToolCall, policy: Policy) -> Events[Outcome]:
    """Run a command whose arguments may come from anywhere, so that its changes need approval."""
    with program.locked():
        return (yield from submit(program, program.run(command, guarded=True), policy))


def submit(program: StoredProgram, proposal: Proposal, policy: Policy) -> Events[Outcome]:
    """Settle a proposal from outside a turn. As in a turn, "always for additions" counts."""
    return settle(program, proposal, replace(policy, additions=program.records.approves_additions))


def run_at(
    program: StoredProgram, command: ToolCall, version: str, approver: Approver | None
) -> Events[PastRun]:
    """Run a command on an old version, with no grants."""
    loader = Loader(program, approver)
    history = yield from _history(program.path)
    old = loader.at(history, history.find(version))
    _require_command(old, command)
    result = loader.runner.run(old, command)
    if result.needs_grant:
        raise SelfmodError(f"`{command}` needs a grant, and an old version has none.")
    return PastRun(result.output, tuple(result.remarks), bool(changed_names(old.data, result.data)))


def grant(
    program: StoredProgram,
    folders: Sequence[str] = (),
    network: bool = False,
    variables: Sequence[str] = (),
    revoke: bool = False,
) -> Access:
    """Give a program's commands this access, or take it back. Returns all that they then have.

    To revoke with nothing named takes everything back.
    """
    if program.current().language:
        raise SetupError("Only a Python program can be given grants.")
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in variables):
        raise SetupError("--variable takes only a name, such as PRICE_KEY, and no value.")
    named = Access(tuple(map(grants.real_folder, folders)), network, tuple(variables))
    with program.locked():
        outline = program.current().outline
        if revoke:
            grants.revoke(program.records, named)
        elif named:
            for folder in named.folders:
                grants.require_grantable(folder, program.path, program.file.repository.git_folder)
            grants.pin(program.records, program.runner.grants | named, outline)
        program.current()
    return program.runner.grants


def program_warnings(program: StoredProgram) -> list[str]:
    """What the user should know before a loaded program's code runs."""
    warnings = []
    if problem := program.runner.unconfined:
        warnings.append(f"No confinement: {problem}. A model's code runs only once you approve it.")
    if not program.runner.grants and grants.Grants.read(program.records).access:
        warnings.append(
            "This program's grants are suspended, because its code changed outside selfmod. "
            "Read it, then give them again with `selfmod grant`."
        )
    return warnings


def catch_up(program: StoredProgram, approver: Approver | None) -> Events[tuple[str, ...]]:
    """Commit any edit by hand, and offer back what it undid. Returns the offers left pending."""
    yield Progress("Loading the program")
    require_settled(program.file.repository)
    program.current()
    return (yield from offer_back(program, can_ask=approver is not None))


def policy_of(yes: bool, allow: Iterable[str]) -> Policy:
    """What `--yes` and `--allow` approve. To allow any kind implies yes."""
    kinds = frozenset(allow)
    return Policy(yes or bool(kinds), kinds)


def _history(path: Path) -> Events[History]:
    history = open_history(path)
    yield from map(Notice, history_warnings(history))
    return history


def _require_command(version: LoadedVersion, command: ToolCall) -> None:
    try:
        version.require_command(command.name)
    except UnknownCommand as error:
        raise SetupError(str(error)) from error
