"""Finding the folder that the user named, and making one from a seed."""

import os
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.git.repository import Repository, is_root, refuse_home
from selfmod.paths import real_path, runs_folder
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.locate import folder_seeds
from selfmod.state.records import Records
from selfmod.storage import make_folder, write_private

_SIGNS = "AGENTS.md", "AGENT.md", "CLAUDE.md", "SOUL.md", "operations", ".selfmod"


def place_of(written: str) -> Path:
    """Where a path or a name leads. As for a program, a path has a slash or a suffix."""
    is_path = os.sep in written or Path(written).suffix or written in (".", "..")
    return real_path(os.path.expanduser(written) if is_path else runs_folder() / written)


def folder_of(written: str, for_history: bool = False) -> Path | None:
    """The workspace or agent that was named. None if that is a program, or nothing.

    With `for_history`, an agent that has a program counts as a folder: its history holds both.
    """
    path = place_of(written)
    if for_history and written.strip() and os.path.exists(path / "AGENT.md"):
        return path
    if not written.strip() or any(
        (path / f"program{suffix}").exists() for suffix in (".py", *SUFFIXES)
    ):
        return None
    return path if any(os.path.exists(path / name) for name in _SIGNS) else None


def create(written: str, seed: str) -> tuple[Path, list[str]]:
    """Makes a folder from a seed, and returns its path and its files.

    The folder may exist, so long as none of the seed's files does.
    """
    if not written.strip():
        raise SetupError("Give the folder's path, or a name for it.")
    path, source = place_of(written), folder_seeds()[seed]
    refuse_home(path)
    found = (file for file in source.rglob("*") if file.is_file() and file.suffix != ".pyc")
    files = sorted(file.relative_to(source).as_posix() for file in found)
    taken = [path / name for name in (*files, "program.py", "program.md", "program.go")]
    for existing in filter(os.path.lexists, [path] if path.is_file() else taken):
        raise SetupError(f"{existing} already exists. Choose another folder.")
    if is_root(path) and (repository := Repository.find(path)):
        repository.commit_named("HEAD")  # so that git's refusal leaves no file behind
    Records(path).clear()  # a folder that once had this path passes on none of its trust
    for file in sorted(files, key=lambda file: file.startswith("AGENT")):
        make_folder((path / file).parent)
        write_private(path / file, (source / file).read_bytes())
    return path, files
