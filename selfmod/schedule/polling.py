"""For work that is looked for every second, perhaps by several daemons."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selfmod.errors import SelfmodError, explain

Stamp = tuple[int, int, int] | None


def stamp_of(file: str | Path) -> Stamp:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


@contextmanager
def claimed(lock: Path) -> Iterator[bool]:
    """False if another has it. Whoever gets it knows that the last holder has finished or died."""
    lock.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with lock.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield is_ours


def cause_of(error: Exception) -> str:
    if isinstance(error, SelfmodError | OSError):
        return explain(error)
    return f"selfmod itself failed, with {error!r}."
