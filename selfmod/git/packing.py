"""Packing a program's repository in the background, so that it stays near the size of the file.

git stores each version whole until it is packed, and by itself packs only after some 2,000 of them.
It can be killed at any point, since it deletes nothing until the new pack is whole and in place.
"""

import fcntl
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.git.command import start_detached
from selfmod.git.lock import exclusive
from selfmod.git.repository import Repository, is_meant_private
from selfmod.storage import private_opener

LOCK = "selfmod-packing"  # in .git: held by the git that packs
LEAST_BYTES = 1_000_000
_PAUSE_LOCK = "selfmod-packing-pause"
_STOPPABLE = Path(__file__).with_name("stoppable.py")
_ABANDONED_SECONDS = 3_600
_SETTINGS = "-c", "pack.packSizeLimit=0"
# No object is dropped, since a save or a sync writes objects before any ref reaches them.
_REPACK = "repack -a -d -l -n -q --keep-unreachable --threads=1 --window-memory=100m"


def start_if_due(repository: Repository, file_bytes: int) -> None:
    """Start packing once what is unpacked outweighs the file. Call it under the repository's lock.

    It never waits or fails: a later save tries again.
    """
    folder = repository.git_folder
    with suppress(OSError, SelfmodError):
        if is_meant_private(folder) and folder.stat().st_uid == os.geteuid():
            packed, unpacked = _sizes(folder / "objects")
            is_due = unpacked > max(LEAST_BYTES, file_bytes, packed // 4)
            has_room = is_due and shutil.disk_usage(folder).free > 2 * (packed + unpacked)
            if has_room and not _is_switched_off(repository):
                _start(repository)


@contextmanager
def paused(repository: Repository) -> Iterator[None]:
    """Stop any packing, and let none start meanwhile."""
    folder = repository.git_folder
    if not (folder / LOCK).exists():  # it has never run
        yield
        return
    with exclusive(folder / _PAUSE_LOCK), exclusive(folder / LOCK):
        yield


def remove_unfinished(repository: Repository, older_than: float | None = None) -> None:
    """Delete the packs that a git was writing when it was stopped. They hold only copies."""
    packs = repository.git_folder / "objects" / "pack"
    for file in (*packs.glob("tmp_*"), *packs.glob(".tmp-*")):
        with suppress(FileNotFoundError):
            if older_than is None or file.stat().st_mtime < older_than:
                file.unlink()


def _sizes(objects: Path) -> tuple[int, int]:
    """The bytes of the largest pack, and of the other packs and the loose objects."""
    packs = (pack for pack in objects.glob("pack/*.pack") if not pack.with_suffix(".keep").exists())
    *others, largest = sorted(pack.stat().st_size for pack in packs) or [0]
    loose = 0
    for name in os.listdir(objects):
        if len(name) == 2:
            with os.scandir(f"{objects}/{name}") as files:
                loose += sum(file.stat().st_blocks for file in files if file.name.isalnum()) * 512
    return largest, sum(others) + loose


def _is_switched_off(repository: Repository) -> bool:
    """Whether the owner has told git not to do its own maintenance."""
    if repository.ask("config", "--bool", "maintenance.auto") == "false":
        return True
    return int(repository.ask("config", "--int", "gc.auto") or 1) <= 0


def _start(repository: Repository) -> None:
    """Start git, unless it is at work already, and hand the lock over to it."""
    pause = repository.git_folder / _PAUSE_LOCK
    pause.touch(0o600)
    with open(repository.git_folder / LOCK, "ab", opener=private_opener) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        remove_unfinished(repository, older_than=time.time() - _ABANDONED_SECONDS)
        runner = sys.executable, "-I", "-S", str(_STOPPABLE), str(pause)
        start_detached(repository.root, *_SETTINGS, *_REPACK.split(), under=runner, lock=lock)
