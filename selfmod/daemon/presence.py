"""Whether a daemon is running, which it shows by holding a lock."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from selfmod.git.lock import claimed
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


def is_running(role: Role = "any") -> bool:
    if not (lock := _lock_of(role)).exists():
        return False
    with claimed(lock, is_shared=True) as is_free:
        return not is_free


def _lock_of(role: Role) -> Path:
    return data_folder() / "watchers" / role
