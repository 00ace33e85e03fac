"""Telling whether a file has changed, and moving one without ever replacing another."""

import errno
import filecmp
import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

OWN = ".selfmod"  # in a folder: the trash, and files on their way in
_HASHED_BYTES = 32_000_000
_NO_LINKS = errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EMLINK, errno.ENOSYS, errno.EACCES


def joined(folder: Path, path: str) -> Path:
    """With each `..` taken out, and no link followed."""
    return Path(os.path.normpath(folder / path))


def mark_of(path: Path) -> str:
    """Empty if nothing is there. A large file goes by its size and time, which are quick."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if not stat.S_ISREG(status.st_mode):
        return f"special:{stat.S_IFMT(status.st_mode)}"
    if status.st_size > _HASHED_BYTES:
        return f"{status.st_size}:{int(status.st_mtime)}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def mark_of_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def move(source: Path, target: Path) -> None:
    """Raises FileExistsError. If it is cut short, the file is in one place or in both."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy = partial_copy(target)
        try:
            shutil.copy2(source, copy, follow_symlinks=False)
            with copy.open("rb") as file:
                os.fsync(file.fileno())
            _rename(copy, target)
        finally:
            copy.unlink(missing_ok=True)
        source.unlink()


def partial_copy(target: Path) -> Path:
    return target.with_name(f"{OWN}-{mark_of_content(os.fsencode(target.name))}.part")


def _rename(source: Path, target: Path) -> None:
    """A link fails where the name is taken. A rename would replace what is there."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from error
        os.rename(source, target)
    else:
        source.unlink()


def are_twins(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(one.lstat(), other.lstat()) or filecmp.cmp(one, other, False)
    return False


def remove_empty_folders(folder: Path, root: Path) -> None:
    """From `folder` up, and short of `root`."""
    with suppress(OSError):
        while root in folder.parents:
            folder.rmdir()
            folder = folder.parent
