"""Files that are private and either whole or absent, and the versioned JSON kept in them."""

import json
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from selfmod.errors import SetupError

T = TypeVar("T")

PRIVATE_UMASK = 0o077
_ACL = "system.posix_acl_access"
_user_umask = -1


def use_private_umask() -> None:
    """Make all that this process creates private, libraries' files too. Not for the API."""
    global _user_umask
    previous = os.umask(PRIVATE_UMASK)
    if _user_umask < 0:
        _user_umask = previous


def user_umask() -> int:
    """The `umask` for a subprocess that works on the user's own files. -1 inherits it."""
    return _user_umask


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open`. A file that exists keeps its mode."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, content: bytes) -> None:
    """Write a private file in place, unlike `replace_file`. A file that exists keeps its mode."""
    with open(path, "wb", opener=private_opener) as file:
        file.write(content)


def make_folder(path: Path) -> None:
    """Make it and any missing parents private. `Path.mkdir` gives its mode only to the last."""
    try:
        path.mkdir(0o700, exist_ok=True)
    except FileNotFoundError:
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)


def is_exposed(path: Path) -> bool:
    """Whether it is this user's, and grants anything to its group or to others."""
    try:
        status = path.stat()
    except OSError:
        return False
    return status.st_uid == os.geteuid() and bool(status.st_mode & PRIVATE_UMASK)


def tighten(path: Path) -> bool:
    """Make it private if it is exposed. False if it was not, or if its disk keeps no modes."""
    if not is_exposed(path):
        return False
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~PRIVATE_UMASK)
    return not is_exposed(path)


def tighten_tree(folder: Path) -> None:
    """Tighten an exposed folder and all that is in it, but for what a link shares with others."""
    if folder.is_symlink() or not tighten(folder):
        return
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            with suppress(FileNotFoundError):
                status = path.lstat()
                if stat.S_ISDIR(status.st_mode) or (
                    stat.S_ISREG(status.st_mode) and status.st_nlink == 1
                ):
                    tighten(path)


def copy_permissions(source: Path, descriptor: int) -> None:
    """Give an open file the mode of `source`, and its owner, group and ACL."""
    status = source.stat()
    with suppress(OSError):  # only root may give a file away, and only a member to a group
        os.fchown(descriptor, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):  # the folder's default ACL
            os.removexattr(descriptor, _ACL)
        with suppress(OSError):
            os.setxattr(descriptor, _ACL, os.getxattr(source, _ACL))
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


def replace_file(path: Path, content: bytes, draft: Path | None = None) -> None:
    """Swap in new content at once, keeping the file's mode and owner. A new file is private."""
    draft = draft or path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=private_opener) as file:
            file.write(content)
            file.flush()
            if path.exists():
                copy_permissions(path, file.fileno())
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def save_record(path: Path, version: int, record: object, **more: object) -> None:
    """Write a dataclass as JSON, with the version of its format and any `more` fields."""
    import msgspec

    # json does the text, since msgspec refuses the lone surrogates that a file's name may have.
    fields = {"format": version, **more, **msgspec.to_builtins(record)}
    make_folder(path.parent)
    replace_file(path, json.dumps(fields, indent=1).encode())


def load_record(path: Path, version: int, kind: type[T]) -> T | None:
    """Read what `save_record` wrote, as the type `kind`. None if there is no such file."""
    try:
        fields = json.loads(path.read_bytes())
        is_newer = fields.pop("format") > version
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error
    if is_newer:
        raise SetupError(f"{path} was written by a newer selfmod. Upgrade selfmod.")
    import msgspec

    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise SetupError(f"{path} is damaged: {error}. Restore it or delete it.") from error
