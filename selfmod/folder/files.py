"""A folder's files on disk: reading, writing and moving them, and telling when one has changed."""

import errno
import filecmp
import hashlib
import os
import re
import shutil
import stat
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from selfmod.decoding import decode
from selfmod.errors import BadReply
from selfmod.models.local_only import is_local_only

# PART: Telling whether a file has changed, and moving one without ever replacing another.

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


# PART: Reading a text file, and writing it back in the encoding and line ends that it has.

MAX_TEXT_BYTES = 10_000_000


@dataclass(frozen=True)
class TextFile:
    """Each method gives the file's new bytes."""

    raw: str = ""
    encoding: str = "utf-8"

    @classmethod
    def of(cls, content: bytes) -> "TextFile | None":
        decoded = decode(content)
        return cls(*decoded) if decoded else None

    @property
    def text(self) -> str:
        return self.raw.removeprefix("\ufeff").replace("\r\n", "\n")

    def rewritten(self, text: str) -> bytes:
        return self._encoded("\ufeff" * self.raw.startswith("\ufeff") + self._ended(text))

    def appended(self, text: str) -> bytes:
        """On a line of its own."""
        needs_break = bool(self.text) and self.raw[-1] != "\n" and not text.startswith("\n")
        return self._encoded(self.raw + self._ended("\n" * needs_break + whole_lines(text)))

    def replaced(self, old: str, new: str) -> bytes:
        """`old` is in `text` just once."""
        if self._ended(old) in self.raw:
            return self._encoded(self.raw.replace(self._ended(old), self._ended(new)))
        return self.rewritten(self.text.replace(old, new))  # its line ends are mixed

    def _ended(self, text: str) -> str:
        is_windows = 2 * self.raw.count("\r\n") > self.raw.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_windows else text

    def _encoded(self, raw: str) -> bytes:
        try:
            return raw.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise BadReply(
                f"The file is saved as {self.encoding}, which has no {raw[error.start]!a}. "
                "Leave that character out."
            ) from error


def whole_lines(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


def lost_lines(old: str, new: str) -> list[str]:
    gone = Counter(map(str.strip, old.split("\n"))) - Counter(map(str.strip, new.split("\n")))
    return list(filter(None, gone.elements()))


def readable(content: bytes | None) -> str:
    file = TextFile.of(content or b"")
    return file.text if file else f"({len(content or b''):,} bytes that are not text)"


# PART: Names that stand for no file of the user's.

_TEMPORARY = re.compile(
    r"\..*|~\$.*|.*~|#.*#|4913|Icon\r|thumbs\.db|desktop\.ini|__MACOSX|__pycache__|node_modules"
    r"|.*\.(sw[opx]|te?mp|part|partial|filepart|crdownload|download|opdownload|!qb|!ut|crswap)"
    r"|.*___jb_(tmp|old)___|~syncthing~.*",
    re.IGNORECASE | re.DOTALL,
)


def is_passed_over(name: str) -> bool:
    """Hidden, or an editor's or a download's. That goes for folders too."""
    return bool(_TEMPORARY.fullmatch(name))


# PART: The mark that keeps a file of a folder from any model that is not on this machine.

_CHUNK = 1_000_000


def is_local_only_file(path: Path) -> bool:
    """Of a file of any size. The mark is ASCII, with zero bytes in it in UTF-16 or UTF-32."""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            if is_local_only(chunk.replace(b"\0", b"").decode("ascii", "ignore")):
                return True
    return False
