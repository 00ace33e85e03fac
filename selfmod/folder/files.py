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

from selfmod.decoding import Decoded, decode
from selfmod.errors import BadReply
from selfmod.models.local_only import is_local_only

OWN = ".selfmod"  # in a folder: the trash, and files on their way in
_HASHED_BYTES = 32_000_000
_NO_LINKS = errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EMLINK, errno.ENOSYS, errno.EACCES
MAX_TEXT_BYTES = 10_000_000
_NEW_FILE = Decoded("", "utf-8")
_TEMPORARY = re.compile(
    r"\..*|~\$.*|.*~|#.*#|4913|Icon\r|thumbs\.db|desktop\.ini|__MACOSX|__pycache__|node_modules"
    r"|.*\.(sw[opx]|te?mp|part|partial|filepart|crdownload|download|opdownload|!qb|!ut|crswap)"
    r"|.*___jb_(tmp|old)___|~syncthing~.*",
    re.IGNORECASE | re.DOTALL,
)
_CHUNK = 1_000_000


def joined(folder: Path, path: str) -> Path:
    """The path in the folder, with each `..` taken out and no link followed."""
    return Path(os.path.normpath(folder / path))


def mark_of(path: Path) -> str:
    """A fingerprint of a file, or "" if there is none. A large one goes by its size and time."""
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
    """Moves a file, and raises FileExistsError rather than replace another.

    If it is cut short, the file is in one place or in both.
    """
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
    """Where `move` puts its copy while a file crosses to another disk."""
    return target.with_name(f"{OWN}-{mark_of_content(os.fsencode(target.name))}.part")


def are_identical(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(one.lstat(), other.lstat()) or filecmp.cmp(one, other, False)
    return False


def remove_empty_folders(folder: Path, root: Path) -> None:
    """Removes `folder` and those above it while they are empty, short of `root`."""
    with suppress(OSError):
        while root in folder.parents:
            folder.rmdir()
            folder = folder.parent


@dataclass(frozen=True)
class TextFile:
    """A file that the verbs edit. Each edit gives its new bytes, in its encoding and line ends."""

    saved: Decoded = _NEW_FILE

    @classmethod
    def of(cls, content: bytes) -> "TextFile | None":
        """The file with these bytes, or None if they are not text."""
        saved = None if content.startswith(b"%PDF-") else decode(content)  # which may be all ASCII
        return cls(saved) if saved else None

    @property
    def text(self) -> str:
        return self.saved.body.replace("\r\n", "\n")

    def rewritten(self, text: str) -> bytes:
        return self._encoded(self._with_line_ends(text))

    def appended(self, text: str) -> bytes:
        """The file with `text` on a line of its own at the end."""
        body = self.saved.body
        needs_break = bool(body) and not body.endswith("\n") and not text.startswith("\n")
        return self._encoded(body + self._with_line_ends("\n" * needs_break + whole_lines(text)))

    def replaced(self, old: str, new: str) -> bytes:
        """The file with `new` in place of `old`, which `text` must hold just once."""
        body, as_saved = self.saved.body, self._with_line_ends(old)
        if as_saved in body:
            return self._encoded(body.replace(as_saved, self._with_line_ends(new)))
        return self.rewritten(self.text.replace(old, new))  # its line ends are mixed

    def _with_line_ends(self, text: str) -> str:
        is_windows = self.saved.usual_line_end() == "\r\n"
        return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_windows else text

    def _encoded(self, body: str) -> bytes:
        try:
            return self.saved.encode(body)
        except UnicodeEncodeError as error:
            raise BadReply(
                f"The file is saved as {self.saved.encoding}, which has no "
                f"{error.object[error.start]!a}. Leave that character out."
            ) from error


def whole_lines(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


def lost_lines(old: str, new: str) -> list[str]:
    """The lines of `old` that `new` lacks, ignoring blank lines, indentation and order."""
    gone = Counter(map(str.strip, old.split("\n"))) - Counter(map(str.strip, new.split("\n")))
    return list(filter(None, gone.elements()))


def readable(content: bytes | None) -> str:
    """The text of a file as a change shows it, or its size if it is not text."""
    file = TextFile.of(content or b"")
    return file.text if file else f"({len(content or b''):,} bytes that are not text)"


def is_passed_over(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or is an editor's or a download's."""
    return bool(_TEMPORARY.fullmatch(name))


def is_local_only_file(path: Path) -> bool:
    """Whether a file, of any size, is marked to be kept from models that are not local.

    The mark is ASCII, with zero bytes in it in UTF-16 or UTF-32.
    """
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            if is_local_only(chunk.replace(b"\0", b"").decode("ascii", "ignore")):
                return True
    return False


def _rename(source: Path, target: Path) -> None:
    """Renames by a hard link, which fails where the name is taken. `os.rename` would replace."""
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
