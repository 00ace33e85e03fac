"""Trust is pinned to a folder's path, its AGENT.md, where that leads, and its code."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from selfmod.errors import BadReply, SetupError
from selfmod.folder.agent.manifest import PROGRAM, Manifest
from selfmod.folder.files import OWN
from selfmod.git.command import git
from selfmod.program.grants import code_digest
from selfmod.program.runner import Runner
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.state.records import Records

WORKSPACE = "workspace"  # what is pinned for one, whose every change is approved by itself
_OWN = "core.sharedrepository\n0600"  # selfmod sets it, in repositories that were trusted without
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf)|user\.(name|email)|remote\..*\.(url|fetch)|branch\..*\.(remote|merge)"
    r"|extensions\.(objectformat|refstorage)"
)


class Untrusted(SetupError):
    pass


def trusted_charter(folder: Path) -> Manifest:
    charter, pinned = Manifest.read(folder), Records(folder).read("trust").get("code")
    if pinned and pinned == fingerprint(charter):
        return charter
    cause = "has changed since it was trusted" if pinned else "is not trusted yet"
    raise Untrusted(f"This agent {cause}. To start it: {how_to_trust(folder)}")


def require_known(workspace: Path) -> None:
    """One that was made, used or trusted here. Any other may have come in an archive."""
    records = Records(workspace)
    code = records.read("trust").get("code")
    if not (records.recent() if code is None else code == WORKSPACE):
        raise Untrusted(f"Its schedules wait for you. To start them: {how_to_trust(workspace)}")


def require_no_foreign_journal(folder: Path) -> None:
    """One from an archive could have any file moved, in the name of recovery."""
    if not Records(folder).folder.exists():
        for journal in (folder / ".git").glob("selfmod*journal"):
            raise SetupError(f"{journal} tells of a save that was begun elsewhere. Remove it.")


def how_to_trust(folder: Path) -> str:
    return f"selfmod folder trust {shlex.quote(str(folder))}"


def pin(folder: Path, code: str) -> None:
    """With no `code`, trust is withdrawn."""
    Records(folder).write("trust", code=code)


def pinned_at(folder: Path) -> int:
    try:
        return (Records(folder).folder / "trust.json").stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def fingerprint(charter: Manifest) -> str:
    folder = charter.folder
    parts = [charter.text, *map(str, charter.send_to.values()), *map(str, charter.ask.values())]
    for name in charter.pinned:
        with (folder / name).open("rb") as file:
            parts += [name, hashlib.file_digest(file, "sha256").hexdigest()]
    if os.path.lexists(program := folder / PROGRAM):
        if program.is_symlink() or not program.is_file():
            raise SetupError(f"{program} must be a plain file.")
        with program.open("rb") as file:
            parts.append(_code(program, file.read(MAX_PROGRAM_BYTES + 1)))
    return hashlib.sha256(json.dumps([*parts, *git_extras(folder)]).encode()).hexdigest()


@lru_cache(maxsize=4)
def _code(program: Path, content: bytes) -> str:
    try:
        return code_digest(Runner(program).sketch(content).outline)
    except BadReply as error:
        raise SetupError(f"{program} is broken. {error}") from error


def git_extras(folder: Path) -> Iterator[str]:
    """What its repository would make git run. An archive can bring a `.git` along."""
    own = folder / ".git"
    if own.is_symlink() or own.is_file() or (own / "commondir").exists():
        raise SetupError(f"{own} leads to a repository elsewhere. Copy the folder without it.")
    if (folder / OWN).is_symlink():
        raise SetupError(f"{folder / OWN} is a link. Remove it.")
    for hook in sorted((own / "hooks").glob("*")):
        if hook.suffix != ".sample" and hook.is_file():
            yield f"the hook {hook} ({hashlib.sha256(hook.read_bytes()).hexdigest()[:16]})"
    if (own / "config").is_file():
        yield from _unusual_settings((own / "config").read_bytes())


@lru_cache(maxsize=256)
def _unusual_settings(config: bytes) -> tuple[str, ...]:
    listed = git(Path("/"), "config", "--file", "-", "--no-includes", "--list", "-z", feed=config)
    settings = (each.partition("\n") for each in listed.split("\0") if each not in ("", _OWN))
    return tuple(
        f"the setting {key} = {value}" for key, _, value in settings if not _HARMLESS.fullmatch(key)
    )
