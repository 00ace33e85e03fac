"""For work that is looked for every second, perhaps by several daemons."""

import os
from pathlib import Path

from selfmod.errors import SelfmodError, explain

Stamp = tuple[int, int, int] | None


def stamp_of(file: str | Path) -> Stamp:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def cause_of(error: Exception) -> str:
    if isinstance(error, SelfmodError | OSError):
        return explain(error)
    return f"selfmod itself failed, with {error!r}."
