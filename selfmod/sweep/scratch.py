"""Temporary folders for reviews. Each is locked while in use, so those left by a kill are known."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "selfmod-review-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty, private folder, which is removed afterwards."""
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        with _locked(folder) as is_ours:
            if is_ours:  # or else another sweep has just taken it for abandoned
                try:
                    yield folder
                finally:
                    _remove(folder)
                return


def remove_abandoned() -> None:
    """Remove this user's folders whose process was killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder) as is_ours:
            if is_ours and folder.stat().st_uid == os.geteuid():
                _remove(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    descriptor, is_ours = None, False
    try:
        with suppress(BlockingIOError, FileNotFoundError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = folder.exists()
        yield is_ours
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _remove(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)  # build tools leave folders that are read-only
    shutil.rmtree(folder, ignore_errors=True)
