"""Finding the agents in a folder. Imports stay light, since any command may need to."""

import os
from collections.abc import Iterator
from pathlib import Path

from selfmod.folder.files import is_passed_over


def agents_below(top: Path) -> Iterator[Path]:
    """The agents at or below a folder, in the order of their names."""
    return (folder for folder in folders_below(top) if os.path.lexists(folder / "AGENT.md"))


def folders_below(top: Path) -> Iterator[Path]:
    """The folder and those below it, except any that the daemon passes over."""
    for folder, below, _ in os.walk(top):
        below[:] = sorted(name for name in below if not is_passed_over(name))
        yield Path(folder)
