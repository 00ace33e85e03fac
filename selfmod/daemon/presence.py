"""Whether a daemon is running, which it shows by holding a lock."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from selfmod.errors import SetupError
from selfmod.git.lock import claimed, exclusive
from selfmod.paths import data_folder

Role = Literal["any", "with-notifier"]  # the second was given `--notify`, or has it from the config


class Presence(ExitStack):
    """This daemon's hold on the lock of a role, until it is closed."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self._lock, self._is_held = _lock_of(role), False

    def show(self) -> None:
        """Take the lock if it is free. Call it often: another daemon that holds it may stop."""
        if not self._is_held:
            self._is_held = self.enter_context(claimed(self._lock))
        if not self._is_held:
            self.close()


@contextmanager
def as_only_watcher(top: Path) -> Iterator[None]:
    """Keep other daemons from this folder, by locking it and sharing a lock on each one above."""
    with ExitStack() as stack:
        for folder in (top, *top.parents):
            if not stack.enter_context(claimed(_lock_of(_key(folder)), is_shared=folder != top)):
                where = f"{top}, or a folder in it" if folder == top else folder
                raise SetupError(f"Another selfmod is already watching {where}.")
        # `is_watched` tries a lock of its own, so that it never turns away a daemon that starts.
        stack.enter_context(exclusive(_lock_of(f"{_key(top)}-running")))
        yield


def is_watched(top: Path) -> bool:
    """Whether a daemon is running that was given this very folder."""
    return _is_held(_lock_of(f"{_key(top)}-running"))


def is_running(role: Role = "any") -> bool:
    return _is_held(_lock_of(role))


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    with claimed(lock, is_shared=True) as is_free:
        return not is_free


def _key(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]


def _lock_of(name: str) -> Path:
    return data_folder() / "watchers" / name
