"""From what the user typed to a folder that is a subject."""

import os
from pathlib import Path

from selfmod.languages import SUFFIXES
from selfmod.places import runs_folder

_SIGNS = "AGENTS.md", "AGENT.md", "CLAUDE.md", "SOUL.md", "operations", ".selfmod"


def place_of(written: str) -> Path:
    """As for a program: a path has a slash or a suffix, and anything else is a name."""
    is_path = os.sep in written or Path(written).suffix or written in (".", "..")
    return Path(
        os.path.realpath(os.path.expanduser(written) if is_path else runs_folder() / written)
    )


def folder_of(written: str, for_history: bool = False) -> Path | None:
    """None where it stands for a program, or for nothing. An agent's history has its program's."""
    path = place_of(written)
    if for_history and written.strip() and os.path.exists(path / "AGENT.md"):
        return path
    if not written.strip() or any(
        (path / f"program{each}").exists() for each in (".py", *SUFFIXES)
    ):
        return None
    return path if any(os.path.exists(path / name) for name in _SIGNS) else None
