"""Work that runs unattended: polling for it, and reporting what came of it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from selfmod.errors import SelfmodError, explain

# PART: How unattended work tells the daemon what happened.

Level = Literal["plain", "warning", "error"]
Report = Callable[[Path, str, Level], None]  # the subject's path, a sentence, its level


# PART: For work that is looked for every second, perhaps by several daemons.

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
