"""Which folders may work unattended.

An agent's trust is pinned to its path, its AGENT.md, where that leads, and its code.
"""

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
from selfmod.state.trust import Pin, TrustStore, digest

WORKSPACE = "workspace"  # what is pinned for one, whose every change is approved by itself
_PRIVATE = "core.sharedrepository\n0600"  # selfmod may set it after the trust is given
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf)|user\.(name|email)|remote\..*\.(url|fetch)|branch\..*\.(remote|merge)"
    r"|extensions\.(objectformat|refstorage)"
)


class Untrusted(SetupError):
    """The folder waits for a person to trust it."""


def store(folder: Path) -> TrustStore[Pin]:
    return TrustStore(Records(folder), "trust", Pin)


def pin(folder: Path, code: str) -> None:
    """Trust the folder with this `fingerprint`, or with an empty one take the trust back."""
    store(folder).give(Pin(code=code))


def trusted_manifest(folder: Path) -> Manifest:
    """An agent's manifest as it is on disk. Raises Untrusted unless that is what was trusted."""
    manifest = Manifest.read(folder)
    standing = store(folder).read().standing(lambda: fingerprint(manifest))
    if standing == "in force":
        return manifest
    cause = "has changed since it was trusted" if standing == "suspended" else "is not trusted yet"
    raise Untrusted(f"This agent {cause}. To start it: {how_to_trust(folder)}")


def require_known(workspace: Path) -> None:
    """Refuse a workspace that was not made, used or trusted here: it may be from an archive."""
    standing = store(workspace).read().standing(lambda: WORKSPACE)
    if not (standing == "in force" or (standing == "never given" and Records(workspace).recent())):
        raise Untrusted(f"Its schedules wait for you. To start them: {how_to_trust(workspace)}")


def require_no_foreign_journal(folder: Path) -> None:
    """Refuse a save's journal that came in an archive, whose recovery could move any file."""
    if not Records(folder).folder.exists():
        for journal in (folder / ".git").glob("selfmod*journal"):
            raise SetupError(f"{journal} tells of a save that was begun elsewhere. Remove it.")


def how_to_trust(folder: Path) -> str:
    return f"selfmod folder trust {shlex.quote(str(folder))}"


def fingerprint(manifest: Manifest) -> str:
    """The digest of all that decides what an agent does."""
    folder = manifest.folder
    parts = [manifest.text, *map(str, manifest.send_to.values()), *map(str, manifest.ask.values())]
    parts += file_digests(folder, manifest.pinned)
    if os.path.lexists(program := folder / PROGRAM):
        if program.is_symlink() or not program.is_file():
            raise SetupError(f"{program} must be a plain file.")
        with program.open("rb") as file:
            parts.append(_code(program, file.read(MAX_PROGRAM_BYTES + 1)))
    return digest([json.dumps([*parts, *git_extras(folder)])])


def file_digests(folder: Path, names: list[str]) -> Iterator[str]:
    """Each name, and then the digest of its file."""
    for name in names:
        with (folder / name).open("rb") as file:
            yield from (name, hashlib.file_digest(file, "sha256").hexdigest())


@lru_cache(maxsize=4)
def _code(program: Path, content: bytes) -> str:
    try:
        return code_digest(Runner(program).sketch(content).outline)
    except BadReply as error:
        raise SetupError(f"{program} is broken. {error}") from error


def git_extras(folder: Path) -> Iterator[str]:
    """The hooks and settings of the folder's repository, which an archive can bring along."""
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
    settings = (line.partition("\n") for line in listed.split("\0") if line not in ("", _PRIVATE))
    return tuple(
        f"the setting {key} = {value}" for key, _, value in settings if not _HARMLESS.fullmatch(key)
    )
