"""The model's state after the start of a prompt, kept on disk between starts."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selfmod.models.embedded.server import Server, ServerError

KEPT = 4  # states after a fixed part


class SavedPrompts:
    """Saves and restores a server's state.

    States after the fixed part of a prompt are in the server's own folder. One that holds the
    user's text is *private*, and goes where the caller says. Either is only a short cut: when a
    file cannot be read or written, the prompt is read anew.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        model = server.model.stat()
        self._model = _digest((server.model, model.st_size, model.st_mtime_ns, server.version))

    def restore(self, tokens: list[int]) -> bool:
        """Load the state after these tokens, and return whether there was one."""
        return self._load(self._file(tokens))

    def restore_latest(self) -> None:
        """Load the newest state: an earlier wording of the prompt is likely to share its start."""
        with suppress(OSError):
            for file in self._newest_first(f"{self._model}-*.kv")[:1]:
                self._load(file)

    def save(self, tokens: list[int]) -> None:
        """Save the server's state, when it has just read exactly these tokens."""
        file = self._file(tokens)
        partial = file.with_suffix(f".{os.getpid()}.part")
        with suppress(ServerError, OSError):
            try:
                if self._write(tokens, partial):
                    partial.replace(file)
            finally:
                partial.unlink(missing_ok=True)
            for old in self._newest_first("*")[KEPT:]:
                old.unlink()

    def restore_private(self, folder: Path) -> bool:
        """Load this model's state from the folder, and return whether there was a sound one.

        Damage that llama.cpp overlooked would pass into each later state, hence the checksum.
        """
        with suppress(OSError):
            for file in folder.glob(f"{self._model}-*.kv"):
                if file.stem.endswith(_checksum(file)):
                    with self._link_to(file) as link:
                        return self._load(link)
        return False

    def save_private(self, tokens: list[int], folder: Path) -> bool:
        """As `save`, and return whether it worked. If not, a part may be left in the folder."""
        partial = folder / "state.part"
        with suppress(ServerError, OSError), self._link_to(partial) as link:
            if self._write(tokens, link):
                partial.replace(folder / f"{self._model}-{_checksum(partial)}.kv")
                return True
        return False

    @contextmanager
    def _link_to(self, file: Path) -> Iterator[Path]:
        """A link in the only folder where the server reads and writes."""
        link = self._server.prompts / f"{os.urandom(8).hex()}.link"
        link.symlink_to(file.absolute())
        try:
            yield link
        finally:
            link.unlink(missing_ok=True)

    def _write(self, tokens: list[int], file: Path) -> bool:
        """Whether the state that was written has these tokens only. More would be the user's."""
        saved = self._server.call("/slots/0?action=save", {"filename": file.name})
        return bool(saved["n_saved"] == len(tokens))

    def _load(self, file: Path) -> bool:
        if not os.path.isfile(file):
            return False
        try:
            self._server.call("/slots/0?action=restore", {"filename": file.name})
        except ServerError:
            return False
        with suppress(OSError):
            os.utime(file)
        return True

    def _file(self, tokens: list[int]) -> Path:
        return self._server.prompts / f"{self._model}-{_digest(tokens)}.kv"

    def _newest_first(self, pattern: str) -> list[Path]:
        files = self._server.prompts.glob(pattern)
        return sorted(files, key=lambda file: file.lstat().st_mtime, reverse=True)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def _checksum(file: Path) -> str:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
