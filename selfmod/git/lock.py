"""One writer at a time, and no Ctrl-C halfway through a write."""

import fcntl
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.storage import make_folder, private_opener

PATIENCE_SECONDS = 300


@contextmanager
def exclusive(path: Path) -> Iterator[int]:
    """Hold the lock on a file or a folder, waiting for it if need be. Gives its descriptor.

    The kernel releases the lock when its holder dies. A child given the descriptor shares it.
    """
    descriptor = os.open(path, os.O_RDONLY) if path.is_dir() else _open_lock_file(path)
    try:
        _acquire(descriptor, path)
        yield descriptor
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


@contextmanager
def claimed(lock: Path, is_shared: bool = False) -> Iterator[bool]:
    """Hold the lock if it is free, and give whether it was.

    Whoever gets it knows that the last holder has finished or died.
    """
    make_folder(lock.parent)
    with open(lock, "ab", opener=private_opener) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_NB | (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX))
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield is_ours


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C meanwhile. It still reaches git and its hooks, which then fail as usual."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _open_lock_file(path: Path) -> int:
    """Open it, or make it for whoever may write in its folder: a repository may be shared."""
    try:
        descriptor = private_opener(str(path), os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_RDWR)
    folder = path.parent.stat()
    writers = folder.st_mode & 0o022
    with suppress(OSError):  # some disks keep no owners or modes
        os.fchmod(descriptor, 0o600 | writers | writers << 1)
        os.fchown(descriptor, folder.st_uid if os.geteuid() == 0 else -1, folder.st_gid)
    return descriptor


def _acquire(descriptor: int, path: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
    raise SelfmodError(
        f"Another selfmod has held {path} for {PATIENCE_SECONDS // 60} minutes. "
        "End it, or the git hook that it waits for, and try again."
    )
